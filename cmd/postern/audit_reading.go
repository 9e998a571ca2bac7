package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern/postern/internal/home"
)

// noteReading records who reads the log with which command and flags, and returns the size that the log had before.
// If the store takes no record it says so and reads on: that is when an operator most needs the log, and
// whoever has the root key could read it by other means.
func noteReading(cmd *cobra.Command, h *home.Home) (size int64, err error) {
	// An empty log stays empty, so that `audit verify` still exposes the wrong store and `restore` can fill it.
	if size, err = h.Log.Size(cmd.Context()); size == 0 || err != nil {
		return 0, err
	}
	used := strings.Fields(cmd.CommandPath())[1:]
	cmd.Flags().Visit(func(flag *pflag.Flag) { used = append(used, "--"+flag.Name) })
	if err := h.Log.NoteReading(cmd.Context(), home.Operator(), "", map[string]string{"command": strings.Join(used, " ")}); err != nil {
		cmd.PrintErrln("This reading could not be recorded:", visibleLines(err.Error()))
	}
	return size, nil
}
