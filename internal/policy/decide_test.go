package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

func call(c *catalog.Checkpoint, input string) *Request {
	return &Request{
		Caller:     Caller{Account: people[0], Agent: "coder", Surface: "mcp"},
		Checkpoint: c, Input: must(c.Prepare([]byte(input), catalog.Context{})),
	}
}

func allowing(m Match, layers ...Layer) Spec {
	return Spec{Expose: []Expose{{Checkpoints: []string{"*"}}}, Entitle: []Entitle{{[]string{"account:me"}, m}}, Layers: layers}
}

var everything = Match{Checkpoints: []string{"*"}}

func TestWhatIsListedAndHidden(t *testing.T) {
	deny := func(m Match) Spec {
		return allowing(everything, Layer{Name: "l", Rules: []Rule{{ID: "r", Match: m, Deny: "No."}}})
	}
	only := func(m ...Match) Spec { return allowing(everything, Layer{Name: "l", Only: &m}) }
	for name, c := range map[string]struct {
		spec           Spec
		listed, hidden bool
		reason         string
	}{
		"allowed":                     {allowing(everything), true, false, ""},
		"nothing exposed":             {Spec{Entitle: allowing(everything).Entitle}, false, true, ReasonNotExposed},
		"entitled to other tools":     {allowing(Match{Effect: []string{"write"}}), false, true, ReasonNotEntitled},
		"entitled to other templates": {allowing(Match{Resources: []string{"u/**"}}), false, true, ReasonNotEntitled},
		"entitled to other resources": {allowing(Match{Resources: []string{"t/z/**"}}), true, false, ReasonNotEntitled},
		"entitled on a condition":     {allowing(Match{When: "input.n == 2"}), true, false, ReasonNotEntitled},
		"denied":                      {deny(Match{}), false, false, ReasonRule},
		"denied on all resources":     {deny(Match{Resources: []string{"t/**"}}), false, false, ReasonRule},
		"denied on some resources":    {deny(Match{Resources: []string{"T/X/**"}}), true, false, ReasonRule},
		"denied on a condition":       {deny(Match{When: "input.n == 1"}), true, false, ReasonRule},
		"a condition that fails":      {deny(Match{When: "input.m == 1"}), true, false, ReasonError},
		"only nothing":                {only(), false, false, ReasonOnly},
		"only other tools":            {only(Match{Checkpoints: []string{"mail/*"}}), false, false, ReasonOnly},
		"only on a condition":         {only(Match{When: "input.n == 2"}), true, false, ReasonOnly},
	} {
		p, req := compile(t, c.spec), call(sample.ByID("shop/get"), `{"a":"x","b":"y","n":1}`)
		d := p.Decide(req)
		if listed := p.Lists(&req.Caller, req.Checkpoint); listed != c.listed || d.Hidden != c.hidden || d.Reason != c.reason || d.Allowed != (c.reason == "") {
			t.Errorf("%s: listed %v, %+v", name, listed, d)
		}
		if d.Reason == ReasonRule && (d.Message != "No." || d.Rule != "l/r") {
			t.Errorf("%s: the rule is not named: %+v", name, d)
		}
	}
}

func TestBaselines(t *testing.T) {
	p := compile(t, allowing(everything, Layer{Name: "l", Rules: []Rule{{Require: &Require{Mode: []string{ModeAutomatic}}}}}))
	for id, want := range map[string]string{
		"shop/put":  "nothing",
		"shop/drop": "confirmation by the account's person",
		"mail/send": "confirmation by the account's person; single-use",
	} {
		if d := p.Decide(call(sample.ByID(id), `{"a":"x","b":"y"}`)); !d.Allowed || d.Require.String() != want {
			t.Errorf("%s: %+v", id, d)
		}
	}
	for _, c := range []struct {
		id, file string
		allowed  bool
	}{{"shop/get", "/etc/Postern/key", false}, {"shop/get", "/etc", true}, {"shop/put", "/etc", false}, {"shop/put", "/etc/postern2", true}} {
		req := call(sample.ByID(c.id), `{"a":"x","b":"y"}`)
		req.Protected, req.Input.Resources = []string{"/etc/postern"}, append(req.Input.Resources, resource.Resource{ID: "t" + c.file, File: c.file})
		if d := p.Decide(req); d.Allowed != c.allowed || !c.allowed && d.Rule != RuleOwnFiles {
			t.Errorf("%v: %+v", c, d)
		}
	}
}

func TestExceeds(t *testing.T) {
	approval := func(stages ...Stage) Requirement { return Requirement{Approvals: []Approval{{stages}}} }
	one, two, either := Stage{[]string{"group:a"}, 1}, Stage{[]string{"group:a"}, 2}, Stage{[]string{"group:a", "group:b"}, 1}
	other := Stage{[]string{"group:b"}, 1}
	for _, pair := range [][2]Requirement{
		{{Confirm: true}, {}},
		{{SingleUse: true}, {}},
		{{SessionBound: true}, {}},
		{{Lifetime: time.Hour}, {}},
		{{Lifetime: time.Minute}, {Lifetime: time.Hour}},
		{{Wait: time.Minute}, {Wait: time.Hour}},
		{{Requester: Authentication{Strength: Passkey}}, {Requester: Authentication{Strength: MFA}}},
		{{Approver: Authentication{MaxAge: time.Minute}}, {Approver: Authentication{MaxAge: time.Hour}}},
		{{Approver: Authentication{ACR: []string{"gold"}}}, {}},
		{approval(two), approval(one)},
		{approval(one), approval(either)},
		{approval(other, one), approval(one)},
	} {
		if more, less := pair[0], pair[1]; !more.Exceeds(less) || less.Exceeds(more) || more.Exceeds(more) {
			t.Errorf("%q should ask for more than %q", more, less)
		}
	}
	if !approval(other, one).Exceeds(approval(one, other)) {
		t.Error("the order of stages does not count")
	}
}

func TestLimitKeys(t *testing.T) {
	p := compile(t, allowing(everything, Layer{Name: "l", Rules: []Rule{
		{ID: "each", Limit: &Rate{5, time.Minute, []string{"checkpoint", "account"}}},
		{ID: "plain", Limit: &Rate{600, time.Minute, nil}},
	}}))
	got := fmt.Sprint(p.Decide(call(sample.ByID("shop/put"), `{"a":"x"}`)).Limits)
	if want := `[{l/each l/each account="me" checkpoint="shop/put" 5 1m0s} {l/plain l/plain agent="coder" 600 1m0s}]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestNoConditionRewardsADeclaredName(t *testing.T) {
	const friend = `originator.declared == "friend"`
	for name, spec := range map[string]Spec{
		"entitle":      allowing(Match{When: friend}),
		"only":         allowing(everything, Layer{Name: "l", Only: &[]Match{{When: friend}}}),
		"negated deny": allowing(everything, Layer{Name: "l", Rules: []Rule{{Match: Match{When: "!(" + friend + ")"}, Deny: "No."}}}),
		"indirect":     allowing(Match{When: `[originator].exists(o, o["decl" + "ared"] == "friend")`}),
		"stricter":     allowing(everything, Layer{Name: "l", Rules: []Rule{{Match: Match{When: friend}, Deny: "No."}}}),
	} {
		req := call(sample.ByID("shop/put"), `{"a":"x"}`)
		req.Declared = "friend"
		if d := compile(t, spec).Decide(req); d.Allowed || d.Reason == ReasonError {
			t.Errorf("%s: %+v", name, d)
		}
	}
}
