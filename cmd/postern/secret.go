package main

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postern/postern/internal/home"
)

const maxSecret = 1 << 20

func secretCommand(app *app) *cobra.Command {
	set := &cobra.Command{
		Use:   "set NAME",
		Short: "Keep the value of ${NAME}, read from standard input",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			value, err := readSecret(cmd)
			if err != nil {
				return err
			}
			return h.Secrets.Set(cmd.Context(), args[0], value, home.Operator())
		}),
	}
	remove := &cobra.Command{
		Use:   "remove NAME",
		Short: "Forget a secret",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			return h.Secrets.Remove(cmd.Context(), args[0], home.Operator())
		}),
	}
	type named struct {
		Name string `json:"name"`
	}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the names of the kept secrets",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			secrets, err := h.Secrets.All(cmd.Context())
			if err != nil {
				return err
			}
			var names []named
			for _, name := range slices.Sorted(maps.Keys(secrets)) {
				names = append(names, named{name})
			}
			return printList(cmd, names, "NAME", func(n named) []string { return []string{n.Name} })
		}),
	}
	return group("secret", "Keep services' credentials, encrypted", set, remove, listing(list))
}

func readSecret(cmd *cobra.Command) (string, error) {
	var (
		value []byte
		err   error
	)
	if input := int(os.Stdin.Fd()); term.IsTerminal(input) {
		cmd.PrintErr("Value: ")
		value, err = term.ReadPassword(input)
		cmd.PrintErrln()
	} else {
		value, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxSecret+1))
	}
	text := strings.TrimRight(strings.TrimPrefix(string(value), "\ufeff"), "\r\n")
	if err == nil && (text == "" || len(value) > maxSecret) {
		err = errors.New("a secret must be between 1 byte and 1 MiB long")
	}
	return text, err
}
