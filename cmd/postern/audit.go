package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/payload"
)

const (
	auditHeading   = "INDEX\tTIME\tOUTCOME\tWHO\tWHAT\tON\tWHY\tCOMMAND"
	auditTableRows = 50
)

func auditCommand(app *app) *cobra.Command {
	return group("audit", "Read, verify and keep the audit log",
		auditListCommand(app), auditTraceCommand(app), auditVerifyCommand(app), auditHeadCommand(app), auditKeyCommand(app),
		auditProveCommand(app), auditPruneCommand(app), auditExportCommand(app), auditEraseCommand(app))
}

func auditListCommand(app *app) *cobra.Command {
	var f audit.Filter
	var after int64
	var follow bool
	cmd := listing(&cobra.Command{
		Use:     "list",
		Short:   "Show records, oldest first: the last 50 as a table, or all with --json",
		Example: "  postern audit list --outcome denied --since 2h\n  postern audit list --json --after 41207 --follow",
		Args:    cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			asJSON := wantsJSON(cmd)
			if f.Limit < 0 {
				return errors.New("--limit is a number of records, or 0 for all")
			}
			size, err := noteReading(cmd, h)
			if err != nil || after >= size {
				return cmp.Or(err, fmt.Errorf("there is no record %d: the log holds %d; if it once held more, it was restored or replaced", after, size))
			}
			f.From, f.To = after+1, size
			if follow {
				return followAudit(cmd, h.Log, f, asJSON)
			}
			if !asJSON && !cmd.Flags().Changed("limit") {
				f.Limit = auditTableRows
			}
			f.Newest = f.Limit > 0 && !cmd.Flags().Changed("after")
			if asJSON && !f.Newest {
				return streamEntries(cmd, h.Log.Search(cmd.Context(), f))
			}
			return printAuditPage(cmd, h.Log, f)
		}),
	})
	flags := cmd.Flags()
	flags.StringVar(&f.Account, "account", "", "only this account's records")
	flags.StringVar(&f.Agent, "agent", "", "only this agent's")
	flags.StringVar(&f.Resource, "resource", "", "only those on this resource or its descendants, such as customers/42")
	flags.StringVar(&f.Checkpoint, "checkpoint", "", "only those of shop/refund, or of shop/refund@3")
	flags.StringVar(&f.Trace, "trace", "", "only those with this trace id")
	flags.StringVar(&f.Command, "command", "", "only those of this command")
	flags.StringVar(&f.BreakGlass, "break-glass", "", "only those of this break-glass, by its id")
	flags.StringVar(&f.Outcome, "outcome", "", "only allowed, denied, pending, succeeded, failed, indeterminate or done")
	flags.StringVar((*string)(&f.Kind), "kind", "", "only decision, outcome or admin")
	flags.StringVar(&f.Action, "action", "", "only this action, such as invoke or token.create")
	flags.BoolVar(&f.Trial, "trial", false, "only calls that a layer on trial would have refused, held or tightened")
	flags.Var((*moment)(&f.Since), "since", "from this time on: 2026-03-01, 2026-03-01T09:30:00Z, or 2h for two hours ago")
	flags.Var((*moment)(&f.Until), "until", "before this time")
	flags.IntVar(&f.Limit, "limit", 0, "only the last so many, or with --after the first; 0 for all")
	flags.Int64Var(&after, "after", -1, "only records after this index")
	flags.BoolVarP(&follow, "follow", "f", false, "keep printing records as they are written")
	cmd.MarkFlagsMutuallyExclusive("follow", "limit")
	return cmd
}

func printAuditPage(cmd *cobra.Command, log *audit.Log, f audit.Filter) error {
	var entries []audit.Entry
	done := working("Searching the log", log)
	for e, err := range log.Search(cmd.Context(), f) {
		if err != nil {
			done()
			return err
		}
		entries = append(entries, e)
	}
	done()
	if f.Newest {
		slices.Reverse(entries)
	}
	if err := printList(cmd, entries, auditHeading, auditRow); err != nil {
		return err
	}
	if len(entries) == auditTableRows && !cmd.Flags().Changed("limit") {
		cmd.PrintErrf("At most %d are shown. Use --limit or --json for more.\n", auditTableRows)
	}
	return damagedEntries(slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Damaged }))
}

func streamEntries(cmd *cobra.Command, entries iter.Seq2[audit.Entry, error]) error {
	out, damaged := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), false
	for e, err := range entries {
		if err == nil {
			err = printJSON(out, &e)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		damaged = damaged || e.Damaged
	}
	return cmp.Or(out.Flush(), damagedEntries(damaged))
}

func damagedEntries(found bool) error {
	if found {
		return errors.New("records marked as damaged are not as Postern wrote them; run `postern audit verify`")
	}
	return nil
}

// followAudit starts a stream at the log's beginning, and a person's view at its end.
func followAudit(cmd *cobra.Command, log *audit.Log, f audit.Filter, asJSON bool) (err error) {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if !asJSON && !cmd.Flags().Changed("after") && f.Since.IsZero() {
		if f.From, err = log.Size(ctx); err != nil {
			return err
		}
		cmd.PrintErrln("Waiting for new records. Ctrl-C stops.")
	}
	for e, err := range log.Follow(ctx, f) {
		if err == nil && asJSON {
			err = printJSON(out, &e)
		} else if err == nil {
			_, err = fmt.Fprintln(out, payload.Visible(strings.Join(auditRow(e), "  ")))
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func auditRow(e audit.Entry) []string {
	join := func(separator string, parts ...string) string {
		return cmp.Or(strings.Join(slices.Compact(slices.DeleteFunc(parts, func(s string) bool { return s == "" })), separator), "-")
	}
	who, what, on := cmp.Or(e.Actor, join("/", e.Account, e.Agent)), join(" ", e.Action, e.Checkpoint), e.Service
	if e.Erased {
		who = "(erased)"
	}
	if e.Action == "invoke" && e.Checkpoint != "" {
		what = e.Checkpoint
	}
	if len(e.Resources) > 0 {
		on = e.Resources[0]
	} else if e.Actor != "" {
		on = join("/", e.Account, e.Agent, e.Service)
	}
	if len(e.Resources) > 1 {
		on += fmt.Sprintf(" +%d", len(e.Resources)-1)
	}
	if e.Trial != "" {
		e.Rule = strings.TrimSpace(e.Rule + " (trial: " + e.Trial + " " + e.TrialRule + ")")
	}
	if e.Damaged {
		e.Outcome = "DAMAGED"
	}
	return []string{strconv.FormatInt(e.Index, 10), localTime(e.Time), e.Outcome, who, what, join("", on), join(" ", cmp.Or(e.Reason, e.Code), e.Rule), join("", e.Command)}
}
