package policy

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/policy/condition"
	"github.com/postern/postern/internal/resource"
)

// rule is the compiled form of an expose or entitle rule, of one entry of an
// only list, and of a layer's rule.
type rule struct {
	name  string
	line  int
	order int    // by name, so that the order in the file changes nothing
	layer *layer // nil for expose and entitle

	subjects  []string
	match     Match
	selectors []selector
	when      *condition.Condition

	deny    string
	require *Requirement
	limit   *Rate
	output  *disclosure.Tightening
	fields  disclosure.Fields // output, as it is written
	ceiling catalog.Class

	emergency *BreakGlass // that an entitlement is of
}

type layer struct {
	name     string
	line     int
	subjects []string
	fence    *rule // stands for the only list as a whole; nil without one
	only     []*rule
	rules    []*rule
}

type selector struct {
	*resource.Selector
	segments []string
}

// classifies reports whether the rule's effects and risks include the checkpoint's.
func (r *rule) classifies(c *catalog.Checkpoint) bool {
	return (r.match.Effect == nil || slices.Contains(r.match.Effect, string(c.Effect))) &&
		(r.match.Risk == nil || slices.Contains(r.match.Risk, string(c.Risk)))
}

// evaluation tries rules against one request.
type evaluation struct {
	*Request
	usesLabels bool
	ceiling    *rule // the one with the lowest, of those that hold
}

var errAttribute = errors.New("the account lacks an attribute that a selector needs")

// selects tries every selector, also after one has matched, so that their order
// cannot decide whether an error is met.
func selects(selectors []selector, r resource.Resource, a *Account, restricting, write bool) (bool, error) {
	found := selectors == nil
	for _, s := range selectors {
		var ok bool
		var err error
		if restricting {
			ok, err = s.Restricts(r, write, a.Attribute)
		} else {
			ok, err = s.Admits(r, a.Attribute)
		}
		if err != nil {
			return false, errAttribute
		}
		found = found || ok
	}
	return found, nil
}

// cover marks each of the request's resources that the rule holds for.
func (t *evaluation) cover(r *rule, restricting bool, marks []bool) error {
	var holds, known bool
	for i, res := range t.Input.Resources {
		ok, err := selects(r.selectors, res, t.Account, restricting, t.Checkpoint.Writes())
		if err != nil {
			return err
		}
		if ok && r.when != nil {
			if !known {
				if holds, err = t.holds(r, res, restricting); err != nil {
					return err
				}
				known = !r.when.Reads("resource")
			}
			ok = holds
		}
		marks[i] = marks[i] || ok
	}
	return nil
}

// restricts reports whether a layer's rule holds for any resource.
func (t *evaluation) restricts(r *rule) (bool, error) {
	marks := make([]bool, len(t.Input.Resources))
	err := t.cover(r, true, marks)
	return slices.Contains(marks, true), err
}

// admit reports whether each resource is admitted by one of the rules, or else
// which rule could not be evaluated.
func (t *evaluation) admit(rules []*rule) (ok bool, failed *rule, err error) {
	marks := make([]bool, len(t.Input.Resources))
	for _, r := range rules {
		if err := t.cover(r, false, marks); err != nil {
			return false, r, err
		}
	}
	return !slices.Contains(marks, false), nil, nil
}

// holds evaluates a condition as if the caller had declared nothing, and again
// with what it declared, and keeps the stricter answer. So no condition, however
// it is negated, lets a caller gain by the name it gives itself.
func (t *evaluation) holds(rule *rule, r resource.Resource, restricting bool) (bool, error) {
	if t.unknowns != nil {
		if holds, guessed := t.unknowns.guess(rule, r); guessed {
			return holds, nil
		}
	}
	when := rule.when
	t.usesLabels = t.usesLabels || when.Reads("labels")
	facts := condition.Facts{
		Input: t.Input.Value, Resource: r.ID, Subtree: r.Subtree, Checkpoint: t.Checkpoint.ID(),
		Account: t.Account.ID, Groups: t.Account.Groups, Roles: t.Account.Roles, Attributes: t.Account.Attributes,
		Agent: t.Agent, Device: t.Device, Via: t.Surface, Path: t.Path, Labels: t.Labels, Time: t.Now,
	}
	holds, err := when.Holds(&facts)
	if err != nil || t.Declared == "" || !when.Reads("originator") {
		return holds, err
	}
	facts.Declared = t.Declared
	declared, err := when.Holds(&facts)
	if restricting {
		return holds || declared, err
	}
	return holds && declared, err
}

// limitOf quotes each name in the key, so that no two callers can share one by their choice of names.
func (t *evaluation) limitOf(r *rule) Limit {
	key := append(make([]byte, 0, 128), r.name...)
	for _, by := range r.limit.By {
		name := t.Agent
		switch by {
		case "account":
			name = t.Account.ID
		case "checkpoint":
			name = t.Checkpoint.ID()
		}
		key = strconv.AppendQuote(append(append(append(key, ' '), by...), '='), name)
	}
	return Limit{Rule: r.name, Key: string(key), Calls: r.limit.Calls, Per: r.limit.Per}
}

func compareNames(a, b *rule) int { return strings.Compare(a.name, b.name) }
