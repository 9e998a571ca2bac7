package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
)

func auditTraceCommand(app *app) *cobra.Command {
	return listing(&cobra.Command{
		Use:   "trace COMMAND|TRACE",
		Short: "Draw a call with all the calls that services made for it",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			if _, err := noteReading(cmd, h); err != nil {
				return err
			}
			done := working("Searching the log", h.Log)
			roots, err := h.Log.Trace(cmd.Context(), args[0])
			done()
			if len(roots) == 0 {
				return cmp.Or(err, fmt.Errorf("the log has no command or trace %q; `postern audit list` shows them", args[0]))
			}
			if wantsJSON(cmd) {
				return printList(cmd, roots, "", nil)
			}
			var rows [][]string
			var damaged bool
			var draw func(call *audit.Call, branch, trunk string)
			draw = func(call *audit.Call, branch, trunk string) {
				row := auditRow(call.Entry)
				row[4], damaged = branch+row[4], damaged || call.Damaged
				rows = append(rows, row)
				for i, next := range call.Calls {
					if i < len(call.Calls)-1 {
						draw(next, trunk+"├─ ", trunk+"│  ")
					} else {
						draw(next, trunk+"└─ ", trunk+"   ")
					}
				}
			}
			for _, root := range roots {
				draw(root, "", "")
			}
			return cmp.Or(printList(cmd, rows, auditHeading, func(row []string) []string { return row }), damagedEntries(damaged))
		}),
	})
}
