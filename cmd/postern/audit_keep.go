package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/custody"
	"github.com/postern/postern/internal/erasure"
	"github.com/postern/postern/internal/home"
)

func auditPruneCommand(app *app) *cobra.Command {
	var before time.Time
	cmd := &cobra.Command{
		Use:     "prune --before TIME",
		Short:   "Delete old records for good; the rest still verify",
		Example: "  postern audit prune --before 400d --yes",
		Args:    cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			if before.IsZero() || before.After(time.Now()) {
				return errors.New("give --before a time in the past, such as 2026-03-01 or 400d")
			}
			if err := confirmForGood(cmd, "Delete every record from before "+localTime(before)); err != nil {
				return err
			}
			done := working("Pruning", nil)
			count, heldBy, err := custody.Prune(cmd.Context(), h, before, home.Operator())
			done()
			if heldBy != "" {
				cmd.PrintErrf("The records since the break-glass %s are kept until it has been reviewed.\n", heldBy)
			}
			_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "Pruned %s.\n", admin.Count(int(count), "record"))
			return errors.Join(err, printErr)
		}),
	}
	cmd.Flags().Var((*moment)(&before), "before", "a time such as 2026-03-01, or 400d for that long ago")
	return asking(cmd)
}

func auditExportCommand(app *app) *cobra.Command {
	var subject audit.Subject
	return withSubject(&subject, &cobra.Command{
		Use:   "export --account NAME | --resource ID",
		Short: "Print one data subject's records as JSON lines, and record that",
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			entries, err := h.Log.Export(cmd.Context(), subject, home.Operator())
			if err != nil {
				return err
			}
			return streamEntries(cmd, entries)
		}),
	})
}

func auditEraseCommand(app *app) *cobra.Command {
	var subject audit.Subject
	cmd := withSubject(&subject, &cobra.Command{
		Use:   "erase --account NAME | --resource ID",
		Short: "Remove one data subject from the store and the log for good; the log still verifies",
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			act := fmt.Sprintf("Erase who and what from every record of %q, with its stored inputs, results and aliases", subject.Resource)
			if subject.Account != "" {
				act = fmt.Sprintf("Delete the account %q with its agents and passkeys, and erase who and what from all its records", subject.Account)
			}
			if err := confirmForGood(cmd, act); err != nil {
				return err
			}
			done := working("Erasing", h.Log)
			count, err := erasure.Erase(cmd.Context(), h, subject, home.Operator())
			done()
			if err != nil && count == 0 {
				return err
			} else if count == 0 {
				cmd.PrintErrln("No record names this subject. Unless it was erased or pruned before, check the name: letter case counts.")
			}
			_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "Erased the personal fields of %s.\n", admin.Count(int(count), "record"))
			return errors.Join(err, printErr)
		}),
	})
	return asking(cmd)
}

func withSubject(s *audit.Subject, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&s.Account, "account", "", "the account that the records name")
	cmd.Flags().StringVar(&s.Resource, "resource", "", "the resource that they are on, with its descendants, such as customers/42")
	cmd.MarkFlagsOneRequired("account", "resource")
	cmd.MarkFlagsMutuallyExclusive("account", "resource")
	return cmd
}
