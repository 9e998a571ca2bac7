package main

import (
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/change"
	"github.com/postern/postern/internal/home"
)

func suggestCommand(app *app) *cobra.Command {
	f := audit.Filter{Kind: audit.Decision, Outcome: "allowed", Bare: true}
	var since *time.Time
	var layer bool
	cmd := &cobra.Command{
		Use:     "suggest",
		Short:   "Draft least-privilege entitlements from the calls that were allowed, and apply nothing",
		Example: "  postern suggest --account ci --since 14d\n  postern suggest --agent coder --layer",
		Args:    cobra.NoArgs,
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			if layer && f.Agent == "" {
				return errors.New("--layer needs --agent")
			}
			revision, err := h.Serving(cmd.Context())
			if err != nil {
				return err
			}
			f.Since = *since
			if _, err := noteReading(cmd, h); err != nil {
				return err
			}
			done := working("Reading the log", h.Log)
			draft, err := change.Suggest(revision, h.Log.Search(cmd.Context(), f))
			done()
			if err != nil {
				return err
			}
			text := draft.Entitlements()
			if layer {
				text = draft.Layer(f.Agent)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		}),
	}
	since = sinceFlag(cmd)
	cmd.Flags().StringVar(&f.Account, "account", "", "use only this account's calls")
	cmd.Flags().StringVar(&f.Agent, "agent", "", "use only this agent's calls")
	cmd.Flags().BoolVar(&layer, "layer", false, "draft a layer on trial that narrows just this agent")
	return cmd
}
