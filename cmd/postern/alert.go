package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/home"
)

func alertCommand(app *app) *cobra.Command {
	var all bool
	list := listing(&cobra.Command{
		Use:   "list",
		Short: "List the alerts that nobody has acknowledged, latest first",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			alerts, err := alert.List(cmd.Context(), h.Store, all)
			if err != nil {
				return err
			}
			return printList(cmd, alerts, "ALERT\tLAST\tCOUNT\tKIND\tWHAT", func(a *alert.Alert) []string {
				if !a.Acknowledged.IsZero() {
					a.Text = "(acknowledged) " + a.Text
				}
				return []string{a.ID, localTime(a.Last), strconv.FormatInt(a.Count, 10), string(a.Kind), a.Text}
			})
		}),
	})
	list.Flags().BoolVar(&all, "all", false, "also those that are acknowledged")
	acknowledge := &cobra.Command{
		Use:   "acknowledge ALERT...",
		Short: "Record that alerts were looked into; the next occurrence is a new alert",
		Args:  cobra.MinimumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, ids []string) error {
			return alert.Acknowledge(cmd.Context(), h.Store, ids, home.Operator())
		}),
	}
	return group("alert", "List and acknowledge alerts", list, acknowledge)
}
