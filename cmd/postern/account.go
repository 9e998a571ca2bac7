package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/passkey"
)

func accountCommand(app *app) *cobra.Command {
	enrol := &cobra.Command{
		Use:     "enrol ACCOUNT",
		Aliases: []string{"enroll"},
		Short:   "Print the one-use code for an account's first passkey",
		Args:    cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			code, err := admin.Enrol(cmd.Context(), h, aside(cmd), args[0])
			return printCode(cmd, code, err)
		}),
	}
	recovery := &cobra.Command{
		Use:   "recover ACCOUNT",
		Short: "Remove an account's passkeys, tell everyone, and print a code for a new one",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			code, err := admin.Recover(cmd.Context(), h, aside(cmd), args[0])
			return printCode(cmd, code, err)
		}),
	}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the accounts and their passkeys",
		Args:  cobra.NoArgs,
		RunE:  app.run(listAccounts),
	}
	return group("account", "List and disable accounts, and enrol their passkeys", enrol,
		disablingCommand(app, true, "disable", "End an account's delegations, grants and sign-ins, and refuse new ones"),
		disablingCommand(app, false, "enable", "Let a disabled account sign in and delegate again"),
		asking(recovery), listing(list))
}

func disablingCommand(app *app, disabled bool, verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " ACCOUNT",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			revision, err := h.Serving(cmd.Context())
			if err == nil {
				err = h.Identity.SetDisabled(cmd.Context(), revision.File, args[0], disabled, home.Operator())
			}
			if err == nil {
				cmd.PrintErrf("The account is %sd.\n", verb)
			}
			return err
		}),
	}
}

func printCode(cmd *cobra.Command, code string, err error) error {
	if err == nil {
		_, err = cmd.OutOrStdout().Write([]byte(code + "\n"))
	}
	return err
}

func listAccounts(cmd *cobra.Command, h *home.Home, _ []string) error {
	type account struct {
		Name     string             `json:"account"`
		State    string             `json:"state"`
		Issuer   string             `json:"issuer,omitempty"`
		Subject  string             `json:"subject,omitempty"`
		Groups   []string           `json:"groups"`
		Roles    []string           `json:"roles"`
		Passkeys []*passkey.Passkey `json:"passkeys"`
	}
	revision, err := h.Serving(cmd.Context())
	if err != nil {
		return err
	}
	all, err := h.Identity.Accounts(cmd.Context(), revision.File)
	if err != nil {
		return err
	}
	var accounts []account
	for _, a := range all {
		keys, err := h.Passkeys.List(cmd.Context(), a.ID)
		if err != nil {
			return err
		}
		accounts = append(accounts, account{a.ID, a.State(revision.SSO), a.Issuer, a.Subject, a.Groups, a.Roles, keys})
	}
	return printList(cmd, accounts, "ACCOUNT\tSTATE\tGROUPS\tROLES\tPASSKEYS", func(a account) []string {
		return []string{a.Name, a.State, strings.Join(a.Groups, ", "), strings.Join(a.Roles, ", "), strconv.Itoa(len(a.Passkeys))}
	})
}
