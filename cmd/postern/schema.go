package main

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of postern.yaml, for an editor's completion",
		Example: "  postern schema > " + config.SchemaName,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
