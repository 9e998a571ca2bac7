package policy

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/catalog"
)

// drawEdit changes one thing, as an operator would.
func drawEdit(t *rapid.T, s Spec) Spec {
	s.Entitle, s.Layers = slices.Clone(s.Entitle), slices.Clone(s.Layers)
	if len(s.Layers) == 0 || chance(t, 30) {
		e := &s.Entitle[rapid.IntRange(0, len(s.Entitle)-1).Draw(t, "entitle")]
		e.Checkpoints, e.Resources = someOf(t, 0, patterns...), oneOf(t, e.Resources, someOf(t, 50, selectors...))
		return s
	}
	l := &s.Layers[rapid.IntRange(0, len(s.Layers)-1).Draw(t, "layer")]
	switch other := drawLayer(t, l.Name); oneOf(t, "trial", "for", "only", "rules") {
	case "trial":
		l.Trial = !l.Trial
	case "for":
		l.For = other.For
	case "only":
		l.Only = oneOf(t, other.Only, &[]Match{drawMatch(t, false)})
	default:
		l.Rules = other.Rules
	}
	return s
}

func TestCompareMissesNoChange(t *testing.T) {
	widened := 0
	forRequests(t, func(t *rapid.T, s Spec, before *Policy) func(*Request, Scope) {
		after := compile(t, drawEdit(t, s))
		changes := Compare(before, after, nil, nil)
		return func(req *Request, _ Scope) {
			was, is := before.Decide(req), after.Decide(req)
			said := func(widens bool) bool {
				return slices.ContainsFunc(changes, func(c Change) bool { return c.Widens == widens && c.Concerns(&req.Caller, req.Checkpoint.ID()) })
			}
			if was.Reason == ReasonError || is.Reason == ReasonError { // an entitlement that fails also refuses
				if was.Allowed != is.Allowed && !said(true) && !said(false) {
					t.Fatalf("%+v became %+v, but the changes are %v", was, is, changes)
				}
				return
			}
			if !said(true) {
				noWider(t, is, was)
			} else {
				widened++
			}
			if !said(false) {
				noWider(t, was, is)
			}
		}
	})
	if widened == 0 {
		t.Error("nothing was widened")
	}
}

func TestSomeWayIsTheTrueOne(t *testing.T) {
	forRequests(t, func(t *rapid.T, s Spec, before *Policy) func(*Request, Scope) {
		after := compile(t, drawEdit(t, s))
		return func(req *Request, _ Scope) {
			was, is := before.Decide(req), after.Decide(req)
			if was.Reason == ReasonError || is.Reason == ReasonError {
				return
			}
			recorded := *req
			recorded.Labels, recorded.Input = nil, &catalog.Input{Resources: req.Input.Resources}
			var u Unknowns
			for u.Decide(before, recorded).String() != was.String() || u.Decide(after, recorded).String() != is.String() {
				if !u.Next() {
					t.Fatalf("no way gives %v and then %v", was, is)
				}
			}
		}
	})
}
