// Package gate is the one way from a caller to a target. Every surface and
// every kind of target goes through Invoke, whose steps are in this file.
package gate

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/store"
)

// Invoke runs a call, or says why not. Cancelling ctx cancels a read; a write
// that has been sent is seen through.
func (g *Gate) Invoke(ctx context.Context, call Call) (Reply, error) {
	if call.Completion {
		return g.run(ctx, g.newRequest(call, "complete"))
	}
	return g.run(ctx, g.newRequest(call, "invoke"))
}

// Resume runs the stored input of a pending command, after a fresh decision.
// For a command that has already run, it is a replay.
func (g *Gate) Resume(ctx context.Context, which Lookup, progress func(params []byte)) (Reply, error) {
	r := g.newRequest(Call{Caller: which.Caller, Progress: progress}, "resume")
	r.lookup = &which
	reply, err := g.run(ctx, r)
	if g.await(ctx, r, err, which.Wait) {
		return g.run(ctx, r)
	}
	return reply, err
}

func (g *Gate) run(ctx context.Context, r *request) (Reply, error) {
	defer r.release()
	if err := g.govern(ctx, r, g.limit, g.resolve, g.prepare, g.vetURI, g.vetInput, g.decide, unattended, g.reserve, g.admit); err != nil {
		return Reply{}, err
	}
	if r.admitted == nil {
		return g.replay(ctx, r)
	}
	// The decision is durable. After a crash from here on, a write is indeterminate.
	ended := g.send(ctx, r, r.admitted)
	defer g.endRead(r)
	reply, err := g.record(ctx, r, ended, g.disclose(ctx, r, ended))
	g.report(r, reply, err)
	return reply, err
}

// step is one stage before a call leaves. It returns a *Refusal to refuse.
type step func(context.Context, *request) error

// maxRestarts bounds how often a request follows an authority that keeps moving.
const maxRestarts = 32

// govern authenticates a request and takes it through steps, of which the last
// commits. The steps work on cached state. Whatever they conclude, a refusal
// too, counts only if the store is still at that state's epoch when it is
// recorded; if not, the request starts again.
func (g *Gate) govern(ctx context.Context, r *request, steps ...step) (err error) {
	defer func() {
		if r.admitted == nil && (r.recorded || err != nil) {
			g.report(r, Reply{}, err)
			g.suspect(r, err)
		}
		if err != nil {
			r.disclaim(err)
		}
	}()
	for range maxRestarts {
		r.restart(g.state.Load())
		err := g.authenticate(ctx, r)
		for i := 0; err == nil && i < len(steps); i++ {
			err = steps[i](ctx, r)
		}
		if refusal, ok := errors.AsType[*Refusal](err); ok && !r.recorded {
			err = g.recordRefusal(ctx, r, refusal)
		}
		switch {
		case errors.Is(err, errRelabelled):
			r.relabel()
		case errors.Is(err, errUnpaid):
			r.mustPay = true
		case errors.Is(err, errStale):
			if err := g.refresh(ctx, r.state); err != nil {
				return g.failure(err)
			}
		default:
			return g.failure(err)
		}
	}
	return g.failure(errStale)
}

// admit is the only place where authority is used. One commit checks the
// epoch, settles what parallel calls could race for, uses a grant where one is
// needed, labels the delegation, stores the command and appends the decision to the audit log.
func (g *Gate) admit(ctx context.Context, r *request) error {
	g.draft(r)
	err := g.commit(ctx, r, func(tx *store.Tx) error {
		if err := g.claim(tx, r); err != nil {
			return err
		}
		if r.earlier != nil {
			return label(tx, r, r.earlier)
		}
		if r.unready != nil {
			return r.unready
		}
		if err := g.demand(tx, r); err != nil {
			return err
		}
		return errors.Join(label(tx, r, nil), g.save(tx, r, command.Running, ""))
	})
	if errors.Is(err, store.ErrUnknown) {
		g.withdraw(r)
	}
	if err == nil && r.earlier == nil {
		r.admitted = &admitted{r.instance}
		if r.approved != nil {
			r.input.Bytes = r.approved // a repeated call may spell the same input differently
		}
	}
	return err
}
