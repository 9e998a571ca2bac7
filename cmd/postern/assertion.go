package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/assertion"
	"github.com/postern/postern/internal/home"
)

func assertionCommand(app *app) *cobra.Command {
	var now bool
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Sign assertions with a new key; those of calls under way stay valid",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			revision, err := h.Revision(cmd.Context())
			if err != nil {
				return err
			}
			var keep time.Duration
			for _, service := range revision.Services {
				if service.Assertion && !now {
					keep = max(keep, 2*service.Timeout+time.Minute) // a read may be tried twice
				}
			}
			if err := assertion.Rotate(cmd.Context(), h.Store, keep, home.Operator()); err != nil {
				return err
			}
			cmd.PrintErrf("Rotated. The old key is published for another %s.\n", keep)
			return nil
		}),
	}
	rotate.Flags().BoolVar(&now, "now", false, "withdraw all earlier keys at once, which fails the calls under way")
	return group("assertion", "Manage the key that signs assertions", rotate)
}
