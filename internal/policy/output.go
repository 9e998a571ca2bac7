package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
)

// tightening compiles a rule's output.
func (c *compiler) tightening(r *rule, fields disclosure.Fields, at Key) {
	var err error
	r.fields = fields
	if r.output, err = disclosure.CompileTightening(fields); err != nil {
		c.fail(at, err.Error(), "")
		return
	}
	for _, pattern := range r.patterns() {
		for _, e := range c.matching(pattern) {
			e.tightened = e.tightened || r.classifies(e.Checkpoint)
		}
	}
	for _, name := range r.output.Names() {
		c.policy.withheld[name] = true
		if entries := c.selection(r).entries; entries != nil && !slices.ContainsFunc(entries, func(e *entry) bool { return e.MayReturn(name) }) {
			c.fail(at.At(name), fmt.Sprintf("no checkpoint of this rule returns a field named %q", name),
				"Compare it with their output settings, and the output schemas in postern.lock.")
		}
	}
}

// Withholds reports whether some rule tightens a field of this name, in lower case.
func (p *Policy) Withholds(field string) bool { return p.withheld[field] }

// Tightens reports whether a rule could tighten anyone's results of a checkpoint.
func (p *Policy) Tightens(cp *catalog.Checkpoint) bool {
	return p.entries[cp] != nil && p.entries[cp].tightened
}

// MayTighten reports whether a rule could tighten the caller's results of a checkpoint, for some input.
func (p *Policy) MayTighten(c *Caller, cp *catalog.Checkpoint) bool {
	if c.Through != nil { // the rules of any of them may
		return p.Tightens(cp)
	}
	return p.Tightens(cp) && !search(p.entries[cp].rules, c, "", true, func(r *rule) bool { return !r.mayTighten(p.entries[cp]) })
}

func tightens(t *disclosure.Tightening) string {
	return "tightens " + strings.Join(t.Names(), ", ") + " in the result"
}
