package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
)

func applyCommand(app *app) *cobra.Command {
	return asking(&cobra.Command{
		Use:   "apply",
		Short: "Show how the files differ from the active revision, and make them active",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			return admin.Apply(cmd.Context(), h, operator(cmd))
		}),
	})
}
