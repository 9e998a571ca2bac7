package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
)

func auditVerifyCommand(app *app) *cobra.Command {
	var head, proof, key string
	verifyLog := app.run(func(cmd *cobra.Command, h *home.Home, _ []string) (err error) {
		var options audit.VerifyOptions
		if cmd.Flags().Changed("head") {
			if options.Heads, err = audit.ReadHeads(head); err != nil {
				return err
			}
		}
		done := working("Verifying", h.Log)
		report, err := h.Log.Verify(cmd.Context(), options)
		done()
		if err != nil {
			return err
		}
		return printVerdict(cmd, report, len(options.Heads))
	})
	cmd := listing(&cobra.Command{
		Use:     "verify",
		Short:   "Check that no record was edited, deleted or reordered",
		Example: "  postern audit verify --head head.txt\n  postern audit verify --proof proof.json --key \"$(cat audit.pub)\"",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("proof") {
				return verifyLog(cmd, args)
			}
			text, err := os.ReadFile(proof)
			if err != nil {
				return err
			}
			entries, err := audit.CheckProof(text, key)
			if err != nil {
				return fmt.Errorf("%s: %w", proof, err)
			}
			cmd.PrintErrln("Verified: these records are in the log that this key signed.")
			return printList(cmd, entries, auditHeading, auditRow)
		},
	})
	cmd.Flags().StringVar(&head, "head", "", "also check against the heads in this file or folder, from 'audit head' or the schedule")
	cmd.Flags().StringVar(&proof, "proof", "", "check this file from 'audit prove' instead; it needs no store or root key")
	cmd.Flags().StringVar(&key, "key", "", "with --proof, the public key that 'audit key' prints")
	cmd.MarkFlagsRequiredTogether("proof", "key")
	cmd.MarkFlagsMutuallyExclusive("proof", "head")
	return cmd
}

func printVerdict(cmd *cobra.Command, r *audit.Report, heads int) error {
	var verdict error
	if len(r.Damage) > 0 {
		var text strings.Builder
		for _, d := range r.Damage[:min(len(r.Damage), 50)] {
			fmt.Fprintf(&text, "\n  %s", d)
		}
		if len(r.Damage) > 50 {
			text.WriteString("\n  and more, which --json lists")
		}
		verdict = fmt.Errorf("the audit log is damaged:%s\nKeep a copy of the store, and find out who can write to it", &text)
	} else if r.Size == 0 {
		// Passing would hide a deleted store, or a scheduled check that looks at the wrong one.
		verdict = errors.New("the audit log is empty, so there is nothing to verify; if Postern has been used, this is not its store or the store was deleted")
	}
	if wantsJSON(cmd) {
		return errors.Join(printJSON(cmd.OutOrStdout(), r), verdict)
	}
	if verdict != nil {
		return verdict
	}
	text := fmt.Sprintf("The audit log is intact: %d records verified", r.Checked)
	if r.Erased > 0 {
		text += fmt.Sprintf(", %d of them erased", r.Erased)
	}
	if r.Pruned > 0 {
		text += fmt.Sprintf(", after %d pruned", r.Pruned)
	}
	if heads == 1 {
		text += ". It extends the saved head"
	} else if heads > 1 {
		text += fmt.Sprintf(". It extends all of the %d saved heads that pruning has not overtaken", heads)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s.\n", text)
	return err
}

func auditHeadCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "head",
		Short: "Print the log's signed head, to keep somewhere else",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			head, err := h.Log.Head(cmd.Context())
			if err == nil {
				_, err = cmd.OutOrStdout().Write(head)
			}
			return err
		}),
	}
}

func auditKeyCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "key",
		Short: "Print the public key that checks heads and proofs",
		Args:  cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), h.Log.Key())
			return err
		}),
	}
}

func auditProveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "prove COMMAND",
		Short: "Print a proof of one command's records, which the public key alone can check",
		Args:  cobra.ExactArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			if _, err := noteReading(cmd, h); err != nil {
				return err
			}
			done := working("Searching the log", h.Log)
			proof, err := h.Log.Prove(cmd.Context(), args[0])
			done()
			if err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), proof)
		}),
	}
}
