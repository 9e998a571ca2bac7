package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/doctor"
)

func doctorCommand(app *app) *cobra.Command {
	return listing(&cobra.Command{
		Use:   "doctor",
		Short: "Check the store, key, clock, configuration, services and TLS, and say what to do",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			done := working("Checking, which starts or contacts each service", nil)
			found := doctor.Examine(cmd.Context(), app.open)
			done()
			err := printList(cmd, found, "CHECK\tVERDICT\tDETAIL", func(f doctor.Finding) []string {
				return []string{f.Check, f.Verdict, strings.Join(strings.Fields(f.Detail+". "+f.Remedy), " ")}
			})
			if err == nil && slices.ContainsFunc(found, func(f doctor.Finding) bool { return f.Verdict == doctor.Failure }) {
				err = errors.New("a check failed")
			}
			return err
		},
	})
}
