package gate

import (
	"context"
	"strings"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/policy"
)

// countTrial charges an allowed call to the rate limits of layers on trial. One that is used up is only noted.
func (g *Gate) countTrial(ctx context.Context, r *request) error {
	trial := r.decision.Trial
	if trial == nil || r.readsResult() {
		return nil
	}
	due := r.uncounted(trial.Limits)
	if len(due) == 0 {
		return nil
	}
	if !r.decision.Require.Automatic() { // it was counted when it first asked for people
		if waiting, err := g.evidence.Awaiting(ctx, r.agent.ID, r.digest); len(waiting) > 0 || err != nil {
			return err
		}
	}
	exceeded, err := g.meter.Take(ctx, due, r.now)
	if exceeded != nil {
		trial.Note(policy.WouldRefuse, exceeded.Limit.Rule)
	} else if err == nil {
		r.counted = append(due, r.counted...)
	}
	return err
}

// noteTrial puts what the layers on trial would have done into a decision record.
func (r *request) noteTrial(entry *audit.Record) {
	if trial := r.decision.Trial; trial != nil {
		entry.Trial, entry.TrialRule = trial.Verdict, strings.Join(trial.Rules, " ")
	}
}
