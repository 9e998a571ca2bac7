package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy/condition"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

// A rule that can never hold is an error if it restricts, since its author
// believes in a protection that is not there, and a warning if it allows.

func knownNames(accounts []*Account) map[string]map[string]bool {
	known := map[string]map[string]bool{"account": {}, "group": {}, "role": {}, "via": {}, "attribute": {}}
	for _, surface := range Surfaces {
		known["via"][surface] = true
	}
	for _, a := range accounts {
		(&Caller{Account: a}).names(func(kind, name string) bool {
			known[kind][name] = true
			return true
		})
		for name := range a.Attributes {
			known["attribute"][name] = true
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
		case !checked || known[s.pattern] || c.OpenAccounts && s.kind != "via":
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
	selected := c.selection(r)
	if selected.templates == nil {
		if r.match.Checkpoints != nil && !strings.Contains(strings.Join(r.match.Checkpoints, ""), "*") {
			c.report(restricts, at, "none of the rule's checkpoints has the effect and risk that it names", "Compare them with postern.lock.")
		}
		return
	}

	for i, s := range r.selectors {
		if slices.ContainsFunc(selected.templates, func(t template) bool { return t.meets(s, restricts, t.writes) && !t.misspelt(s) }) {
			continue
		}
		remedy := "Correct the selector, or set resource: on the checkpoint and pin it again."
		if slices.ContainsFunc(selected.templates, func(t template) bool { return t.misspelt(s) }) {
			remedy = `Write the path in full, from the root and with "/".`
		}
		c.report(restricts, at.At("resources", i), fmt.Sprintf("no checkpoint of this rule has a resource that %q could match", r.match.Resources[i]),
			"Their resources look like "+selected.examples()+". "+remedy)
	}
	if r.when != nil {
		c.faults(selected.schemas.Check(r.when), at.At("when"))
	}
}

// spares warns of a rule that denies writes and lets the destructive ones among its checkpoints through.
func (c *compiler) spares(r *rule, at Key) {
	if r.deny == "" || !slices.Contains(r.match.Effect, string(catalog.Write)) || slices.Contains(r.match.Effect, string(catalog.Destructive)) {
		return
	}
	others := rule{match: Match{Checkpoints: r.match.Checkpoints, Effect: []string{string(catalog.Destructive)}, Risk: r.match.Risk}}
	if spared := c.selection(&others).entries; len(spared) > 0 {
		c.report(false, at.At("effect"), "write does not include destructive, so this does not deny "+spared[0].ID(),
			"Write effect: [write, destructive], or name the checkpoints that you mean.")
	}
}

func (c *compiler) attribute(name string, at Key) {
	if known := c.known["attribute"]; name != "id" && !known[name] && !c.OpenAccounts {
		c.fail(at, fmt.Sprintf("no account has the attribute %q", name),
			spelling.Suggest(name, append(slices.Sorted(maps.Keys(known)), "id", "groups", "roles"), "Add it under the account's attributes."))
	}
}

// selection is the checkpoints that a rule concerns. Rules that select alike
// share one, so that checking does not grow with rules times checkpoints.
type selection struct {
	entries   []*entry
	templates []template // distinct
	schemas   condition.Schemas
}

type template struct {
	outline
	writes bool
}

func (c *compiler) selection(r *rule) *selection {
	key := fmt.Sprintf("%q %q %q", r.match.Checkpoints, r.match.Effect, r.match.Risk)
	if s := c.selections[key]; s != nil {
		return s
	}
	s, seen := new(selection), map[string]bool{}
	for _, pattern := range r.patterns() {
		for _, e := range c.matching(pattern) {
			if e.Retired || !r.classifies(e.Checkpoint) {
				continue
			}
			s.entries = append(s.entries, e)
			s.schemas.Add(e.ID(), e.Shape)
			for _, o := range e.outlines {
				if name := string(e.Effect) + " " + o.text; !seen[name] {
					seen[name] = true
					s.templates = append(s.templates, template{o, e.Writes()})
				}
			}
		}
	}
	c.selections[key] = s
	return s
}

func (s *selection) examples() string {
	var texts []string
	for _, t := range s.templates[:min(len(s.templates), 4)] {
		texts = append(texts, strconv.Quote(t.text))
	}
	return spelling.Or(sorted(texts))
}
