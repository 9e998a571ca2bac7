package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
)

func pinCommand(app *app) *cobra.Command {
	var account string
	var move []string
	cmd := asking(&cobra.Command{
		Use:     "pin [PATTERN]",
		Short:   "Show what services now publish against the lock file, and accept it",
		Example: "  postern pin\n  postern pin shop\n  postern pin 'shop/list_*'",
		Args:    cobra.MaximumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			o := operator(cmd)
			o.As = account
			return admin.Pin(cmd.Context(), h, append(args, "*")[0], o, move...)
		}),
	})
	cmd.Flags().StringVar(&account, "as", "", "the account as which to ask a service that answers each account apart")
	cmd.Flags().StringArrayVar(&move, "move", nil, "bind this task's checkpoints to their newest versions; repeat for more")
	return cmd
}
