package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/demo"
)

func demoCommand(*app) *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the gateway with a sample shop and a scripted agent",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Out = cmd.OutOrStdout()
			options.Log = warnings(cmd)
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&options.Once, "once", false, "exit after the tour")
	cmd.Flags().BoolVar(&options.NoPasskey, "no-passkey", false, "let a click approve, which anything that reaches the port can do")
	cmd.Flags().StringVar(&options.Listen, "listen", "localhost:0", "the address to serve on; port 0 is any free one")
	return cmd
}
