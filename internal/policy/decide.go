package policy

import (
	"slices"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

// Policy is a compiled Spec. It never changes, and is safe for concurrent use.
type Policy struct {
	entries  map[*catalog.Checkpoint]*entry
	withheld map[string]bool // the fields that some rule tightens
	fences   bucket          // the layers that have an only list
	trials   *Policy         // the layers on trial; nil if there is none

	// The rules as written, for Explain.
	expose, entitle []*rule
	layers          []*layer
}

// The rules that no layer can lift.
const (
	RuleOwnFiles     = "baseline/own-files"
	RuleHighRisk     = "baseline/high-risk"
	RuleCriticalRisk = "baseline/critical-risk"
)

var (
	highRisk     = Requirement{Confirm: true, Rules: []string{RuleHighRisk}}
	criticalRisk = Requirement{Confirm: true, SingleUse: true, Rules: []string{RuleCriticalRisk}}
)

func baseline(c *catalog.Checkpoint) Requirement {
	switch c.Risk {
	case catalog.Low, catalog.Medium:
		return Requirement{}
	case catalog.High:
		return highRisk
	}
	return criticalRisk
}

// decide is Decide for one participant.
func (p *Policy) decide(req *Request) Decision {
	if reason, hidden := p.Hidden(&req.Caller, req.Checkpoint); hidden {
		return Decision{Hidden: true, Reason: reason}
	}
	if req.Input == nil || len(req.Input.Resources) == 0 {
		return Decision{Reason: ReasonError, Message: "The call names no resource."}
	}
	t := evaluation{Request: req}
	e := p.entries[req.Checkpoint]

	asked := t.applyRules(e)
	d := p.admission(&t, e)
	if d.Allowed {
		d = asked
	}
	t.judgeFlow(&d, e, p.entries[req.Ran])
	d.Limits, d.UsesLabels = asked.Limits, t.usesLabels
	return d
}

// admission checks all that must admit a call.
func (p *Policy) admission(t *evaluation, e *entry) Decision {
	if t.protected() {
		return Decision{Reason: ReasonProtected, Rule: RuleOwnFiles,
			Message: "The call would touch Postern's own configuration or state, which no rule can allow."}
	}

	var found [16]*rule
	switch ok, failed, err := t.admit(t.candidates(found[:0], e.entitle, false)); {
	case err != nil:
		return failure(failed.name, err)
	case !ok:
		return Decision{Reason: ReasonNotEntitled, Message: "The account is not entitled to this resource, or to this use of the tool."}
	}

	switch ok, err := t.Scope.admits(t.Request); {
	case err != nil:
		return failure("scope", err)
	case !ok:
		return Decision{Reason: ReasonOutOfScope, Message: "The resource is outside the scope that was delegated to this agent."}
	}

	for _, fence := range p.fencesOf(&t.Caller) {
		switch ok, failed, err := t.admit(t.candidates(found[:0], e.only[fence.layer], false)); {
		case err != nil:
			return failure(failed.name, err)
		case !ok:
			return Decision{Reason: ReasonOnly, Rule: fence.name, Message: fence.deny}
		}
	}
	return Decision{Allowed: true}
}

// applyRules runs the layers' rules. Of several refusals it keeps the first by name.
func (t *evaluation) applyRules(e *entry) Decision {
	var found [16]*rule
	var limits []Limit
	d := Decision{Allowed: true, Require: baseline(t.Checkpoint)}
	for _, r := range t.candidates(found[:0], e.rules, true) {
		holds, err := t.restricts(r)
		if holds && r.limit != nil {
			limits = append(limits, t.limitOf(r))
		}
		if holds && r.output != nil {
			d.Tighter = append(d.Tighter, r.output)
		}
		if holds && r.ceiling != "" && (t.ceiling == nil || t.ceiling.ceiling.Above(r.ceiling)) {
			t.ceiling = r
		}
		switch {
		case !d.Allowed:
		case err != nil:
			d = failure(r.name, err)
		case holds && r.deny != "":
			d = Decision{Reason: ReasonRule, Rule: r.name, Message: r.deny}
		case holds && r.require != nil:
			d.Require = d.Require.Combine(*r.require)
		}
	}
	d.Limits = limits
	return d
}

func (t *evaluation) protected() bool {
	for _, r := range t.Input.Resources {
		if r.File != "" && slices.ContainsFunc(t.Protected, func(dir string) bool {
			return resource.Within(r, dir, t.Checkpoint.Writes())
		}) {
			return true
		}
	}
	return false
}

// candidates appends, in order and once each, the rules that might hold for the request.
func (t *evaluation) candidates(found []*rule, buckets []*bucket, restricting bool) []*rule {
	for _, r := range t.Input.Resources {
		below := restricting && (r.Subtree || t.Checkpoint.Writes())
		search(buckets, &t.Caller, r.ID, below, func(r *rule) bool {
			if r.classifies(t.Checkpoint) && (len(found) == 0 || found[len(found)-1] != r) {
				found = append(found, r)
			}
			return true
		})
	}
	return inOrder(found)
}

// fencesOf gives the only lists that bind the caller.
func (p *Policy) fencesOf(c *Caller) (found []*rule) {
	p.fences.search(c, "", false, func(r *rule) bool {
		found = append(found, r)
		return true
	})
	return inOrder(found)
}

func inOrder(rules []*rule) []*rule {
	slices.SortFunc(rules, func(a, b *rule) int { return a.order - b.order })
	return slices.Compact(rules)
}

func failure(rule string, err error) Decision {
	return Decision{Reason: ReasonError, Rule: rule, Message: "The rule " + rule + " could not be evaluated: " + err.Error() + "."}
}
