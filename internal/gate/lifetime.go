package gate

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/custody"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/quota"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/fleet"
	"github.com/postern/postern/internal/target/native"
	"github.com/postern/postern/internal/target/page"
	"github.com/postern/postern/internal/upstream"
)

// Gate is one node's way to the targets.
type Gate struct {
	store     *store.Store
	keys      *keyring.Ring
	authority *authority.Authority
	identity  *identity.Directory
	vault     *upstream.Vault
	kept      *identity.Secrets
	commands  *command.Ledger
	aliases   *alias.Book
	evidence  *evidence.Ledger
	notices   *notice.Sender
	alerts    *alert.Watch
	meter     *quota.Meter
	registry  *native.Registry
	node      *command.Node
	fleet     *fleet.Fleet
	pages     *page.Hub
	paths     home.Paths
	log       *slog.Logger
	observer  func(*Event)

	state      atomic.Pointer[state]
	secrets    atomic.Pointer[map[string]string]
	address    atomic.Pointer[string]
	refreshing sync.Mutex
	queues     queues
	publishing sync.Map // a rate limiter for each native service
	strangers  *strangers
	refusals   sync.Map // queueName of an agent to its *allowance
	complain   rate.Sometimes
	drift      sync.Map // versions whose drift, or return, is not noted in the store yet

	draining chan struct{}
	serving  context.Context // what a sent write runs under
	stop     context.CancelFunc
	upkeep   sync.WaitGroup
}

// Open loads the active revision and starts its services.
func Open(ctx context.Context, h *home.Home, log *slog.Logger) (*Gate, error) {
	node, err := h.Commands.Join(filepath.Join(h.State, "nodes"))
	if err != nil {
		return nil, err
	}
	g := &Gate{
		store: h.Store, keys: h.Keys, authority: h.Authority, identity: h.Identity, kept: h.Secrets, vault: h.Vault, commands: h.Commands,
		aliases: alias.New(h.Store, h.Keys), meter: quota.NewMeter(h.Store, h.Keys), node: node, paths: h.Paths, log: log,
		evidence: h.Evidence, registry: h.Registry(), notices: notice.NewSender(h.Store, log), alerts: alert.NewWatch(h.Store),
		queues: queues{byName: map[queueName]*queue{}}, strangers: newStrangers(),
		complain: rate.Sometimes{Interval: 5 * time.Second}, draining: make(chan struct{}),
	}
	g.serving, g.stop = context.WithCancel(context.Background())
	options := h.Targets(log, func(name string) (string, bool) {
		value, ok := (*g.secrets.Load())[name]
		return value, ok
	})
	options.Drift = func(ref string, drifted bool) { g.drift.Store(ref, drifted) }
	g.pages = page.NewHub(h.Store, h.Keys, node, func() *config.Revision { return g.state.Load().revision })
	options.Pages = g.pages.Target()
	g.fleet = fleet.New(options)
	none := &state{superseded: make(chan struct{})}
	g.state.Store(none)
	// Commands that a crash left running are ended before any caller can ask about them.
	if err := errors.Join(g.refresh(ctx, none), node.Look(ctx)); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	g.every(time.Second/2, g.follow)
	g.every(time.Second, node.Look)
	g.every(time.Second/2, g.notify)
	g.every(page.LookEvery, g.pages.Look)
	g.every(time.Second, g.flushAlerts)
	g.every(time.Second/2, g.expireOpenings)
	g.every(time.Minute, g.sweep)
	keeper := &custody.Keeper{Home: h, Alerts: g.alerts, Log: log, Settings: func() (config.Audit, int64) {
		s := g.state.Load()
		return s.revision.Audit, s.Epoch
	}}
	g.every(time.Second, keeper.Prune)
	g.every(time.Second, keeper.SendHead)
	return g, nil
}

// Ready reports why the gate could not decide and record a call now, if so.
func (g *Gate) Ready(ctx context.Context) error {
	select {
	case <-g.draining:
		return errors.New("shutting down")
	default:
	}
	if !g.fleet.Tried() {
		return errors.New("services are starting")
	}
	if err := g.node.Beat(ctx); err != nil {
		return errors.New("the store cannot be written")
	}
	return nil
}

// Drain ends every Watch, and makes the gate not ready. Calls go on.
func (g *Gate) Drain() { close(g.draining) }

// Abort cuts off the writes that are still running, which makes them indeterminate.
func (g *Gate) Abort() { g.stop() }

// Close stops the services and the upkeep.
func (g *Gate) Close() error {
	g.stop()
	g.upkeep.Wait()
	_ = g.failure(g.alerts.Flush(context.Background(), nil))
	g.notices.Wait()
	g.pages.Close()
	g.fleet.Close()
	return g.node.Leave()
}

func (g *Gate) every(period time.Duration, job func(context.Context) error) {
	g.upkeep.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-tick:
				_ = g.failure(job(g.serving))
			case <-g.serving.Done():
				return
			}
		}
	})
}

// follow takes up changes that no call has run into yet, and shares the drift
// that this node has seen.
func (g *Gate) follow(ctx context.Context) error {
	s := g.state.Load()
	if epoch, err := g.store.Epoch(ctx); err != nil {
		return err
	} else if epoch != s.Epoch {
		if err := g.refresh(ctx, s); err != nil {
			return err
		}
	}
	noted := g.state.Load().Drifted
	for ref, drifted := range g.drift.Range {
		if drifted != slices.Contains(noted, ref.(string)) {
			if err := g.authority.SetDrift(ctx, ref.(string), drifted.(bool), g.node.ID); err != nil {
				return err
			}
		}
		g.drift.CompareAndDelete(ref, drifted)
	}
	return nil
}

func (g *Gate) sweep(ctx context.Context) error {
	now, s := time.Now(), g.state.Load()
	limits := &s.revision.Limits
	flow.Sweep(g.store)
	return errors.Join(
		g.commands.Sweep(ctx, now, limits.ReplayWindow), g.meter.Sweep(ctx, now), g.aliases.Sweep(ctx, now), g.identity.Sweep(ctx),
		g.evidence.Sweep(ctx, s.Epoch, limits.SessionIdle, limits.ReplayWindow), alert.Sweep(ctx, g.store),
	)
}
