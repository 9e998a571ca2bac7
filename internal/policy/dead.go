package policy

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/spelling"
)

// A rule that can never hold is an error if it restricts, since its author
// believes in a protection that is not there, and a warning if it allows.

func knownNames(accounts []*Account) map[string]map[string]int {
	known := map[string]map[string]int{"account": {}, "group": {}, "role": {}, "via": {}, "attribute": {}}
	for _, surface := range Surfaces {
		known["via"][surface]++
	}
	for _, a := range accounts {
		(&Caller{Account: a}).names(func(kind, name string) bool {
			known[kind][name]++
			return true
		})
		for name := range a.Attributes {
			known["attribute"][name]++
		}
	}
	return known
}

func (c *compiler) subjects(texts, kinds []string, at Key, restricts bool) {
	for i, text := range texts {
		s := parseSubject(text)
		known, checked := c.known[s.kind]
		switch {
		case !slices.Contains(kinds, s.kind) || s.pattern == "":
			c.fail(at.At(i), fmt.Sprintf("%q cannot be used here", text), "Write KIND:NAME, where KIND is "+spelling.Or(kinds)+".")
		case strings.TrimSpace(s.pattern) != s.pattern:
			c.fail(at.At(i), fmt.Sprintf("%q has a space around the name", text), "Remove it.")
		case !checked || known[s.pattern] > 0 || c.OpenAccounts && s.kind != "via":
		default:
			names := slices.Sorted(maps.Keys(known))
			if !slices.ContainsFunc(names, func(name string) bool { return resource.Glob(s.pattern, name) }) {
				c.report(restricts, at.At(i), fmt.Sprintf("%q matches nobody", text),
					spelling.Suggest(s.pattern, names, "Correct it, or add it under accounts."))
			}
		}
	}
}

// alive reports each part of a rule that can never hold.
func (c *compiler) alive(r *rule, at Key, restricts bool) {
	for i, s := range r.selectors {
		for _, name := range s.Attributes() {
			c.attribute(strings.TrimPrefix(name, "account."), at.At("resources", i))
		}
	}
	if r.when != nil {
		for _, name := range r.when.Attributes() {
			c.attribute(name, at.At("when"))
		}
	}
	if c.Catalog == nil {
		return
	}

	matched := false
	for i, pattern := range r.match.Checkpoints {
		if len(c.matching(pattern)) > 0 {
			matched = true
			continue
		}
		c.report(restricts, at.At("checkpoints", i), fmt.Sprintf("%q matches no pinned checkpoint", pattern),
			spelling.Suggest(pattern, c.ids, "Write SERVICE/NAME with no version, or run `postern pin` if it is new."))
	}
	// A rule for a whole effect or risk is not dead while nothing has it: it waits for the next pin.
	if !matched && (r.match.Checkpoints != nil || len(c.entries) == 0) {
		return
	}
	if !some(c.selected(r), func(*entry) bool { return true }) {
		if r.match.Checkpoints != nil && !strings.Contains(strings.Join(r.match.Checkpoints, ""), "*") {
			c.report(restricts, at, "none of the rule's checkpoints has the effect and risk that it names", "Compare them with postern.lock.")
		}
		return
	}

	for i, s := range r.selectors {
		if !some(c.selected(r), func(e *entry) bool {
			return slices.ContainsFunc(e.outlines, func(o outline) bool { return o.meets(s, restricts, e.Writes()) })
		}) {
			c.report(restricts, at.At("resources", i), fmt.Sprintf("no checkpoint of this rule has a resource that %q could match", r.match.Resources[i]),
				"Their resources look like "+c.templates(r)+". Correct the selector, or set resource: on the checkpoint and pin it again.")
		}
	}
	if r.when != nil {
		c.faults(r.when.Check(func(yield func(string, schema.Shape) bool) {
			for e := range c.selected(r) {
				shape, _ := e.Shape() // a schema that cannot be used says nothing here, and refuses every call
				if !yield(e.ID(), shape) {
					return
				}
			}
		}), at.At("when"))
	}
}

func (c *compiler) attribute(name string, at Key) {
	if known := c.known["attribute"]; name != "id" && known[name] == 0 && !c.OpenAccounts {
		c.fail(at, fmt.Sprintf("no account has the attribute %q", name),
			spelling.Suggest(name, append(slices.Sorted(maps.Keys(known)), "id", "groups", "roles"), "Add it under the account's attributes."))
	}
}

// selected gives the checkpoints that a rule concerns, some perhaps twice.
func (c *compiler) selected(r *rule) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, pattern := range r.patterns() {
			for _, e := range c.matching(pattern) {
				if !e.Retired && r.classifies(e.Checkpoint) && !yield(e) {
					return
				}
			}
		}
	}
}

// templates quotes a few of the resource templates of a rule's checkpoints.
func (c *compiler) templates(r *rule) string {
	var examples []string
	for e := range c.selected(r) {
		if example := fmt.Sprintf("%q", strings.Join(e.outlines[0].segments, "/")); !slices.Contains(examples, example) {
			if examples = append(examples, example); len(examples) == 3 {
				break
			}
		}
	}
	return spelling.Or(examples)
}

func some[T any](values iter.Seq[T], holds func(T) bool) bool {
	for v := range values {
		if holds(v) {
			return true
		}
	}
	return false
}
