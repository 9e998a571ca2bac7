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
	showChange(active, revision, o)
	if err := o.confirm("Apply this?"); err != nil {
		return err
	}
	if now, _, _ := h.Authority.Active(ctx); now != number {
		return errors.New("another revision was applied meanwhile, so this one was not; run the command again")
	}
	if number, err = h.Authority.Apply(ctx, revision, o.Name); err != nil {
		return err
	}
	o.Say("Revision %d is active, on every node.", number)
	return nil
}

func showChange(active config.Source, next *config.Revision, o Operator) {
	_, _ = io.WriteString(o.Out, config.Diff(active, next.Source))
	if active.Config == nil {
		active.Config = []byte("accounts: {}")
	}
	if old, err := config.Compile(active); err == nil {
		showReach(old, next, o)
		showBindings(old, next, o)
	} else {
		o.Say("The active revision no longer compiles, so who gains access cannot be shown.")
	}
	o.Say("")
}
