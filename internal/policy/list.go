package policy

import (
	"slices"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

// Hidden reports whether the caller must be answered as if the checkpoint did
// not exist, and why. It needs no input, so it can run before any is looked at.
// A retired version is decided like any other, so that its stored results can be
// read; it is for the gate to refuse to call one.
func (p *Policy) Hidden(c *Caller, cp *catalog.Checkpoint) (reason string, hidden bool) {
	e := p.entries[cp]
	switch {
	case e == nil || !slices.Contains(e.via, c.Surface):
		return ReasonNotExposed, true
	case c.Account == nil || !e.couldAdmit(e.entitle, c):
		return ReasonNotEntitled, true
	case !c.Scope.offers(e):
		return ReasonOutOfScope, true
	}
	for i := 0; i < len(c.Through) && !hidden; i++ {
		reason, hidden = p.Hidden(&c.Through[i], cp)
	}
	return reason, hidden
}

// Lists reports whether some input could be allowed. Any condition is taken to
// be able to go either way.
func (p *Policy) Lists(c *Caller, cp *catalog.Checkpoint) bool {
	if _, hidden := p.Hidden(c, cp); hidden || !c.Scope.Serves(cp) {
		return false
	}
	if slices.ContainsFunc(c.Through, func(hop Caller) bool { return !p.Lists(&hop, cp) }) {
		return false
	}
	e := p.entries[cp]
	for _, fence := range p.fencesOf(c) {
		if !e.couldAdmit(e.only[fence.layer], c) {
			return false
		}
	}
	return !slices.ContainsFunc(e.outlines, func(o outline) bool { return e.deniesAll(o, c) })
}

// Exposed gives the surfaces on which a checkpoint is exposed.
func (p *Policy) Exposed(cp *catalog.Checkpoint) []string {
	if e := p.entries[cp]; e != nil {
		return slices.Clone(e.via)
	}
	return nil
}

// couldAdmit reports whether the rules could admit a resource of each of the checkpoint's templates.
func (e *entry) couldAdmit(buckets []*bucket, c *Caller) bool {
	for _, o := range e.outlines {
		if search(buckets, c, o.root, true, func(r *rule) bool {
			return !r.classifies(e.Checkpoint) || !o.reachedBy(r.selectors)
		}) {
			return false
		}
	}
	return true
}

// deniesAll reports whether one rule denies, unconditionally, all that a template can produce.
func (e *entry) deniesAll(o outline, c *Caller) bool {
	whole := resource.Resource{ID: o.root, Subtree: !o.fixed}
	return !search(e.rules, c, o.root, false, func(r *rule) bool {
		if !r.forbids(e) || r.when != nil || !r.classifies(e.Checkpoint) {
			return true
		}
		if r.selectors != nil && o.root == "" {
			return !slices.Contains(r.match.Resources, "**")
		}
		all, err := selects(r.selectors, whole, c.Account, false, false)
		return err != nil || !all
	})
}
