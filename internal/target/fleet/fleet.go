// Package fleet keeps every service running and admits a call only to an instance whose live definition is the pinned
// one. Each service has its own supervisor, so that none can hold up another.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/native"
	"github.com/postern/postern/internal/upstream"
)

// Why a call is not admitted.
var (
	ErrDrifted     = errors.New("the service's definition differs from the pinned one")
	ErrUnavailable = errors.New("the service is unavailable")
	ErrBusy        = errors.New("the service is running as many calls as it may")
)

// Options are what a fleet needs of its surroundings.
type Options struct {
	Secret   func(name string) (string, bool) // kept secrets, which come before the environment; may be nil
	Dir      string                           // the configuration's folder, against which relative paths are read
	Key      []byte                           // for scrubbers
	Log      *slog.Logger                     // may be nil
	Pages    target.Target                    // serves every page service; may be nil
	Vault    *upstream.Vault
	Account  string           // as whom Discover asks a service that answers each account apart
	Registry *native.Registry // what native services have published
	// Drift is told of each pinned checkpoint when it is first seen and whenever it starts or stops differing from
	// its pin, before any call is admitted on that finding. It may be nil.
	Drift func(ref string, drifted bool)
}

// Fleet is all the services of the active revision.
type Fleet struct {
	options  Options
	secrets  *secrets
	services atomic.Pointer[map[string]*service]
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
	relisted atomic.Pointer[chan struct{}]
	mu       sync.Mutex // one Sync or Close at a time
}

// New returns a fleet with no services.
func New(options Options) *Fleet {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	f := &Fleet{options: options, secrets: newSecrets(options)}
	f.services.Store(&map[string]*service{})
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// Discover connects to one service, reports what it publishes and disconnects.
func Discover(ctx context.Context, name string, file *config.File, options Options) (target.Offer, error) {
	settings := file.Services[name]
	if settings == nil {
		return target.Offer{}, fmt.Errorf("no service is named %q", name)
	}
	f := New(options)
	defer f.Close()
	p := f.plan(name, settings, file.Limits)
	if options.Account != "" && (p.trust.perAccount || p.oauth != nil) {
		p = p.as(options.Account)
	} else if p.trust.perAccount {
		return target.Offer{}, fmt.Errorf("it answers each account apart; name one with `postern pin --as ACCOUNT %s`", name)
	}
	if p.err != nil {
		return target.Offer{}, f.secrets.clean(p.err)
	}
	t, err := f.open(name, p, nil)
	if err != nil {
		return target.Offer{}, f.secrets.clean(err)
	}
	defer func() { _ = t.Close() }() // the offer stands whatever becomes of the farewell
	offer, err := p.discover(ctx, t)
	if errors.Is(err, target.ErrNotLinked) {
		err = fmt.Errorf("%s has not signed in at it; apply the configuration, and connect under Connections in the console", options.Account)
	}
	return offer, f.secrets.clean(err)
}

// Sync makes revision the active one, and reads the kept secrets again. A service that is reached as before keeps
// running. Any other is retired, and stops when its calls have ended. Sync never waits for a service.
func (f *Fleet) Sync(revision *config.Revision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return
	}
	plans := map[string]*plan{}
	for name, settings := range revision.Services {
		plans[name] = f.plan(name, settings, revision.Limits)
	}
	for _, c := range revision.Catalog.All() {
		if p := plans[c.Service]; p != nil {
			p.pins[c.Ref()] = pin{c.Key(), c.Fingerprint}
			p.discreet = p.discreet || c.Output != nil || c.Aliased() != nil || revision.Policy != nil && revision.Policy.Tightens(c)
		}
	}
	before, after := *f.services.Load(), map[string]*service{}
	for name, p := range plans {
		s := before[name]
		if s == nil || !s.plan.Load().sameInstance(p) {
			s = f.startUnder(f.ctx, name, p)
		} else {
			s.adopt(p)
		}
		after[name] = s
	}
	f.services.Store(&after)
	for name, s := range before {
		if after[name] != s {
			s.retire()
		}
	}
}

// Recheck makes calls to a service wait until its definitions have been compared again, as a change notice does.
func (f *Fleet) Recheck(service string) {
	if s := (*f.services.Load())[service]; s != nil {
		s.changed()
	}
}

// Tried reports whether every service has been tried once. One that hangs counts as tried when calls would stop
// waiting for it.
func (f *Fleet) Tried() bool {
	for _, s := range *f.services.Load() {
		if s.view.Load().covers == 0 && time.Since(s.started) < checkWait {
			return false
		}
	}
	return true
}

// Scrubber knows every credential that the fleet has ever been configured with.
func (f *Fleet) Scrubber() *disclosure.Scrubber { return f.secrets.scrubber.Load() }

// State is the condition of one service, for people.
type State struct {
	Service  string    `json:"service"`
	Up       bool      `json:"up"`
	Instance string    `json:"instance,omitempty"`
	Error    string    `json:"error,omitempty"`
	Checked  time.Time `json:"checked,omitzero"`
	Drifted  []string  `json:"drifted,omitempty"` // exact versions
	Missing  []string  `json:"missing,omitempty"`
}

// States describes every service, sorted by name.
func (f *Fleet) States() []State {
	services := *f.services.Load()
	var states []State
	for _, name := range slices.Sorted(maps.Keys(services)) {
		v, pins := services[name].view.Load(), services[name].plan.Load().pins
		state := State{Service: name, Up: v.err == nil, Instance: v.instance, Checked: v.checked}
		if accounts := services[name].accounts; accounts != nil {
			state.Drifted, pins = accounts.drifted(pins), nil
		}
		if !state.Up {
			state.Error, pins = v.err.Error(), nil
		}
		for _, ref := range slices.Sorted(maps.Keys(pins)) {
			if live, ok := v.live[pins[ref].name]; !ok {
				state.Missing = append(state.Missing, ref)
			} else if live != pins[ref].fingerprint {
				state.Drifted = append(state.Drifted, ref)
			}
		}
		states = append(states, state)
	}
	return states
}

// Close stops every service, without waiting for calls, and returns when no child is left.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.running.Wait()
}
