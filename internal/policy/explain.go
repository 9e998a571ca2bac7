package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Explanation is a decision with the verdict of each part of the policy. It is
// for operators: unlike a Decision's message, it tells of rules and hidden tools.
type Explanation struct {
	Decision Decision `json:"decision"`
	Listed   bool     `json:"listed"`
	Steps    []Step   `json:"steps"`
}

// Verdict is what one part of the policy says of a call.
type Verdict string

// The verdicts. A layer on trial says "would refuse", "would require" and "would limit".
const (
	Passes   Verdict = "passes"
	Refuses  Verdict = "refuses"
	Requires Verdict = "requires"
	Limits   Verdict = "limits"
	Skipped  Verdict = "skipped" // the layer is not for this caller
)

// Step is the verdict of one layer, or of one of its rules.
type Step struct {
	Layer   string  `json:"layer"` // also expose, entitle, scope and baseline
	Verdict Verdict `json:"verdict"`
	Rule    string  `json:"rule,omitempty"`
	File    string  `json:"file,omitempty"`
	Line    int     `json:"line,omitzero"`
	Detail  string  `json:"detail"`
}

type explainer struct {
	evaluation
	steps []Step
}

// Explain decides a call, and then goes through the rules as they are written,
// without stopping at a refusal. With no Input it tells only what does not depend on one.
func (p *Policy) Explain(req *Request) Explanation {
	x := explainer{evaluation: evaluation{Request: req}}
	result := Explanation{Decision: p.Decide(req), Listed: p.Lists(&req.Caller, req.Checkpoint)}
	e := p.entries[req.Checkpoint]
	if e != nil && !req.Scope.Serves(e.Checkpoint) {
		result.Decision = Decision{Hidden: true, Reason: "retired"}
	}
	if e == nil || !req.Scope.Serves(e.Checkpoint) || req.Account == nil {
		x.say("expose", Refuses, nil, "the account, or this version of the checkpoint, is not being served")
		result.Steps = x.steps
		return result
	}

	exposing := x.applicable(p.expose)
	for _, r := range exposing {
		x.say("expose", Passes, r, "exposed over "+req.Surface)
	}
	if exposing == nil {
		x.say("expose", Refuses, nil, "no rule exposes it over "+req.Surface)
	}
	if req.Input != nil && len(req.Input.Resources) > 0 {
		x.admission("entitle", x.applicable(p.entitle), nil)
		x.scope(e)
		x.baseline()
		for _, l := range p.layers {
			x.layer(l)
		}
		for i := 0; p.trials != nil && i < len(p.trials.layers); i++ {
			x.trialLayer(p.trials.layers[i])
		}
		x.flow(result.Decision, e)
	} else if !e.couldAdmit(e.entitle, &req.Caller) {
		x.say("entitle", Refuses, nil, "no rule entitles the account to it")
	}
	result.Steps = x.steps
	return result
}

func (x *explainer) say(layer string, v Verdict, r *rule, detail string) {
	step := Step{Layer: layer, Verdict: v, Detail: detail}
	if r != nil {
		step.Rule, step.Line = r.name, r.line
	}
	if step.Line > 0 {
		step.File = "postern.yaml"
	}
	x.steps = append(x.steps, step)
}

func (x *explainer) applicable(rules []*rule) (found []*rule) {
	for _, r := range rules {
		if anyMatches(r.patterns(), x.Checkpoint.ID()) && r.classifies(x.Checkpoint) && (r.subjects == nil || anySubject(r.subjects, &x.Caller)) {
			found = append(found, r)
		}
	}
	return found
}

// admission explains the entitle rules, or a layer's only list. Resources go by
// their number, since one may hold a value that is withheld.
func (x *explainer) admission(layer string, rules []*rule, fence *rule) {
	admitted := make([]bool, len(x.Input.Resources))
	nearest := fence
	for _, r := range rules {
		marks := make([]bool, len(admitted))
		if err := x.cover(r, false, marks); err != nil {
			x.say(layer, Refuses, r, "cannot be evaluated: "+err.Error())
			return
		}
		for i, ok := range marks {
			admitted[i] = admitted[i] || ok
		}
		if slices.Contains(marks, true) {
			x.say(layer, Passes, r, "admits "+numbered(marks, true))
		} else if nearest == nil {
			nearest = r
		}
	}
	switch {
	case !slices.Contains(admitted, false):
	case fence != nil:
		x.say(layer, Refuses, fence, "nothing in its only list admits "+numbered(admitted, false))
	case nearest != nil:
		x.say(layer, Refuses, nearest, "no rule admits "+numbered(admitted, false)+"; this one needs "+nearest.needs())
	default:
		x.say(layer, Refuses, nil, "no rule for this account admits "+numbered(admitted, false))
	}
}

