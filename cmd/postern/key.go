package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

func keyCommand(app *app) *cobra.Command {
	return group("key", "Manage the root key", &cobra.Command{
		Use:   "rotate",
		Short: "Replace the root key; tokens, secrets and the audit log stay valid",
		Long:  "Replaces the key file with a new key. If the root key is in POSTERN_KEY, give the new one in POSTERN_NEW_KEY.",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			retired, err := keyring.Rotate(cmd.Context(), h.Store, h.State, func(tx *store.Tx) {
				audit.Done(tx, &audit.Record{Action: "key.rotate", Actor: home.Operator()})
			})
			if err != nil {
				return err
			}
			if retired == "" {
				cmd.PrintErrf("Rotated. Set %s to the new key on every node before it next starts.\n", keyring.Variable)
			} else {
				cmd.PrintErrf("Rotated. The old key is now %s: move it off this machine.\n", retired)
			}
			cmd.PrintErrln("Earlier backups still need the old key. Take a new one now.")
			return nil
		}),
	})
}
