package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/config"
)

func checkCommand(app *app) *cobra.Command {
	return listing(&cobra.Command{
		Use:   "check",
		Short: "Validate postern.yaml and postern.lock, with no store and no service",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			paths, err := app.paths()
			if err != nil {
				return err
			}
			if !wantsJSON(cmd) {
				return admin.Report(paths, operator(cmd))
			}
			revision, err := admin.Check(paths)
			problems, found := errors.AsType[config.Problems](err)
			if found {
				err = errors.New("the configuration cannot be used")
			} else if err == nil {
				problems = revision.Warnings
			}
			return errors.Join(err, printList(cmd, problems, "", nil))
		},
	})
}