func (r *rule) needs() string {
	var parts []string
	if r.selectors != nil {
		parts = append(parts, "a resource in "+strings.Join(r.match.Resources, ", "))
	}
	if r.when != nil {
		parts = append(parts, strings.TrimSpace(r.match.When))
	}
	return strings.Join(parts, " and ")
}

func numbered(marks []bool, want bool) string {
	if !slices.Contains(marks, !want) {
		return "the call"
	}
	var numbers []string
	for i, mark := range marks {
		if mark == want {
			numbers = append(numbers, fmt.Sprint(i+1))
		}
	}
	return "resource " + strings.Join(numbers, ", ")
}

func (x *explainer) scope(e *entry) {
	switch ok, err := x.Scope.admits(x.Request); {
	case err != nil:
		x.say("scope", Refuses, nil, "cannot be evaluated: "+err.Error())
	case !ok || !x.Scope.offers(e):
		x.say("scope", Refuses, nil, "outside the delegation's scope")
	default:
		x.say("scope", Passes, nil, "within the delegation's scope")
	}
}

func (x *explainer) baseline() {
	asked := baseline(x.Checkpoint)
	switch {
	case x.protected():
		x.say("baseline", Refuses, &rule{name: RuleOwnFiles}, "touches Postern's own configuration or state")
	case asked.Automatic():
		x.say("baseline", Passes, nil, string(x.Checkpoint.Risk)+" risk")
	default:
		x.say("baseline", Requires, &rule{name: asked.Rules[0]}, asked.String())
	}
}

func (x *explainer) layer(l *layer) {
	if l.subjects != nil && !anySubject(l.subjects, &x.Caller) {
		x.say(l.name, Skipped, &rule{line: l.line}, "only for "+strings.Join(l.subjects, ", "))
		return
	}
	before := len(x.steps)
	if l.fence != nil {
		x.admission(l.name, x.applicable(l.only), l.fence)
	}
	for _, r := range x.applicable(l.rules) {
		holds, err := x.restricts(r)
		switch {
		case err != nil:
			x.say(l.name, Refuses, r, "cannot be evaluated: "+err.Error())
		case !holds:
		case r.deny != "":
			x.say(l.name, Refuses, r, r.deny)
		case r.require != nil:
			x.say(l.name, Requires, r, r.require.String())
		}
		if holds && r.output != nil {
			x.say(l.name, Limits, r, tightens(r.output))
		}
		if holds && r.ceiling != "" {
			x.say(l.name, Limits, r, "gives nothing above "+string(r.ceiling))
		}
		if holds && r.limit != nil {
			x.say(l.name, Limits, r, r.limit.String())
		}
	}
	if len(x.steps) == before {
		x.say(l.name, Passes, &rule{line: l.line}, "none of its rules holds")
	}
}

// String gives the explanation as text that is safe for a terminal.
func (e Explanation) String() string {
	var rows [][4]string
	var widths [3]int
	for _, s := range e.Steps {
		row := [4]string{s.Layer, string(s.Verdict), "", s.Detail}
		if strings.HasPrefix(s.Rule, s.Layer+"/") {
			row[0] = s.Rule
		}
		if s.Line > 0 {
			row[2] = fmt.Sprintf("%s:%d", s.File, s.Line)
		}
		for i := range widths {
			widths[i] = max(widths[i], len(row[i]))
		}
		rows = append(rows, row)
	}
	var b strings.Builder
	for _, r := range rows {
		b.WriteString(payload.Visible(fmt.Sprintf("  %-*s  %-*s  %-*s  %s", widths[0], r[0], widths[1], r[1], widths[2], r[2], r[3])) + "\n")
	}
	b.WriteString("\n" + payload.Visible(e.Decision.String()) + "\n")
	if trial := e.Decision.Trial; trial != nil && trial.Verdict != "" {
		b.WriteString(payload.Visible("A layer on trial "+trial.String()+".") + "\n")
	}
	return b.String()
}
