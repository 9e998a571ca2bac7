package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
)

func tokenCommand(app *app) *cobra.Command {
	return group("token", "Create, list and renew agents' tokens", tokenCreateCommand(app), tokenListCommand(app), tokenRenewCommand(app))
}

func tokenCreateCommand(app *app) *cobra.Command {
	var terms identity.Terms
	cmd := &cobra.Command{
		Use:     "create --account ACCOUNT --agent NAME",
		Short:   "Delegate to an agent, and print its token",
		Example: "  postern token create --account me --agent reviewer --checkpoints 'files/*' --read-only --expires 8h",
		Args:    cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			d, token, err := h.Delegate(cmd.Context(), terms, home.Operator())
			if err != nil {
				return err
			}
			cmd.PrintErrf("Delegation %s lets %s act for %s until %s. Its token is shown this once.\n", d.ID, d.Agent, d.Account, localTime(d.Expires))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&terms.Account, "account", "", "whose rights the agent uses")
	flags.StringVar(&terms.Agent, "agent", "", "the agent's name in rules and in the audit log")
	flags.StringVar(&terms.Device, "device", "", "bind the token to this device of the account, without whose key it is useless")
	scopeFlags(cmd, &terms.Scope)
	lifetimeFlag(cmd, &terms.Lifetime)
	_ = cmd.MarkFlagRequired("account") // fails only for a flag that does not exist
	_ = cmd.MarkFlagRequired("agent")
	return cmd
}

func scopeFlags(cmd *cobra.Command, scope *policy.Scope) {
	narrowingFlags(cmd, scope)
	cmd.Flags().StringVar(&scope.Task, "task", "", "only the tools of this task, on every surface")
}

func narrowingFlags(cmd *cobra.Command, scope *policy.Scope) {
	flags := cmd.Flags()
	flags.StringArrayVar(&scope.Checkpoints, "checkpoints", nil, "only checkpoints that match this pattern; repeat for more")
	flags.StringArrayVar(&scope.Resources, "resources", nil, "only resources that match this selector; repeat for more")
	flags.BoolVar(&scope.ReadOnly, "read-only", false, "only checkpoints whose effect is read")
}

func lifetimeFlag(cmd *cobra.Command, lifetime *time.Duration) {
	*lifetime = identity.DefaultLifetime
	cmd.Flags().Var((*duration)(lifetime), "expires", "how long the token lasts, from now")
}

func selectionFlags(cmd *cobra.Command, which *identity.Selection) {
	cmd.Flags().StringVar(&which.Account, "account", "", "the delegations of this account")
	cmd.Flags().StringVar(&which.Agent, "agent", "", "the delegations to this agent")
}

func tokenListCommand(app *app) *cobra.Command {
	var which identity.Selection
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List delegations",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			delegations, err := h.Identity.List(cmd.Context(), which)
			if err != nil {
				return err
			}
			return printDelegations(cmd, delegations)
		}),
	}
	selectionFlags(cmd, &which)
	return listing(cmd)
}

func tokenRenewCommand(app *app) *cobra.Command {
	var (
		which    identity.Selection
		lifetime time.Duration
	)
	cmd := &cobra.Command{
		Use:   "renew [DELEGATION]",
		Short: "Move a token's expiry; the token itself stays the same",
		Args:  cobra.MaximumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			which.ID = strings.Join(args, "")
			renewed, err := h.Identity.Renew(cmd.Context(), which, lifetime, home.Operator())
			if err != nil {
				return err
			}
			return printDelegations(cmd, renewed)
		}),
	}
	selectionFlags(cmd, &which)
	lifetimeFlag(cmd, &lifetime)
	return listing(cmd)
}

func printDelegations(cmd *cobra.Command, delegations []*identity.Delegation) error {
	now := time.Now()
	return printList(cmd, delegations, "DELEGATION\tACCOUNT\tAGENT\tSTATE\tEXPIRES\tSCOPE", func(d *identity.Delegation) []string {
		state := d.State(now)
		if d.Warning(now) != "" {
			state += ", expires soon"
		}
		if d.Device != "" {
			state += ", on " + d.Device
		}
		return []string{d.ID, d.Account, d.Agent, state, localTime(d.Expires), cmp.Or(d.Scope.String(), "all the account's rights")}
	})
}
