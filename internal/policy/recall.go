package policy

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

// The audit log holds a call's resources, but neither its input nor its
// delegation's labels. What is in this file lets policy be asked about such a call.

// Unknowns goes through every way in which what a recorded call lacks could have been. Decisions made in one
// way agree with each other, so a condition that two policies share goes the same way in both.
type Unknowns struct {
	Timed bool // some decision rested on the time of the call

	answers map[string]bool
	choices []bool // of this way, in the order in which they were asked for
}

func (u *Unknowns) choose(question string) bool {
	answer, asked := u.answers[question]
	if !asked {
		if len(u.answers) == len(u.choices) {
			u.choices = append(u.choices, false)
		}
		if answer = u.choices[len(u.answers)]; u.answers == nil {
			u.answers = map[string]bool{}
		}
		u.answers[question] = answer
	}
	return answer
}

// Next moves to the next way, and reports whether there is one.
func (u *Unknowns) Next() bool {
	clear(u.answers)
	for last, chosen := range slices.Backward(u.choices) {
		if !chosen {
			u.choices = append(u.choices[:last], true)
			return true
		}
	}
	return false
}

// Decide decides a request that has only resources for its input.
func (u *Unknowns) Decide(p *Policy, req Request) Decision {
	req.unknowns = u
	d := p.Decide(&req)
	if !d.UsesLabels {
		return d
	}
	if u.choose("label untrusted and private") {
		req.Labels = []string{catalog.Untrusted, catalog.Private}
	}
	if i := slices.IndexFunc(catalog.Classes[1:], func(class string) bool { return u.choose("label " + class) }); i >= 0 {
		req.Labels = append(req.Labels, catalog.Classes[1+i])
	}
	return p.Decide(&req)
}

// guess answers for a rule's condition, if that needs what is not known.
func (u *Unknowns) guess(r *rule, on resource.Resource) (holds, guessed bool) {
	if !r.when.Reads("input") && !r.when.Reads("labels") {
		u.Timed = u.Timed || r.when.Reads("time")
		return false, false
	}
	question := "when " + strings.TrimSpace(r.match.When)
	if r.when.Reads("resource") {
		question += " on " + on.ID
	}
	return u.choose(question), true
}

// Recorded gives a resource from its ID in the log. One that stops short of all the
// checkpoint's templates came from a call that left an argument out, and stands for a subtree.
func (p *Policy) Recorded(cp *catalog.Checkpoint, id string) resource.Resource {
	e := p.entries[cp]
	return resource.Resource{ID: id, Subtree: e != nil && !slices.ContainsFunc(e.outlines, func(o outline) bool {
		return o.begins(id) && strings.Count(id, "/")+1 >= len(o.segments)
	})}
}

func (o outline) begins(id string) bool {
	return o.root == "" || strings.HasPrefix(id+"/", o.root+"/")
}

// Discerns reports whether a rule for the caller could tell apart the resources
// that a keyed identifier may stand for. Its first segments, public, are in clear.
func (p *Policy) Discerns(c *Caller, cp *catalog.Checkpoint, keyed resource.Resource, public string) bool {
	e := p.entries[cp]
	if e == nil || c.Account == nil {
		return false
	}
	buckets := slices.Concat(e.entitle, e.rules)
	for _, fence := range p.fencesOf(c) {
		buckets = append(buckets, e.only[fence.layer]...)
	}
	return !search(buckets, c, public, true, func(r *rule) bool {
		all, _ := selects(r.selectors, keyed, c.Account, false, false) // only a wildcard matches a keyed segment
		some, _ := selects(r.selectors, resource.Resource{ID: public, Subtree: true}, c.Account, true, false)
		return !r.classifies(cp) || all && (r.when == nil || !r.when.Reads("resource")) || !all && !some && public != ""
	})
}

// Entitlements gives the condition of each entitle rule that admits a resource, sorted; "" stands for none.
func (p *Policy) Entitlements(a *Account, cp *catalog.Checkpoint, on resource.Resource) (conditions []string) {
	if e := p.entries[cp]; e != nil {
		search(e.entitle, &Caller{Account: a}, on.ID, false, func(r *rule) bool {
			if ok, _ := selects(r.selectors, on, a, false, false); ok && r.classifies(cp) {
				conditions = append(conditions, r.match.When)
			}
			return true
		})
	}
	return sorted(conditions)
}

// Placeholder gives the part of a checkpoint's template that fills a segment of a resource, such as "{id}", and how
// many segments it has filled before that one. Where templates differ, one that names a host counts first.
func (p *Policy) Placeholder(cp *catalog.Checkpoint, id string, segment int) (text string, depth int) {
	for _, o := range p.entries[cp].outlines {
		at := min(segment, len(o.segments)-1)
		if o.begins(id) && strings.Contains(o.segments[at], "{") && !strings.Contains(text, ":host}") {
			text, depth = o.segments[at], segment-at
		}
	}
	return text, depth
}
