package admin

import (
	"context"
	"errors"
	"io"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
)

// Apply shows how the files differ from the active revision, and makes them active. What is applied is what was shown,
// whatever happens to the files while the question waits.
func Apply(ctx context.Context, h *home.Home, o Operator) error {
	revision, err := Check(h.Paths)
	if err != nil {
		return err
	}
	warn(revision, o)
	number, active, err := h.Authority.Active(ctx)
	switch {
	case err == nil && active.Equal(revision.Source):
		o.Say("The files are revision %d, which is active already.", number)
		return nil
	case err != nil && !errors.Is(err, authority.ErrNoRevision):
		return err
	}
	if err := showChange(ctx, h, active, revision, o); err != nil {
		return err
	}
	if err := o.confirm("Apply this?"); err != nil {
		return err
	}
	if number, err = h.Authority.Replace(ctx, number, revision, 0, o.Name); err != nil {
		return err
	}
	o.Say("Revision %d is active, on every node.", number)
	return nil
}

func showChange(ctx context.Context, h *home.Home, active config.Source, next *config.Revision, o Operator) error {
	_, _ = io.WriteString(o.Out, config.Diff(active, next.Source))
	if active.Config == nil {
		active.Config = []byte("accounts: {}")
	}
	old, err := config.Compile(active)
	if err != nil {
		o.Say("The active revision no longer compiles, so who gains access cannot be shown.\n")
		return nil
	}
	difference, err := Compare(ctx, h, old, next)
	if err == nil {
		difference.showAccess(o)
	}
	return err
}
