package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// question puts a request to the policy, with the labels that this node last
// saw. They are only a guess, which checkLabels tests.
func (g *Gate) question(r *request) policy.Decision {
	if known := r.agent.labels.Load(); known != nil && !r.relabelled {
		r.labels = *known
	}
	req := policy.Request{Caller: r.caller, Checkpoint: r.checkpoint, Input: r.input, Labels: r.labels, Protected: r.state.protected, Now: r.now}
	if r.readsResult() {
		req.Ran = r.ran
	}
	decision := r.state.revision.Policy.Decide(&req)
	if req.BreakGlass != "" && r.state.revision.Policy.Rests(req, decision) {
		r.restsOn = r.agent.opening.ID
	}
	return decision
}

// checkLabels starts a request again if its decision rests on other labels than
// its delegation has in this commit. Any other request pays nothing.
func checkLabels(tx *store.Tx, r *request) error {
	if !r.decision.UsesLabels {
		return nil
	}
	labels, since, err := flow.Labels(tx, r.agent.ID)
	if err != nil {
		return err
	}
	if !slices.Equal(labels, r.labels) {
		r.found = labels
		return errRelabelled
	}
	if slices.Contains(r.decision.Require.Rules, policy.RuleDataFlow) {
		r.since = since
	}
	return nil
}

// relabel takes up the labels that a commit found.
func (r *request) relabel() {
	labels := r.found
	r.labels, r.relabelled = labels, true
	r.agent.labels.Store(&labels)
}

// label notes what a call is about to read, or a stored result about to give.
// It is in the commit that allows this, so nothing is released before it is durable.
func label(tx *store.Tx, r *request, stored *command.Command) error {
	if r.decision.Flow.Gives == nil || stored != nil && stored.Status != command.Succeeded && stored.Status != command.Failed {
		return nil
	}
	r.read = &flow.Read{
		ID: r.id, Delegation: r.agent.ID, Labels: r.decision.Flow.Gives,
		Checkpoint: r.ran.Ref(), Resource: r.entry.Resources[0], Started: tx.Now(), Ends: tx.Now(),
	}
	if stored == nil {
		r.read.Ends = tx.Now().Add(r.longest())
	}
	if stored == nil && len(r.state.revision.Services[r.checkpoint.Service].MayAsk) > 0 {
		r.read.Ends = r.read.Ends.Add(answerWait)
	}
	return r.read.Note(tx)
}

// longest bounds the time in which a target can answer. A read may be tried twice.
func (r *request) longest() time.Duration {
	return 2*r.state.revision.Services[r.checkpoint.Service].Timeout + time.Minute
}

// prolong keeps a read under way while its caller answers a question, which stops the service's clock.
func prolong(tx *store.Tx, r *request) error {
	if r.read == nil {
		return nil
	}
	return r.read.End(tx, tx.Now().Add(answerWait+r.longest()))
}

// endRead lets a person clear the labels of a call that has been answered.
func (g *Gate) endRead(r *request) {
	if read, now := r.read, time.Now(); read != nil {
		g.store.Later(func(tx *store.Tx) error { return read.End(tx, now) })
	}
}

func crossesCeiling(d *policy.Decision) bool {
	return d.Reason == policy.ReasonInputClass || d.Reason == policy.ReasonResultClass
}

// recallRetry decides a refused call again as the reading of a result, if its
// key shows that it has run. To say that it did not run would invite a second one.
func (g *Gate) recallRetry(ctx context.Context, r *request) error {
	if !crossesCeiling(&r.decision) || r.Key == "" || r.stored != nil {
		return nil
	}
	var earlier *command.Command
	g.draft(r)
	err := g.store.Write(ctx, func(tx *store.Tx) (err error) {
		earlier, err = command.ByKey(tx, &r.drafted)
		return err
	})
	if err == nil && earlier != nil && earlier.Digest == r.digest && earlier.Status != command.Pending {
		r.stored = earlier
		r.decision = g.question(r)
	}
	return err
}

// refuseFlow explains a ceiling, and says whether the call ran.
func refuseFlow(r *request) *Refusal {
	refusal := refuse(DataFlowDenied, "%s", r.decision.Message)
	if r.readsResult() && r.stored.Status != command.Pending && r.stored.Status != command.Refused {
		ran := "ran"
		if r.stored.Status == command.Running || r.stored.Status == command.Indeterminate {
			ran = "was sent"
		}
		refusal.Status = r.stored.Status
		refusal.Message = fmt.Sprintf("The call %s, and its status is %s, but its result is withheld. %s Do not repeat the call to get it.",
			ran, r.stored.Status, r.decision.Message)
	}
	return refusal
}

// allowResult records the reading of a stored command.
func (g *Gate) allowResult(ctx context.Context, r *request) error {
	return g.commit(ctx, r, func(tx *store.Tx) error { return label(tx, r, r.stored) })
}
