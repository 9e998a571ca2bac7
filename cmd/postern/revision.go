package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
)

func revisionCommand(app *app) *cobra.Command {
	return group("revision", "Look at what has been applied", listing(&cobra.Command{
		Use:   "list",
		Short: "List the revisions, oldest first",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			history, err := admin.History(cmd.Context(), h)
			if err != nil {
				return err
			}
			return printList(cmd, history, "NUMBER\tAPPLIED\tBY\tRESTORES\tSTATE", func(r admin.Applied) []string {
				row := []string{strconv.FormatInt(r.Number, 10), localTime(r.Time), r.Actor, "", ""}
				if r.Restores > 0 {
					row[3] = strconv.FormatInt(r.Restores, 10)
				}
				if r.Active {
					row[4] = "active"
				}
				return row
			})
		}),
	}))
}

func rollbackCommand(app *app) *cobra.Command {
	var writeFiles bool
	cmd := asking(&cobra.Command{
		Use:   "rollback [NUMBER]",
		Short: "Make an earlier revision active again: by default the one before the active one",
		Args:  cobra.MaximumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			numbers, err := revisionNumbers(args)
			if err != nil {
				return err
			}
			return admin.Rollback(cmd.Context(), h, numbers[0], writeFiles, operator(cmd))
		}),
	})
	cmd.Flags().BoolVar(&writeFiles, "write-files", false, "also replace postern.yaml and postern.lock with the revision's, keeping a copy of them")
	return cmd
}

// revisionNumbers reads up to two arguments. One that is not given is 0.
func revisionNumbers(args []string) (numbers [2]int64, err error) {
	for i, arg := range args {
		if numbers[i], err = strconv.ParseInt(arg, 10, 64); err != nil || numbers[i] < 1 {
			return numbers, fmt.Errorf("%q is not the number of a revision; `postern revision list` shows them all", arg)
		}
	}
	return numbers, nil
}
