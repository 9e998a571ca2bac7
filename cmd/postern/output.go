package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/payload"
)

// listing gives a command the --json flag that printList obeys.
func listing(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print one JSON object a line")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json") // false for a command without the flag
	return asJSON
}

// warnings is the log of a command whose own output a server's should not drown.
func warnings(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// printList prints items as a table under the tab-separated heading, or as JSON lines.
func printList[T any](cmd *cobra.Command, items []T, heading string, row func(T) []string) error {
	out := cmd.OutOrStdout()
	if wantsJSON(cmd) {
		for _, item := range items {
			if err := printJSON(out, item); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		cmd.PrintErrln("None.")
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, heading) // Flush reports a failure
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = payload.Visible(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func printJSON(out io.Writer, value any) error {
	line, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", line)
	}
	return err
}

// visibleLines keeps text from services and files from steering the terminal.
func visibleLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\n\t", "\n  "), "\n")
	for i, line := range lines {
		lines[i] = payload.Visible(line)
	}
	return strings.Join(lines, "\n")
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05") }
