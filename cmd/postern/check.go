package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
)

func checkCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate postern.yaml and postern.lock, with no store and no service",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			paths, err := app.paths()
			if err != nil {
				return err
			}
			return admin.Report(paths, operator(cmd))
		},
	}
}
