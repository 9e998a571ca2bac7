package gate

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/evidence"
)

// openingOf returns the break-glass that is open for a delegation, or nil.
func (s *state) openingOf(delegation string) *evidence.Opening {
	for _, o := range s.openings {
		if o.Delegation == delegation && o.State == evidence.Approved {
			return o
		}
	}
	return nil
}

// breakGlass gives the caller its break-glass. In a chain of calls only the
// first agent's counts: the services after it need rights of their own.
func (r *request) breakGlass() {
	if o := r.agent.opening; o != nil && r.now.Before(o.Expires) {
		r.caller.BreakGlass = o.Name
	}
}

// outlasts reports whether the request was decided with a break-glass whose deadline has passed since.
func (r *request) outlasts(now time.Time) bool {
	return r.caller.BreakGlass != "" && !now.Before(r.agent.opening.Expires)
}

// expireOpenings records the end of break-glass whose time is up. Nothing relies
// on it: each call checks the deadline. It makes the lists of tools follow.
func (g *Gate) expireOpenings(ctx context.Context) error {
	s := g.state.Load()
	if !slices.ContainsFunc(s.openings, func(o *evidence.Opening) bool { return time.Now().After(o.Expires) }) {
		return nil
	}
	_, err := g.evidence.LiveOpenings(ctx, s.Epoch, &s.revision.Spec, s.revision.Account)
	return err
}
