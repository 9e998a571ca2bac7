package main

import (
	"context"
	"fmt"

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
	cmd := &cobra.Command{Use: name, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unknown command %q; `%s --help` lists them", args[0], cmd.CommandPath())
		}
		return cmd.Help()
	}}
	cmd.AddCommand(commands...)
	return cmd
}
