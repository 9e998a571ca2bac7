package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/backup"
	"github.com/postern/postern/internal/home"
)

func backupCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to a new file, while it is in use",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			done := working("Copying the store", nil)
			err := backup.Take(cmd.Context(), h, args[0], home.Operator())
			done()
			if err != nil {
				return err
			}
			cmd.PrintErrf("Wrote %s. It does not hold the root key, and cannot be restored without it: keep the key apart.\n", args[0])
			return nil
		}),
	}
}

func restoreCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new store with a backup's records, and none of its authority",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := app.paths()
			if err != nil {
				return err
			}
			done := working("Restoring", nil)
			err = backup.Restore(cmd.Context(), paths, args[0], home.Operator())
			done()
			if err != nil {
				return err
			}
			cmd.PrintErrln("Restored, and paused. Every delegation, approval and grant has ended, and the policy is that of the backup.\n" +
				"Next: `postern audit verify`, `postern apply`, new tokens, and `postern resume`.")
			return nil
		},
	}
}
