package policy

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

// forRequests checks a property on many requests to each generated policy.
func forRequests(t *testing.T, property func(t *rapid.T, s Spec, p *Policy) func(*Request, Scope)) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSpec(t)
		check := property(t, s, compile(t, s))
		for range 30 {
			check(drawRequest(t))
		}
	})
}

func limitRules(d Decision) (names []string) {
	for _, l := range d.Limits {
		names = append(names, l.Rule)
	}
	return names
}

func TestAgreesWithReference(t *testing.T) {
	seen := map[string]int{}
	forRequests(t, func(t *rapid.T, s Spec, p *Policy) func(*Request, Scope) {
		return func(req *Request, scope Scope) {
			d, x := p.Decide(req), reference{Request: req}
			allowed := x.allows(s, scope)
			seen[d.Reason]++
			switch {
			case x.failed && d.Allowed:
				t.Fatalf("an error allowed: %+v", d)
			case d.Allowed != allowed, d.Reason == ReasonError && !x.failed:
				t.Fatalf("got %+v; the reference allows: %v, failed: %v", d, allowed, x.failed)
			case allowed && (!slices.Equal(d.Require.Rules, x.asked) || !slices.Equal(limitRules(d), x.limits)):
				t.Fatalf("got %+v; the reference asks %v and limits %v", d, x.asked, x.limits)
			}
		}
	})
	t.Log(seen)
	if seen[""] == 0 || len(seen) < 5 {
		t.Errorf("the generated cases are too alike: %v", seen)
	}
}

// noWider fails if narrow lets through anything that wide does not.
func noWider(t *rapid.T, narrow, wide Decision) {
	if narrow.Allowed && (!wide.Allowed || wide.Require.Exceeds(narrow.Require) || !subset(limitRules(wide), limitRules(narrow))) {
		t.Fatalf("%+v is wider than %+v", narrow, wide)
	}
}

func TestFurtherLayerNeverWidens(t *testing.T) {
	forRequests(t, func(t *rapid.T, s Spec, p *Policy) func(*Request, Scope) {
		s.Layers = append(s.Layers, drawLayer(t, "further"))
		further := compile(t, s)
		return func(req *Request, _ Scope) {
			noWider(t, further.Decide(req), p.Decide(req))
			if further.Lists(&req.Caller, req.Checkpoint) && !p.Lists(&req.Caller, req.Checkpoint) {
				t.Fatal("the layer listed a tool")
			}
		}
	})
}

func TestTrialChangesNothingAndForetells(t *testing.T) {
	seen := map[string]int{}
	forRequests(t, func(t *rapid.T, s Spec, _ *Policy) func(*Request, Scope) {
		s.Layers = append(s.Layers, drawLayer(t, "tried"))
		s.Layers[len(s.Layers)-1].Trial = true
		without, enforced := s, s
		without.Layers = slices.DeleteFunc(slices.Clone(s.Layers), func(l Layer) bool { return l.Trial })
		enforced.Layers = slices.Clone(s.Layers)
		for i := range enforced.Layers {
			enforced.Layers[i].Trial = false
		}
		p, bare, strict := compile(t, s), compile(t, without), compile(t, enforced)
		return func(req *Request, scope Scope) {
			d, want := p.Decide(req), bare.Decide(req)
			trial := *cmp.Or(d.Trial, new(Trial))
			if d.Trial, d.UsesLabels = nil, want.UsesLabels; !reflect.DeepEqual(d, want) || p.Lists(&req.Caller, req.Checkpoint) != bare.Lists(&req.Caller, req.Checkpoint) {
				t.Fatalf("with the trial %+v, without it %+v", d, want)
			}
			verdict, x := "", reference{Request: req}
			if d.Allowed && !x.allows(enforced, scope) {
				verdict = WouldRefuse
			} else if d.Allowed && strict.Decide(req).Require.Exceeds(d.Require) {
				verdict = WouldRequire
			}
			if seen[verdict]++; trial.Verdict != verdict || verdict == WouldRequire && !subset(trial.Rules, x.asked) {
				t.Fatalf("the trial says %+v, the reference %q by %v", trial, verdict, x.asked)
			}
		}
	})
	if len(seen) < 3 {
		t.Errorf("the generated cases are too alike: %v", seen)
	}
}

func TestDeclaredOriginatorNeverGains(t *testing.T) {
	forRequests(t, func(t *rapid.T, _ Spec, p *Policy) func(*Request, Scope) {
		return func(req *Request, _ Scope) {
			silent := *req
			silent.Declared = ""
			noWider(t, p.Decide(req), p.Decide(&silent))
		}
	})
}

func TestOrderNeverMatters(t *testing.T) {
	forRequests(t, func(t *rapid.T, s Spec, p *Policy) func(*Request, Scope) {
		s = Spec{Expose: shuffled(t, s.Expose), Entitle: shuffled(t, s.Entitle), Layers: shuffled(t, s.Layers)}
		for i, l := range s.Layers {
			s.Layers[i].Rules, s.Layers[i].For = shuffled(t, l.Rules), shuffled(t, l.For)
			if l.Only != nil {
				s.Layers[i].Only = new(shuffled(t, *l.Only))
			}
		}
		other := compile(t, s)
		return func(req *Request, _ Scope) {
			a, b := p.Decide(req), other.Decide(req)
			if a.Reason == ReasonError { // entitle rules and the entries of only have no name but their place
				a.Rule, a.Message, a.UsesLabels = b.Rule, b.Message, b.UsesLabels
			}
			if !reflect.DeepEqual(a, b) {
				t.Fatalf("%+v, but in another order %+v", a, b)
			}
		}
	})
}

func shuffled[T any](t *rapid.T, values []T) []T {
	if values == nil {
		return nil
	}
	return rapid.Permutation(values).Draw(t, "order")
}

func TestListExplainAndDecideAgree(t *testing.T) {
	forRequests(t, func(t *rapid.T, _ Spec, p *Policy) func(*Request, Scope) {
		return func(req *Request, _ Scope) {
			d, e := p.Decide(req), p.Explain(req)
			_, hidden := p.Hidden(&req.Caller, req.Checkpoint)
			if hidden != d.Hidden || hidden && e.Listed || d.Allowed && !e.Listed {
				t.Fatalf("hidden %v, listed %v, but %+v", hidden, e.Listed, d)
			}
			var asked []string
			for _, s := range e.Steps {
				if s.Verdict == Requires {
					asked = append(asked, s.Rule)
				}
			}
			refused := slices.ContainsFunc(e.Steps, func(s Step) bool { return s.Verdict == Refuses })
			if refused == d.Allowed || d.Allowed && !slices.Equal(sorted(asked), d.Require.Rules) {
				t.Fatalf("the steps disagree with the decision:\n%s", e)
			}
		}
	})
}

func TestRequirementsCombineToTheStrictest(t *testing.T) {
	draw := func(t *rapid.T) Requirement { return *newCompiler(World{}).requirement(*drawRequire(t), nil) }
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := draw(t), draw(t), draw(t)
		both := a.Combine(b)
		if a.Exceeds(both) || b.Exceeds(both) || both.Exceeds(a) != b.Exceeds(a) {
			t.Fatalf("%v and %v gave %v", a, b, both)
		}
		if !reflect.DeepEqual(both.Combine(c), c.Combine(b).Combine(a)) {
			t.Fatalf("order matters for %v, %v and %v", a, b, c)
		}
		var stored Requirement
		if err := json.Unmarshal(must(json.Marshal(both)), &stored); err != nil || !reflect.DeepEqual(stored, both) {
			t.Fatalf("%+v came back as %+v, %v", both, stored, err)
		}
	})
}
