package change

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
)

// maxWays bounds how many ways of a call's unknown conditions are tried.
const maxWays = 1024

type pairKey struct{ account, agent, declared, device, path, ref string }

// A pair is one caller and checkpoint, as each of two revisions has them.
type pair struct {
	sides    [2]Side
	requests [2]policy.Request
	hidden   [2]bool
	affected bool   // something that bears on its calls differs
	blind    string // why its recorded resources cannot be decided on
	verdicts map[callKey]verdict
}

type callKey struct {
	resources, outcome string
	side               int // that made the record, or -1
}

func newPair(sides [2]Side, changes []policy.Change, e *audit.Entry) *pair {
	p := &pair{sides: sides, verdicts: map[callKey]verdict{}}
	var surface, task string
	for _, hop := range e.Path {
		if name, ok := strings.CutPrefix(hop, "task:"); ok && surface == "" {
			task = name
		} else if slices.Contains(policy.Surfaces, hop) {
			surface = cmp.Or(surface, hop)
		}
	}
	scope, _ := policy.CompileScope(policy.Scope{Task: task}) // fails only for patterns
	recorded := cmp.Or(sides[0].Catalog.ByRef(e.Checkpoint), sides[1].Catalog.ByRef(e.Checkpoint))
	var bearing [2][]any
	for i, side := range sides {
		req := &p.requests[i]
		req.Caller = policy.Caller{Account: side.Account(e.Account), Agent: e.Agent, Declared: e.Declared, Device: e.Device, Surface: surface, Path: e.Path, Scope: scope}
		req.Checkpoint = serving(side.Revision, e.Checkpoint, task)
		if _, p.hidden[i] = side.Policy.Hidden(&req.Caller, req.Checkpoint); p.hidden[i] {
			continue
		}
		bearing[i] = []any{req.Account, req.Checkpoint.Settings, side.Services[req.Checkpoint.Service].Boundary}
		if recorded == nil || !slices.Equal(recorded.Resource, req.Checkpoint.Resource) {
			p.blind = "its resource template has changed"
		}
	}
	caller := &p.requests[1].Caller
	if e.Parent != "" {
		caller, p.blind = nil, "it came through a service"
	}
	p.affected = !reflect.DeepEqual(bearing[0], bearing[1]) ||
		!p.hidden[1] && slices.ContainsFunc(changes, func(c policy.Change) bool { return c.Concerns(caller, idOf(e.Checkpoint)) })
	return p
}

// serving gives the version that stands for ref in a revision: agents follow a new pin, unless a task holds them to one.
func serving(r *config.Revision, ref, task string) *catalog.Checkpoint {
	if c := r.Catalog.ByRef(ref); c != nil && (task == "" && !c.Retired || slices.Contains(c.Tasks, task)) {
		return c
	}
	id := idOf(ref)
	if task == "" {
		return r.Catalog.ByID(id)
	}
	for _, c := range r.Catalog.Versions() {
		if c.ID() == id && slices.Contains(c.Tasks, task) {
			return c
		}
	}
	return nil
}

func (p *pair) judge(e *audit.Entry) verdict {
	if !p.affected {
		return verdict{}
	}
	key := callKey{strings.Join(e.Resources, "\n"), recordedOutcome(e), slices.IndexFunc(p.sides[:], func(s Side) bool { return s.Number == e.Revision })}
	v, known := p.verdicts[key]
	if !known {
		var timed bool
		if v, timed = p.decide(e, key); !timed {
			p.verdicts[key] = v
		}
	}
	return v
}

func recordedOutcome(e *audit.Entry) string {
	switch e.Mode {
	case "":
		return policy.Hidden
	case policy.ModeDeny:
		return policy.Denied
	case policy.ModeAutomatic:
		return policy.Allowed
	}
	return policy.NeedsApproval
}

// decide compares the two decisions in every way that the call could have been. Where
// one of the two revisions made the record, only the ways that agree with it count.
func (p *pair) decide(e *audit.Entry, key callKey) (_ verdict, timed bool) {
	why := p.prepare(e)
	switch {
	case why != "" && p.hidden[0]:
		return verdict{Before: policy.Hidden, After: "not hidden"}, false
	case why != "" && p.hidden[1]:
		return verdict{Before: "not hidden", After: policy.Hidden}, false
	case why != "":
		return verdict{Why: why}, false
	}
	var unknowns policy.Unknowns
	var all, agreeing []verdict
	for more := true; more; more = unknowns.Next() {
		if len(all) == maxWays {
			return verdict{Why: "too many conditions read its input"}, unknowns.Timed
		}
		d := [2]policy.Decision{unknowns.Decide(p.sides[0].Policy, p.requests[0]), unknowns.Decide(p.sides[1].Policy, p.requests[1])}
		var v verdict
		if before, after := describe(&d[0]), describe(&d[1]); before != after {
			v = verdict{Before: before, After: after}
		}
		if all = append(all, v); key.side >= 0 && d[key.side].Outcome() == key.outcome {
			agreeing = append(agreeing, v)
		}
	}
	if agreeing != nil {
		all = agreeing
	}
	return merge(all), unknowns.Timed
}

// prepare gives both requests the record's resources, or says why they are of no use.
func (p *pair) prepare(e *audit.Entry) (why string) {
	switch {
	case len(e.Resources) == 0:
		return "it was hidden, so its resources were not recorded"
	case p.blind != "":
		return p.blind
	case e.Detail["resources_omitted"] != "":
		return "not all its resources were recorded"
	}
	for i, side := range p.sides {
		req := &p.requests[i]
		req.Input, req.Now = &catalog.Input{Bytes: []byte("{}")}, e.Time
		for _, id := range e.Resources {
			r := side.Policy.Recorded(req.Checkpoint, id)
			if public, keyed := audit.PublicPart(id); keyed && side.Policy.Discerns(&req.Caller, req.Checkpoint, r, public) {
				return "its resource is recorded as a keyed identifier"
			}
			req.Input.Resources = append(req.Input.Resources, r)
		}
	}
	return ""
}

func describe(d *policy.Decision) string {
	if outcome := d.Outcome(); outcome != policy.NeedsApproval {
		return outcome
	}
	return "needs " + d.Require.String()
}

// merge gives what can be said of a call whichever of the verdicts is the true one.
func merge(verdicts []verdict) (v verdict) {
	var before, after []string
	for _, one := range verdicts {
		before, after = append(before, one.Before), append(after, one.After)
	}
	either := func(words []string) string {
		slices.Sort(words)
		return strings.Join(slices.DeleteFunc(slices.Compact(words), func(w string) bool { return w == "" }), ", or ")
	}
	if v.Before, v.After = either(before), either(after); v.Before != "" && slices.Contains(verdicts, verdict{}) {
		v.Why = "it depends on its input or labels"
	}
	return v
}
