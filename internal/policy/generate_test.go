package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

func checkpoint(id string, effect catalog.Effect, risk catalog.Risk, templates ...string) *catalog.Checkpoint {
	service, name, _ := strings.Cut(id, "/")
	return &catalog.Checkpoint{
		Service: service, Name: name, Version: 1, Tool: service + "_" + name, Kind: catalog.Tool,
		Definition: []byte(`{"name":"x","inputSchema":{"type":"object"}}`),
		Settings:   catalog.Settings{Effect: effect, Risk: risk, Resource: templates},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	sample = must(catalog.New(
		checkpoint("shop/get", catalog.Read, catalog.Low, "t/{a}/{b}"),
		checkpoint("shop/put", catalog.Write, catalog.Medium, "t/{a}"),
		checkpoint("shop/drop", catalog.Destructive, catalog.High, "t/{a}/{b}", "u/{b}"),
		checkpoint("mail/send", catalog.Write, catalog.Critical),
	))
	people = []*Account{
		{ID: "me", Groups: []string{"support"}, Attributes: map[string]string{"tenant": "x"}},
		{ID: "lead", Groups: []string{"support", "finance"}, Roles: []string{"admin"}},
	}
)

// facts is what the conditions below are evaluated on, in Go.
type facts struct {
	*Request
	r        resource.Resource
	declared string
}

var errReference = errors.New("cannot be evaluated")

var conditions = map[string]func(f facts) (bool, error){
	`input.n > 5`: func(f facts) (bool, error) {
		tree, _ := payload.Parse(f.Input.Bytes)
		n, ok := tree.(map[string]any)["n"]
		if !ok {
			return false, errReference
		}
		return fmt.Sprint(n) == "9", nil
	},
	`originator.declared == "Friend"`:    func(f facts) (bool, error) { return f.declared == "Friend", nil },
	`!(originator.declared == "Friend")`: func(f facts) (bool, error) { return f.declared != "Friend", nil },
	`"untrusted" in labels`:              func(f facts) (bool, error) { return f.Labels != nil, nil },
	`via == "mcp" && account.id == "me"`: func(f facts) (bool, error) { return f.Surface == "mcp" && f.Account.ID == "me", nil },
	`resource.endsWith("/x")`: func(f facts) (bool, error) {
		if f.r.Subtree {
			return false, errReference
		}
		return strings.HasSuffix(f.r.ID, "/x"), nil
	},
}

// someOf gives one or two of the values, or in the given share of cases none.
func someOf(t *rapid.T, percentAbsent int, values ...string) []string {
	if chance(t, percentAbsent) {
		return nil
	}
	return rapid.SliceOfN(rapid.SampledFrom(values), 1, 2).Draw(t, "values")
}

// chance goes through a permutation because rapid favours small numbers.
func chance(t *rapid.T, percent int) bool {
	return int(rapid.Uint32().Draw(t, "chance")*2654435761>>8)%100 >= 100-percent
}

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "value") }

var (
	patterns  = []string{"*", "shop/*", "*/get", "shop/put", "shop/drop", "mail/send", "s*p"}
	selectors = []string{"**", "t/**", "t/x/**", "t/*", "t/x/y", "T/X/**", "t/k/**", "t/*/x", "u/**", "u/y", "mail", "t/{account.tenant}/**", "**/y", "t/é/**"}
)

// drawMatch avoids what Compile refuses as dead, unless the rule allows.
func drawMatch(t *rapid.T, restricts bool) Match {
	m := Match{Checkpoints: someOf(t, 0, patterns...), Resources: someOf(t, 50, selectors...),
		Effect: someOf(t, 85, "read", "write", "destructive"), Risk: someOf(t, 85, "low", "medium", "high", "critical")}
	if chance(t, 30) {
		m.When = oneOf(t, slices.Sorted(maps.Keys(conditions))...)
	}
	if restricts {
		spec := Spec{Layers: []Layer{{Name: "l", Rules: []Rule{{Match: m, Deny: "No."}}}}}
		if p, _ := Compile(spec, World{Catalog: sample, Accounts: people}); p == nil {
			m.Checkpoints = nil
			m.Effect, m.Risk = nil, nil
		}
	}
	return m
}

