package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/target/native"
)

func publisherCommand(app *app) *cobra.Command {
	return group("publisher", "Create, list and revoke the tokens with which native services publish", &cobra.Command{
		Use:   "create SERVICE",
		Short: "Print a new token that can only publish this service's checkpoints; an earlier one stops working",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			token, err := h.EnrolPublisher(cmd.Context(), args[0], home.Operator())
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			}
			return err
		}),
	}, listing(&cobra.Command{
		Use:   "list",
		Short: "List the services that have a token",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			publishers, err := h.Registry().Publishers(cmd.Context())
			if err != nil {
				return err
			}
			return printList(cmd, publishers, "SERVICE\tCREATED", func(p native.Publisher) []string { return []string{p.Service, localTime(p.Created)} })
		}),
	}), &cobra.Command{
		Use:   "revoke SERVICE",
		Short: "End a service's token; what it has published stays",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			return h.Registry().Revoke(cmd.Context(), args[0], home.Operator())
		}),
	})
}
