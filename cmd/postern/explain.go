package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/payload"
)

func explainCommand(app *app) *cobra.Command {
	var call gate.Supposed
	var files, asJSON bool
	cmd := &cobra.Command{
		Use:   "explain --account ACCOUNT --agent NAME CHECKPOINT [INPUT]",
		Short: "Show how each layer would decide a call, without making it",
		Long: "Show how each layer would decide a call, without making it.\n" +
			"CHECKPOINT is SERVICE/NAME, with or without a version, or a tool's name. INPUT is JSON, or - to read it from standard input.",
		Example: `  postern explain --account me --agent coder shop/refund '{"customer": 42, "order": 7, "amount": 1200}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := app.paths()
			if err != nil {
				return err
			}
			revision, err := explainedRevision(cmd, app, paths, files, &call.State)
			if err != nil {
				return err
			}
			if call.Checkpoint = args[0]; len(args) > 1 {
				call.Input = []byte(args[1])
			}
			if string(call.Input) == "-" {
				if call.Input, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), payload.MaxInput+1)); err != nil {
					return err
				}
			}
			if call.At.IsZero() {
				call.At = time.Now()
			}
			explained, err := gate.Explain(revision, paths.Own(revision.File), call)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), explained)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), explained)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&call.Account, "account", "", "whose rights the call uses")
	flags.StringVar(&call.Agent, "agent", "", "the agent that makes it")
	flags.StringVar(&call.Surface, "via", "mcp", "the surface: mcp or http")
	flags.StringVar(&call.Declared, "declared", "", "the name that the client gives itself")
	flags.StringVar(&call.Device, "device", "", "the device that the token is bound to")
	flags.StringVar(&call.BreakGlass, "break-glass", "", "suppose that the break-glass of this name is open")
	flags.StringArrayVar(&call.Labels, "label", nil, "a label that the delegation carries; repeat for more")
	flags.TimeVar(&call.At, "at", time.Time{}, []string{time.RFC3339}, "when it is made, such as 2027-01-31T23:00:00Z (default: now)")
	scopeFlags(cmd, &call.Scope)
	flags.BoolVar(&files, "files", false, "use the files as they are now, not the active revision")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	_ = cmd.MarkFlagRequired("account") // fails only for a flag that does not exist
	_ = cmd.MarkFlagRequired("agent")
	return cmd
}

func explainedRevision(cmd *cobra.Command, app *app, paths home.Paths, files bool, state *authority.State) (*config.Revision, error) {
	if files {
		return admin.Check(paths)
	}
	h, err := app.open(cmd.Context())
	if err != nil {
		return nil, err
	}
	if *state, err = h.Authority.State(cmd.Context()); err != nil {
		return nil, err
	}
	revision, err := h.Serving(cmd.Context())
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return nil, problems.In(paths.Config, paths.Lock)
	} else if err != nil {
		return nil, err
	}
	if source, err := paths.Source(); err == nil && !source.Equal(revision.Source) {
		cmd.PrintErrln("The files differ from the active revision. This answer and its line numbers are the revision's; --files uses the files.")
	}
	return revision, nil
}
