package gate

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/store"
)

// What one agent's refusals may add to the audit log on a node, in bytes. A
// full disk stops everyone, and no rate limit counts an unknown or invalid call.
const (
	refusalBurst     = 4 << 20
	refusalPerSecond = 4 << 10
	plainRecord      = 400
	largestRecord    = 80 << 10
)

type allowance struct {
	bytes      *rate.Limiter
	unrecorded atomic.Int64
}

// recordRefusal makes a refusal durable, and returns it. Past its allowance,
// an agent's refusals are only counted, and it is no longer told what policy
// made of them. Calls that are allowed are never held up.
func (g *Gate) recordRefusal(ctx context.Context, r *request, refusal *Refusal) error {
	if r.agent == nil {
		return g.commit(ctx, r, func(*store.Tx) error { return refusal })
	}
	name := queueName{account: r.agent.Account, agent: r.agent.Agent}
	held, ok := g.refusals.Load(name)
	if !ok {
		held, _ = g.refusals.LoadOrStore(name, &allowance{bytes: rate.NewLimiter(refusalPerSecond, refusalBurst)})
	}
	a := held.(*allowance)
	if !a.bytes.AllowN(time.Now(), recordSize(r)) {
		if err := g.current(ctx, r); err != nil {
			return err
		}
		a.unrecorded.Add(1)
		if refusal.RetryAfter > 0 { // a pause, an overload or a rate limit
			return refusal
		}
		return refuse(RateLimited, "Too many of this agent's calls were refused. Slow down to be told why.").retry(time.Second)
	}
	before := a.unrecorded.Swap(0)
	err := g.commit(ctx, r, func(*store.Tx) error {
		if before > 0 {
			r.detail("unrecorded_before", strconv.FormatInt(before, 10))
		}
		return refusal
	})
	if !r.recorded {
		a.unrecorded.Add(before)
	}
	return err
}

// recordSize is roughly what a refusal's record takes. The caller chooses most of it.
func recordSize(r *request) int {
	size := plainRecord + len(r.Tool) + len(r.Checkpoint) + len(r.Declared)
	if r.input != nil {
		for _, resource := range r.input.Resources {
			size += len(resource.ID)
		}
	}
	return min(size, largestRecord)
}
