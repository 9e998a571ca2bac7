package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/change"
	"github.com/postern/postern/internal/home"
)

func diffCommand(app *app) *cobra.Command {
	var since *time.Time
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "diff [FROM [TO]]",
		Short:   "Show who gains or loses what between two revisions, and which recorded calls would be decided differently",
		Example: "  postern diff       # the active revision against the files\n  postern diff 3     # revision 3 against the files\n  postern diff 3 5",
		Args:    cobra.MaximumNArgs(2),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			numbers, err := revisionNumbers(args)
			if err != nil {
				return err
			}
			if _, err := noteReading(cmd, h); err != nil {
				return err
			}
			done := working("Deciding the recorded calls", h.Log)
			difference, err := change.Diff(cmd.Context(), h, numbers[0], numbers[1], *since)
			done()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), difference)
			}
			difference.Show(operator(cmd))
			return nil
		}),
	}
	since = sinceFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
