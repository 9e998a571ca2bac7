package policy

import (
	"slices"
	"strings"
)

// Layers on trial are compiled into a Policy of their own, which only try and
// Explain read. So nothing in them can reach a decision, a list or a result.

// What the layers on trial would have done to an allowed call, as the audit log holds it.
const (
	WouldRefuse  = "would_refuse"
	WouldRequire = "would_require" // more of a person than is asked already
	WouldTighten = "would_tighten" // its result
)

// Trial is what the layers on trial make of a call that all others allow.
type Trial struct {
	Verdict string   `json:"verdict,omitempty"` // the gravest; empty if they only count it
	Rules   []string `json:"rules,omitempty"`   // that gave this verdict, sorted
	Limits  []Limit  `json:"limits,omitempty"`
}

// Note adds the verdict of some rules, unless there is a graver one.
func (t *Trial) Note(verdict string, rules ...string) {
	gravity := []string{"", WouldTighten, WouldRequire, WouldRefuse}
	if slices.Index(gravity, verdict) > slices.Index(gravity, t.Verdict) {
		t.Verdict, t.Rules = verdict, nil
	}
	if verdict == t.Verdict {
		t.Rules = sorted(slices.Concat(t.Rules, rules))
	}
}

// String gives a verdict in words, as in "would refuse: finance/cap".
func (t *Trial) String() string {
	return strings.ReplaceAll(t.Verdict, "_", " ") + ": " + strings.Join(t.Rules, ", ")
}

// trialLayer compiles a layer that is on trial. Its faults count like any other's.
func (c *compiler) trialLayer(spec Layer, at Key) {
	if c.trials == nil {
		c.trials = newCompiler(c.World)
		c.trials.compileData()
		c.policy.trials = c.trials.policy
	}
	c.trials.problems = nil
	c.trials.layer(spec, at)
	c.problems = append(c.problems, c.trials.problems...)
}

// try puts a request that d allows to p, which holds the layers on trial.
func (p *Policy) try(req *Request, d *Decision) {
	var found Trial
	var asked Requirement
	e, hop := p.entries[req.Checkpoint], *req
	t := evaluation{Request: &hop}
	for _, hop.Caller = range append([]Caller{req.Caller}, req.Through...) {
		for _, fence := range p.fencesOf(&t.Caller) {
			if ok, _, _ := t.admit(t.candidates(nil, e.only[fence.layer], false)); !ok {
				found.Note(WouldRefuse, fence.name)
			}
		}
		for _, r := range t.candidates(nil, e.rules, true) {
			holds, err := t.restricts(r)
			switch {
			case err != nil, holds && r.forbids(e):
				found.Note(WouldRefuse, r.name)
			case !holds:
				continue
			case r.mayTighten(e):
				found.Note(WouldTighten, r.name)
			}
			if holds && r.require != nil && r.require.Exceeds(d.Require) {
				asked = asked.Combine(*r.require)
			}
			if holds && r.limit != nil && !slices.Contains(found.Limits, t.limitOf(r)) {
				found.Limits = append(found.Limits, t.limitOf(r))
			}
		}
	}
	if asked.Rules != nil && !asked.Combine(d.Require).Automatic() {
		found.Note(WouldRequire, asked.Rules...)
	}
	if found.Verdict != "" || found.Limits != nil {
		d.Trial = &found
	}
	d.UsesLabels = d.UsesLabels || t.usesLabels
}

// trialLayer explains a layer on trial, in words that cannot pass for a verdict in force.
func (x *explainer) trialLayer(l *layer) {
	before := len(x.steps)
	x.layer(l)
	for i := before; i < len(x.steps); i++ {
		step := &x.steps[i]
		if step.Detail = "on trial: " + step.Detail; step.Verdict != Passes && step.Verdict != Skipped {
			step.Verdict = Verdict("would " + strings.TrimSuffix(string(step.Verdict), "s"))
		}
	}
}
