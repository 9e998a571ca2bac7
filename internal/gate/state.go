package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern/postern/internal/assertion"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
)

// cachedAgents is how many tokens a node remembers.
const cachedAgents = 20_000

// state is everything that decisions rest on, as it was at one epoch. It is
// never changed, only replaced, and its caches go with it.
type state struct {
	authority.State
	revision   *config.Revision
	protected  []string // Postern's own files
	roster     identity.Roster
	signing    *assertion.Keys
	published  map[string]int // how many versions each native service has
	secrets    map[string]string
	openings   []*evidence.Opening // break-glass that is pending or open
	agents     *lru.Cache[identity.TokenHash, *agent]
	superseded chan struct{}
}

// Revision returns the revision that this node serves, and its number.
func (g *Gate) Revision() (*config.Revision, int64) {
	s := g.state.Load()
	return s.revision, s.Revision
}

// InputLimit is the size in bytes of the largest input.
func (g *Gate) InputLimit() int { return g.state.Load().revision.Limits.Input }

// refresh replaces stale with the store's current state, unless another
// request has just done so.
func (g *Gate) refresh(ctx context.Context, stale *state) error {
	g.refreshing.Lock()
	defer g.refreshing.Unlock()
	if g.state.Load() != stale {
		return nil
	}
	next, err := g.load(ctx, stale)
	if err != nil {
		return err
	}
	// Services follow before any call can be decided under the new state.
	g.secrets.Store(&next.secrets)
	g.vault.Doubt()
	if next.Revision != stale.Revision || !maps.Equal(next.secrets, stale.secrets) {
		g.fleet.Sync(next.revision)
		g.log.Info("serving", "revision", next.Revision)
	}
	for _, ref := range next.Drifted {
		if service, _, _ := strings.Cut(ref, "/"); !slices.Contains(stale.Drifted, ref) {
			g.fleet.Recheck(service) // each node refuses by what its own instance serves
		}
	}
	g.state.Store(next)
	close(stale.superseded)
	return nil
}

func (g *Gate) load(ctx context.Context, stale *state) (*state, error) {
	current, err := g.authority.State(ctx)
	if err != nil {
		return nil, err
	}
	if current.Revision == 0 {
		return nil, authority.ErrNoRevision
	}
	next := &state{State: current, revision: stale.revision, protected: stale.protected, superseded: make(chan struct{})}
	if current.Revision != stale.Revision {
		source, err := g.authority.Revision(ctx, current.Revision)
		if err != nil {
			return nil, err
		}
		if next.revision, err = config.Compile(source); err != nil {
			return nil, fmt.Errorf("revision %d: %w", current.Revision, err)
		}
		// The TLS key of an earlier revision may still be the one in use.
		next.protected = slices.Compact(slices.Sorted(slices.Values(append(g.paths.Own(next.revision.File), stale.protected...))))
	}
	if next.roster, err = g.identity.Roster(ctx, stale.roster, current.Epoch); err != nil {
		return nil, err
	}
	next.revision = next.roster.Over(next.revision)
	if next.openings, err = g.evidence.LiveOpenings(ctx, current.Epoch, &next.revision.Spec, next.revision.Account); err != nil {
		return nil, err
	}
	g.aliases.Doubt()
	if next.signing, err = assertion.Load(ctx, g.store, g.keys); err != nil {
		return nil, err
	}
	if next.secrets, err = g.kept.All(ctx); err != nil {
		return nil, err
	}
	if err := g.followPublications(ctx, stale, next); err != nil {
		return nil, err
	}
	next.agents, err = lru.New[identity.TokenHash, *agent](cachedAgents)
	return next, err
}
