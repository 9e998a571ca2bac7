package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/target"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 30 * time.Second
	// demandBackoff is the longest pause while calls are asking for the service.
	demandBackoff = time.Second
	// checkPause keeps a server that sends notices without end from being listed without end.
	checkPause = 25 * time.Millisecond
)

// service is the supervisor of one service.
type service struct {
	fleet   *Fleet
	name    string
	log     *slog.Logger
	started time.Time
	retire  context.CancelFunc

	accounts *accounts // nil unless each account has its own instance
	complain rate.Sometimes

	plan   atomic.Pointer[plan]
	view   atomic.Pointer[view]
	doubts atomic.Uint64 // counts the reasons to compare the definitions again
	wake   chan struct{}

	reported map[string]bool // what Drift was last told; only the supervisor uses it
}

// view is the finding of one check. It never changes.
type view struct {
	conn     *connection       // nil if err is set
	live     map[string]string // fingerprints by name
	instance string
	listing  *target.Listing
	err      error
	covers   uint64 // the count of doubts when the check began
	checked  time.Time
	replaced chan struct{} // nil in the last view of a retired service
}

// connection is a target and the count of its users, of whom the supervisor is one.
type connection struct {
	target.Target
	users  atomic.Int64
	unused chan struct{}
}

func (c *connection) acquire() bool {
	for n := c.users.Load(); n > 0; n = c.users.Load() {
		if c.users.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (c *connection) release() {
	if c.users.Add(-1) == 0 {
		close(c.unused)
	}
}

func (f *Fleet) startUnder(ctx context.Context, name string, p *plan) *service {
	s := &service{fleet: f, name: name, log: f.options.Log.With("service", name), started: time.Now(), wake: make(chan struct{}, 1), reported: map[string]bool{}}
	s.plan.Store(p)
	s.doubts.Store(1)
	s.view.Store(&view{err: errors.New("it is starting"), replaced: make(chan struct{})})
	s.complain.Interval = 10 * time.Second
	ctx, s.retire = context.WithCancel(ctx)
	if p.trust.perAccount && p.account == "" {
		s.accounts = &accounts{ctx: ctx, byID: map[string]*own{}}
		f.running.Go(func() { s.reap(ctx) })
	} else {
		f.running.Go(func() { s.supervise(ctx) })
	}
	return s
}

// adopt takes the settings of a new revision without a restart.
func (s *service) adopt(p *plan) {
	old := s.plan.Load()
	if cap(p.slots) == cap(old.slots) {
		p.slots = old.slots
	}
	p.oauth, p.access = old.oauth, old.access
	s.plan.Store(p)
	s.accounts.each(func(account string, o *own) { o.adopt(p.as(account)) })
	if !maps.Equal(p.pins, old.pins) {
		s.changed() // pin may have seen a definition that no notice announced
	} else if p.driftCheck != old.driftCheck {
		s.nudge()
	}
}

func (s *service) changed() {
	s.doubts.Add(1)
	s.nudge()
}

func (s *service) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *service) publish(v *view) {
	v.checked = time.Now()
	close(s.view.Swap(v).replaced)
}

func (s *service) supervise(ctx context.Context) {
	defer s.publish(&view{err: errRetired, covers: ^uint64(0)})
	var failure string
	for pause := time.Duration(0); ; pause = min(max(2*pause, minBackoff), maxBackoff) {
		began := time.Now()
		up, covers, err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if err = s.fleet.secrets.clean(err); up || err.Error() != failure {
			failure = err.Error()
			s.log.Warn("service is unavailable", "error", failure)
		}
		if up {
			// The doubt that ended the connection stands, so calls wait for the next one.
			last := s.view.Load()
			s.changed()
			if covers = last.covers; time.Since(began) > 10*time.Second {
				pause = 0
			}
		}
		s.publish(&view{err: err, covers: covers, replaced: make(chan struct{})})
		pause += rand.N(pause/4 + 1) // nodes that lost a service together do not return together
		if !wait(ctx, min(pause, demandBackoff), nil) || pause > demandBackoff && !wait(ctx, pause-demandBackoff, s.wake) {
			return
		}
	}
}

// serve connects, and checks again and again until that fails. Up says whether any check passed.
func (s *service) serve(ctx context.Context) (up bool, covers uint64, err error) {
	covers = s.doubts.Load()
	p := s.plan.Load()
	if p.err != nil {
		return false, covers, p.err
	}
	t, err := s.fleet.open(s.name, p, s.changed)
	if err != nil {
		return false, covers, err
	}
	c := &connection{Target: t, unused: make(chan struct{})}
	c.users.Store(1)
	defer c.release()
	s.fleet.running.Go(func() {
		select {
		case <-c.unused:
		case <-s.fleet.ctx.Done():
		}
		_ = t.Close() // nothing more can be done about it
	})
	for {
		select {
		case <-s.wake: // this check answers it
		default:
		}
		covers, p = s.doubts.Load(), s.plan.Load()
		offer, err := p.discover(ctx, t)
		if err != nil {
			// A child that died while starting raised doubts of its own, which this failure answers.
			return up, s.doubts.Load(), err
		}
		v := &view{conn: c, live: make(map[string]string, len(offer.Checkpoints)), instance: offer.Instance + artifact(p.trust.admit), covers: covers, replaced: make(chan struct{})}
		for _, published := range offer.Checkpoints {
			v.live[published.Key()] = published.Fingerprint()
		}
		for _, pin := range p.pins {
			if offer.AsPinned {
				v.live[pin.name] = pin.fingerprint
			}
		}
		announce := s.takeListing(v, offer.Listing, p.pins)
		s.report(p.pins, v.live)
		s.publish(v)
		announce()
		if !up {
			up = true
			s.log.Info("service is up", "instance", v.instance)
		}
		if !wait(ctx, checkPause, nil) || !wait(ctx, p.driftCheck, s.wake) {
			return true, covers, ctx.Err()
		}
	}
}

func (s *service) report(pins map[string]pin, live map[string]string) {
	for ref, pin := range pins {
		fingerprint, present := live[pin.name]
		drifted := fingerprint != pin.fingerprint
		if was, seen := s.reported[ref]; !present || seen && was == drifted {
			continue
		}
		if s.reported[ref] = drifted; drifted {
			s.log.Warn("checkpoint is blocked: its definition changed; review it with `postern pin`", "checkpoint", s.fleet.secrets.text(ref))
		}
		if s.fleet.options.Drift != nil && s.plan.Load().account == "" { // one account's drift is no other's
			s.fleet.options.Drift(ref, drifted)
		}
	}
}

// wait pauses for d or until woken. It is false if ctx has ended.
func wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
