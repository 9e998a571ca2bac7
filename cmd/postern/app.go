package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/home"
)

// app is what all commands share: where the installation is.
type app struct {
	options home.Options
	home    *home.Home
}

func (a *app) paths() (home.Paths, error) { return home.Locate(a.options) }

// open opens the installation, which stays open until the command ends.
func (a *app) open(ctx context.Context) (_ *home.Home, err error) {
	if a.home == nil {
		a.home, err = home.Open(ctx, a.options)
	}
	return a.home, err
}

func (a *app) close() error {
	if a.home == nil {
		return nil
	}
	return a.home.Close()
}

// run makes a command's action from one that needs the open installation.
func (a *app) run(action func(cmd *cobra.Command, h *home.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		h, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		return action(cmd, h, args)
	}
}

// group makes a command that only holds others. A misspelt one fails.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// duration is a flag's length of time, which may be given in days.
type duration time.Duration

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		value = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || value <= 0 {
		return errors.New("give a length of time such as 90m, 12h or 30d")
	}
	*d = duration(value)
	return nil
}

func (d *duration) String() string {
	if day := duration(24 * time.Hour); *d%day == 0 {
		return fmt.Sprintf("%dd", *d/day)
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }
