package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/startup"
)

func serviceCommand(app *app) *cobra.Command {
	var (
		job       = startup.Job{Path: os.Getenv("PATH")}
		listen    string
		printOnly bool
	)
	install := &cobra.Command{
		Use:   "install",
		Short: "Start Postern now, and at each login or boot",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if job.Command, err = serveWords(app, listen); err != nil {
				return err
			}
			unit, err := startup.Plan(job, runtime.GOOS)
			if err != nil {
				return err
			}
			if printOnly {
				_, err = fmt.Fprint(cmd.OutOrStdout(), unit.Content)
			} else if err = unit.Install(cmd.Context()); err == nil {
				cmd.PrintErrf("Wrote %s and started Postern. Of your environment it gets only PATH; keep credentials with `postern secret set`.\n", unit.File)
			}
			return err
		},
	}
	install.Flags().StringVar(&listen, "listen", server.DefaultListen, "the address to serve on")
	install.Flags().BoolVar(&printOnly, "print", false, "print the systemd unit or launchd job, and change nothing")
	uninstall := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop Postern, and no longer start it; its files and store stay",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			unit, err := startup.Plan(job, runtime.GOOS)
			if err != nil {
				return err
			}
			return unit.Uninstall(cmd.Context())
		},
	}
	cmd := group("service", "Have systemd or launchd run Postern", install, uninstall)
	cmd.PersistentFlags().StringVar(&job.User, "user", "", "run from boot as this operating-system user, who owns the configuration; needs root")
	return cmd
}

var holdsPassword = regexp.MustCompile(`://[^/]*:[^/]*@|[?&]password=`)

func serveWords(app *app, listen string) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	paths, err := app.paths()
	if err != nil {
		return nil, err
	}
	switch _, err := paths.Source(); {
	case err != nil:
		return nil, err
	case strings.Contains(self, "go-build"):
		return nil, errors.New("`go run` leaves no program to start later; run `go install ./cmd/postern` first")
	case holdsPassword.MatchString(paths.Store):
		return nil, errors.New("everyone can read a service's command line, so the store's URL must hold no password; put that in the user's .pgpass")
	}
	return []string{self, "serve", "--config", paths.Config, "--store", paths.Store, "--listen", listen}, nil
}
