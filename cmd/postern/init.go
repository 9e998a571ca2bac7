package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/setup"
)

func initCommand(app *app) *cobra.Command {
	var options setup.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set up Postern, with the servers of your MCP client",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Home, options.Operator = app.options, operator(cmd)
			if options.Confirm != nil {
				if !inTerminal() {
					return errNoTerminal
				}
				options.Ask = func(what string) string {
					options.Say("A server needs this (press Enter to leave it for later): %s", what)
					value, _ := readSecret(cmd)
					return value
				}
			}
			return setup.Init(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.From, "from", "", "a configuration file of Claude Desktop, Claude Code, Cursor or VS Code")
	return asking(cmd)
}
