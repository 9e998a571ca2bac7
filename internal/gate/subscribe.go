package gate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern/postern/internal/target"
)

// Subscribe is admitted like a read of call.URI, and gives opened that read's
// answer. If that is a success, it calls updated whenever the resource may have
// changed, until ctx ends, the gate drains or the caller could no longer read it.
func (g *Gate) Subscribe(ctx context.Context, call Call, opened func(Reply, error), updated func()) {
	changes := make(chan struct{}, 1)
	changed := func() {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	for pause := time.Duration(0); ; pause = min(2*pause+time.Second/4, 30*time.Second) {
		until, lost := context.WithCancel(ctx)
		r := g.newRequest(call, "subscribe")
		r.again, r.watch = pause > 0, &target.Watch{Until: until, Updated: changed, Lost: lost}
		reply, err := g.run(ctx, r)
		if !r.again {
			opened(reply, err)
		}
		if err == nil && !reply.Fault {
			if r.again {
				changed() // an update may have been missed
			}
			if err = g.keep(until, r, changes, updated); time.Since(r.now) > time.Minute {
				pause = 0
			}
		} else if !r.again || err == nil {
			err = errEnded
		}
		lost()
		if errors.Is(err, errEnded) || err != nil && !slices.Contains(passing, AsRefusal(err).Code) {
			return
		}
		select {
		case <-time.After(pause):
		case <-g.draining:
			return
		case <-ctx.Done():
			return
		}
	}
}

var (
	errEnded = errors.New("the subscription has ended")
	// passing are the refusals that a subscription waits out.
	passing = []Code{Paused, Unavailable, TargetUnavailable, RateLimited}
)

// keep decides on a subscription again before each update, and whenever the
// authority moves. It returns nil if the subscription must be made anew.
func (g *Gate) keep(ctx context.Context, first *request, changes <-chan struct{}, updated func()) error {
	for last := first; ; {
		news := false
		select {
		case <-changes:
			news = true
		case <-last.state.superseded:
		case <-time.After(time.Until(last.agent.Until)):
		case <-g.draining:
			return errEnded
		case <-ctx.Done():
			return nil
		}
		last = g.anew(first, "subscribe")
		if err := g.govern(ctx, last, g.resolve, g.prepare, g.decide, unattended, g.current); err != nil {
			return err
		}
		if last.checkpoint.Ref() != first.checkpoint.Ref() {
			return nil
		}
		if news {
			updated()
		}
	}
}
