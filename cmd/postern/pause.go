package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/home"
)

func pauseCommand(app *app) *cobra.Command {
	return pausing(app, "pause", "Refuse calls to everything, or to one service, from now on", (*authority.Authority).Pause)
}

func resumeCommand(app *app) *cobra.Command {
	return pausing(app, "resume", "Lift the pause of everything, or of one service", (*authority.Authority).Resume)
}

func pausing(app *app, name, short string, change func(a *authority.Authority, ctx context.Context, service, actor string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " [SERVICE]",
		Short: short,
		Args:  cobra.MaximumNArgs(1),
		RunE: app.run(func(cmd *cobra.Command, h *home.Home, args []string) error {
			ctx, service := cmd.Context(), cmp.Or(strings.Join(args, ""), authority.Everything)
			if err := checkService(ctx, h, service); err != nil {
				return err
			}
			if err := change(h.Authority, ctx, service, home.Operator()); err != nil {
				return err
			}
			state, err := h.Authority.State(ctx)
			if err == nil {
				paused := strings.Replace(strings.Join(state.Paused, ", "), authority.Everything, "everything", 1)
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Paused: %s.\n", cmp.Or(paused, "nothing"))
			}
			return err
		}),
	}
}

// checkService keeps a misspelt name from looking like a pause that holds.
func checkService(ctx context.Context, h *home.Home, service string) error {
	state, err := h.Authority.State(ctx)
	if err != nil || service == authority.Everything || slices.Contains(state.Paused, service) {
		return err
	}
	revision, err := h.Serving(ctx)
	if err == nil && revision.Services[service] == nil {
		err = fmt.Errorf("there is no service %q", service)
	}
	return err
}