func drawRequire(t *rapid.T) *Require {
	r := &Require{
		Confirm: chance(t, 50), Mode: someOf(t, 50, ModeSingleUse, ModeSessionBound, ModeTimeBound, ModeAutomatic),
		Lifetime: oneOf(t, 0, time.Minute, time.Hour), Wait: oneOf(t, 0, time.Minute, time.Hour),
	}
	for range rapid.IntRange(0, 2).Draw(t, "stages") {
		r.Stages = append(r.Stages, Stage{By: someOf(t, 0, "group:support", "role:admin"), Quorum: oneOf(t, 1, 2)})
	}
	if chance(t, 30) {
		r.Approver = &Authentication{Strength: oneOf(t, MFA, Passkey), MaxAge: oneOf(t, 0, time.Minute, time.Hour), ACR: someOf(t, 50, "a", "b")}
	}
	r.Confirm = r.Confirm || r.Stages == nil
	return r
}

func drawLayer(t *rapid.T, name string) Layer {
	l := Layer{Name: name, For: someOf(t, 40, "account:me", "group:finance", "role:*", "agent:c*", "agent:other", "declared:friend", "device:*", "via:http", "path:mcp")}
	l.Trial = chance(t, 25)
	if chance(t, 25) {
		only := []Match{}
		for range rapid.IntRange(0, 3).Draw(t, "only") {
			only = append(only, drawMatch(t, false))
		}
		l.Only = &only
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "rules") {
		r := Rule{ID: fmt.Sprint("r", i), Match: drawMatch(t, true)}
		switch oneOf(t, "require", "deny", "limit") {
		case "deny":
			r.Deny = "Not " + r.ID + "."
		case "require":
			r.Require = drawRequire(t)
		default:
			r.Limit = &Rate{Calls: 5, Per: time.Minute, By: someOf(t, 30, "account", "agent", "checkpoint")}
		}
		l.Rules = append(l.Rules, r)
	}
	return l
}

func drawSpec(t *rapid.T) Spec {
	var s Spec
	if chance(t, 70) {
		s.Expose = append(s.Expose, Expose{Checkpoints: []string{"*"}})
	}
	s.Expose = append(s.Expose, Expose{someOf(t, 0, patterns...), someOf(t, 50, Surfaces...)})
	if chance(t, 50) {
		s.Entitle = append(s.Entitle, Entitle{[]string{"group:support"}, Match{Checkpoints: []string{"*"}}})
	}
	for range rapid.IntRange(1, 4).Draw(t, "entitle") {
		s.Entitle = append(s.Entitle, Entitle{someOf(t, 0, "account:*", "account:me", "group:support", "group:finance", "role:admin"), drawMatch(t, false)})
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "layers") {
		s.Layers = append(s.Layers, drawLayer(t, fmt.Sprint("l", i)))
	}
	return s
}

func drawRequest(t *rapid.T) (*Request, Scope) {
	var scope Scope
	if chance(t, 20) {
		scope = Scope{Checkpoints: someOf(t, 50, patterns...), Resources: someOf(t, 50, selectors...), ReadOnly: chance(t, 20)}
	}
	surface := oneOf(t, Surfaces...)
	req := &Request{
		Caller: Caller{Account: oneOf(t, people...), Agent: oneOf(t, "coder", "other"), Declared: oneOf(t, "Friend", "", "foe"),
			Device: oneOf(t, "", "laptop"), Surface: surface, Path: []string{surface}, Scope: must(CompileScope(scope))},
		Checkpoint: oneOf(t, sample.All()...), Labels: someOf(t, 50, "untrusted"),
	}
	// K is the Kelvin sign, which folds to k; the empty string stands for a subtree.
	values := []string{`"x"`, `"y"`, `"X"`, `["x","y"]`, `"\u212a"`, `"e\u0301"`, `""`}
	input := fmt.Sprintf(`{"a":%s,"b":%s%s}`, oneOf(t, values...), oneOf(t, values...), oneOf(t, `,"n":1`, `,"n":9`, ``))
	req.Input = must(req.Checkpoint.Prepare([]byte(input), catalog.Context{}))
	return req, scope
}

func compile(t interface{ Fatalf(string, ...any) }, s Spec) *Policy {
	p, problems := Compile(s, World{Catalog: sample, Accounts: people})
	if p == nil {
		t.Fatalf("%+v", problems)
	}
	return p
}
