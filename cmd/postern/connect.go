package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/bridge"
)

func connectCommand(*app) *cobra.Command {
	var options bridge.Options
	command := &cobra.Command{
		Use:   "connect",
		Short: "Bridge an MCP client that speaks only stdio to a running Postern",
		Long: `Relays MCP between standard input and output and Postern's endpoint. Give it to
a client as the command of an MCP server. It needs no configuration and no store.

The token comes from POSTERN_TOKEN or --token-file, never from an argument,
which other users of the machine could see.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Token, options.Log = os.Getenv("POSTERN_TOKEN"), command.ErrOrStderr()
			options.URL = cmp.Or(options.URL, os.Getenv("POSTERN_URL"), bridge.DefaultURL)
			return bridge.Run(command.Context(), options, command.InOrStdin(), command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&options.URL, "url", "", "Postern's MCP endpoint (default $POSTERN_URL, or "+bridge.DefaultURL+")")
	command.Flags().StringVar(&options.TokenFile, "token-file", "", "a file that holds the token, read again for each request")
	command.Flags().StringVar(&options.DeviceKey, "device-key", "", "the key file of the device that the token is bound to")
	command.Flags().StringVar(&options.Task, "task", "", "the task whose tools to offer")
	return command
}
