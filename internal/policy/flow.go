package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// RuleDataFlow is the baseline: after untrusted content and private data, sending out needs a person.
const RuleDataFlow = "baseline/data-flow"

var dataFlow = Requirement{Confirm: true, Rules: []string{RuleDataFlow}}

// The reasons why data may not cross.
const (
	ReasonInputClass  = "input_class"  // the service may not receive what the input can carry
	ReasonResultClass = "result_class" // the caller may not be given the result
)

// Flow is the data that a call moves.
type Flow struct {
	// Input is the class of the aliases in it. Where it is sent out or meets a
	// ceiling, that of all the delegation was given counts too: a model can copy anything.
	Input catalog.Class `json:"input_class,omitempty"`
	// Result is the class of what is given, after fields are withheld.
	Result catalog.Class `json:"result_class,omitempty"`
	Gives  []string      `json:"gives,omitempty"` // the labels that the result leaves
	Sends  bool          `json:"sends,omitzero"`  // to a destination that the operator does not trust
	Omits  []string      `json:"omits,omitempty"` // the fields above the caller's ceiling
}

// marked reports whether a mark holds for a resource. In doubt it does.
func (t *evaluation) marked(m mark, r resource.Resource) bool {
	if m.on == nil {
		return false
	}
	if on, err := selects(m.on, r, t.Account, true, t.Checkpoint.Writes()); !on || m.except == nil {
		return on || err != nil
	}
	excepted, _ := selects(m.except, r, t.Account, false, false)
	return !excepted
}

// judgeFlow adds to d what the call moves, and refuses or holds it for that.
// A stored result is judged as both the version that gave it and today's.
func (t *evaluation) judgeFlow(d *Decision, e, ran *entry) {
	t.judgeResult(d, e)
	if ran != nil && ran != e {
		t.judgeResult(d, ran)
	}
	if d.Flow.Result.Above(catalog.Public) {
		d.Flow.Gives = append(d.Flow.Gives, string(d.Flow.Result))
	}
	t.judgeInput(d, e)
}

func (d *Decision) stop(reason, rule, format string, args ...any) {
	if d.Allowed {
		*d = Decision{Reason: reason, Rule: rule, Message: fmt.Sprintf(format, args...), Flow: d.Flow}
	}
}

func (t *evaluation) judgeResult(d *Decision, e *entry) {
	f := &d.Flow
	f.Result = f.Result.Max(e.Class)
	for _, field := range e.data.fields {
		if t.ceiling != nil && field.class.Above(t.ceiling.ceiling) {
			d.Tighter, f.Omits = append(d.Tighter, field.omitted), sorted(append(f.Omits, field.name))
		} else if !slices.ContainsFunc(d.Tighter, func(by *disclosure.Tightening) bool { return by.Hides(field.name) }) {
			f.Result = f.Result.Max(field.class)
		}
	}
	give := func(label string, m mark) {
		if !slices.Contains(f.Gives, label) && slices.ContainsFunc(t.Input.Resources, func(r resource.Resource) bool { return t.marked(m, r) }) {
			f.Gives = append(f.Gives, label)
		}
	}
	give(catalog.Untrusted, e.data.untrusted)
	give(catalog.Private, e.data.private)
	if t.ceiling != nil && t.ceiling.forbids(e) {
		d.stop(ReasonResultClass, t.ceiling.name, "The result of %s is %s, and this agent may be given nothing above %s here.", e.ID(), e.Class, t.ceiling.ceiling)
	}
}

func (t *evaluation) judgeInput(d *Decision, e *entry) {
	f, receives := &d.Flow, e.data.Receives
	f.Input = catalog.Public
	for argument, class := range e.data.aliased {
		if class.Above(f.Input) {
			payload.Replace(t.Input.Bytes, strings.Split(argument, "."), func(value []byte) []byte {
				if string(value) != "null" {
					f.Input = class
				}
				return value
			})
		}
	}
	if t.Ran != nil { // nothing is sent
		return
	}
	capped := receives != "" && receives != catalog.Secret
	if capped && f.Input.Above(receives) {
		d.stop(ReasonInputClass, "services/"+e.Service, "An alias in the input stands for %s data, and %s may receive nothing above %s.", f.Input, e.Service, receives)
	}
	f.Sends = slices.ContainsFunc(t.Input.Resources, func(r resource.Resource) bool {
		return t.marked(e.data.sends, r) && (r.Subtree || !slices.Contains(e.data.Trusted, r.ID))
	})
	if !capped && !f.Sends {
		return
	}
	t.usesLabels = true
	for _, label := range t.Labels {
		f.Input = f.Input.Max(catalog.Class(label))
	}
	if capped && f.Input.Above(receives) {
		d.stop(ReasonInputClass, "services/"+e.Service, "This agent has been given %s data, which any input could carry, and %s may receive nothing above %s. "+
			"Your user can start a new conversation, and say so under Labels in Postern's console.", f.Input, e.Service, receives)
	}
	if d.Allowed && t.couldLeak(*f) {
		d.Require = d.Require.Combine(dataFlow)
	}
}

func (t *evaluation) couldLeak(f Flow) bool {
	return f.Sends && slices.Contains(t.Labels, catalog.Untrusted) && slices.Contains(t.Labels, catalog.Private)
}

// flow explains what a call moves, unless that is nothing of note.
func (x *explainer) flow(d Decision, e *entry) {
	f := d.Flow
	if d.Reason == ReasonInputClass || d.Reason == ReasonResultClass {
		x.say("flow", Refuses, nil, d.Message)
	}
	if f.Input.Above(catalog.Public) || f.Result.Above(catalog.Public) || e.data.Receives != "" {
		x.say("flow", Passes, nil, fmt.Sprintf("the input is %s and the result %s; %s may receive up to %s", f.Input, f.Result, e.Service, cmp.Or(e.data.Receives, catalog.Secret)))
	}
	if f.Omits != nil {
		x.say("flow", Limits, nil, "omits "+strings.Join(f.Omits, ", ")+", as above the ceiling")
	}
	if f.Gives != nil {
		x.say("flow", Passes, nil, "labels the delegation "+strings.Join(f.Gives, ", "))
	}
	switch {
	case x.couldLeak(f):
		x.say("baseline", Requires, &rule{name: RuleDataFlow}, "sends out after untrusted content and private data: "+dataFlow.String())
	case f.Sends:
		x.say("flow", Passes, nil, "sends out, and needs a person once the delegation is labelled untrusted and private")
	case e.data.sends.on != nil:
		x.say("flow", Passes, nil, "its destination is trusted, or is not marked as outside")
	}
}
