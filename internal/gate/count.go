package gate

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/policy"
)

// count charges a call to its rate limits, also one that is denied.
func (g *Gate) count(ctx context.Context, r *request) error {
	due := r.uncounted(r.decision.Limits)
	if len(due) == 0 || r.readsResult() {
		return nil
	}
	if paid, err := g.isPaidFor(ctx, r); paid || err != nil {
		return err
	}
	exceeded, err := g.meter.Take(ctx, due, r.now)
	if exceeded != nil {
		refusal := refuse(RateLimited, "The limit of %d calls in %s is used up. Try again in %s.",
			exceeded.Limit.Calls, exceeded.Limit.Per, (exceeded.Wait + time.Second - 1).Truncate(time.Second))
		refusal.rule = exceeded.Limit.Rule
		return refusal.retry(exceeded.Wait)
	}
	if err == nil {
		r.counted = append(due, r.counted...)
	}
	return err
}

// uncounted leaves out the limits that a call was charged to before a restart.
// Other labels, or another revision, may bring further ones.
func (r *request) uncounted(limits []policy.Limit) []policy.Limit {
	if r.counted == nil {
		return limits
	}
	return slices.DeleteFunc(slices.Clone(limits), func(l policy.Limit) bool { return slices.Contains(r.counted, l) })
}

// isPaidFor reports whether a call was counted against its rate limits when it
// first asked for people. If it turns out to be another command after all,
// demand starts it again to be counted.
func (g *Gate) isPaidFor(ctx context.Context, r *request) (_ bool, err error) {
	if len(r.decision.Limits) > 0 && !r.decision.Require.Automatic() && !r.mustPay {
		r.paidFor, err = g.evidence.Awaiting(ctx, r.agent.ID, r.digest)
	}
	return len(r.paidFor) > 0, err
}
