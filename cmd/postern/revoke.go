package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
)

func revokeCommand(app *app) *cobra.Command {
	var which identity.Selection
	cmd := &cobra.Command{
		Use:   "revoke (--token TOKEN | --agent NAME | --account ACCOUNT)",
		Short: "End delegations; no call is admitted under them once this returns",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			if err := resolveToken(cmd, h, &which); err != nil {
				return err
			}
			revoked, err := h.Identity.Revoke(cmd.Context(), which, home.Operator())
			if err != nil {
				return err
			}
			return printDelegations(cmd, revoked)
		}),
	}
	return listing(choosingDelegations(cmd, &which))
}

func choosingDelegations(cmd *cobra.Command, which *identity.Selection) *cobra.Command {
	cmd.Flags().StringVar(&which.ID, "token", "", "one token, or the id of its delegation")
	selectionFlags(cmd, which)
	cmd.MarkFlagsOneRequired("token", "agent", "account")
	return cmd
}

// resolveToken puts its delegation's id in place of a token.
func resolveToken(cmd *cobra.Command, h *home.Home, which *identity.Selection) error {
	if !strings.HasPrefix(which.ID, identity.TokenPrefix) {
		return nil
	}
	d, err := h.Identity.ByToken(cmd.Context(), identity.HashToken(which.ID))
	if err == nil {
		which.ID = d.ID
	}
	return err
}
