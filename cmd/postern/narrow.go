package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
)

func narrowCommand(app *app) *cobra.Command {
	var (
		which identity.Selection
		by    policy.Scope
	)
	cmd := &cobra.Command{
		Use:     "narrow (--token TOKEN | --agent NAME | --account ACCOUNT)",
		Short:   "Leave delegations only a part of their scope, for good; it holds once this returns",
		Example: "  postern narrow --agent coder --read-only\n  postern narrow --agent coder --checkpoints 'shop/get_*' --resources 'customers/42/**'",
		Args:    cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			if err := resolveToken(cmd, h, &which); err != nil {
				return err
			}
			narrowed, err := h.Narrow(cmd.Context(), which, by, home.Operator())
			if err != nil {
				return err
			}
			return printDelegations(cmd, narrowed)
		}),
	}
	narrowingFlags(cmd, &by)
	cmd.MarkFlagsOneRequired("checkpoints", "resources", "read-only")
	return listing(choosingDelegations(cmd, &which))
}
