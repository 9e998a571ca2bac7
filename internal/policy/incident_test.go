package policy

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNarrowedScopeAdmitsWhatAllItsPartsDo(t *testing.T) {
	forRequests(t, func(t *rapid.T, _ Spec, p *Policy) func(*Request, Scope) {
		return func(req *Request, scope Scope) {
			allows := func(s Scope) bool {
				req.Scope = must(CompileScope(s))
				return p.Decide(req).Allowed
			}
			want := allows(scope)
			for range 3 {
				by := Scope{Checkpoints: someOf(t, 50, patterns...), Resources: someOf(t, 50, selectors...), ReadOnly: chance(t, 10)}
				if scope, want = must(scope.Narrowed(by)), want && allows(by); allows(scope) != want {
					t.Fatalf("%s allows the call: %v", scope, !want)
				}
			}
		}
	})
}

func TestBreakGlassIsNothingWhenShutAndAnEntitlementWhenOpen(t *testing.T) {
	forRequests(t, func(t *rapid.T, s Spec, without *Policy) func(*Request, Scope) {
		match, everyone, declaring := drawMatch(t, false), []string{"account:*"}, s
		declaring.BreakGlass = []BreakGlass{{Name: "fire", To: everyone, Match: match, Approval: &Stage{By: everyone}}}
		s.Entitle = append(slices.Clone(s.Entitle), Entitle{everyone, match})
		declared, entitled := compile(t, declaring), compile(t, s)
		return func(req *Request, _ Scope) {
			for name, alike := range map[string]*Policy{"": without, "another": without, "fire": entitled} {
				req.BreakGlass = name
				got, want := declared.Decide(req), alike.Decide(req)
				noWider(t, got, want)
				noWider(t, want, got)
			}
		}
	})
}
