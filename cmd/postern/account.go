package main

import (
	"maps"
	"slices"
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
	return group("account", "Enrol the passkeys with which people approve", enrol, asking(recovery), listing(list))
}

// aside is the operator of a command whose standard output is one value alone.
func aside(cmd *cobra.Command) admin.Operator {
	o := operator(cmd)
	o.Out = cmd.ErrOrStderr()
	return o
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
		Groups   []string           `json:"groups"`
		Roles    []string           `json:"roles"`
		Passkeys []*passkey.Passkey `json:"passkeys"`
	}
	revision, err := h.Serving(cmd.Context())
	if err != nil {
		return err
	}
	var accounts []account
	for _, name := range slices.Sorted(maps.Keys(revision.Accounts)) {
		keys, err := h.Passkeys.List(cmd.Context(), name)
		if err != nil {
			return err
		}
		accounts = append(accounts, account{name, revision.Accounts[name].Groups, revision.Accounts[name].Roles, keys})
	}
	return printList(cmd, accounts, "ACCOUNT\tGROUPS\tROLES\tPASSKEYS", func(a account) []string {
		return []string{a.Name, strings.Join(a.Groups, ", "), strings.Join(a.Roles, ", "), strconv.Itoa(len(a.Passkeys))}
	})
}
