package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy/condition"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

// Key is the way to a value in postern.yaml: mapping keys and list indexes.
type Key []any

// At gives the key of a value inside k's.
func (k Key) At(steps ...any) Key { return slices.Concat(k, steps) }

// Problem is a fault in a Spec.
type Problem struct {
	Key     Key
	Message string
	Remedy  string
	Warning bool // the policy works, and is no wider than it reads
}

// World is what a Spec is checked against.
type World struct {
	// Catalog may be nil; only the form of the rules is then checked.
	Catalog *catalog.Catalog
	// Serves, if set, leaves out the pins of services that are no longer configured.
	Serves     func(service string) bool
	Accounts   []*Account
	Boundaries map[string]Boundary // by service
	// OpenAccounts means that accounts can also come from elsewhere, so an unknown name is no fault.
	OpenAccounts bool
	Line         func(Key) int // optional, for Explain
}

type compiler struct {
	World
	policy   *Policy
	problems []Problem
	trials   *compiler // of the layers on trial

	entries    []*entry // sorted by id
	ids        []string
	matched    map[string][]*entry
	buckets    map[bucketKey]*bucket
	conditions map[string]*condition.Condition
	selections map[string]*selection
	known      map[string]map[string]bool // the names of each kind that accounts go by
}

type bucketKey struct {
	section section
	only    *layer
	pattern string
}

type section int

const (
	exposing section = iota
	entitling
	fencing
	restricting
)

// Compile checks a Spec and indexes its rules. The policy is nil unless every problem is a warning.
func Compile(spec Spec, w World) (*Policy, []Problem) {
	c := newCompiler(w)
	c.compileData()
	for i, e := range spec.Expose {
		c.expose(e, Key{"expose", i}, "expose/"+strconv.Itoa(i+1))
	}
	for i, e := range spec.Entitle {
		c.entitle(e, Key{"entitle", i}, "entitle/"+strconv.Itoa(i+1))
	}
	c.breakGlass(spec.BreakGlass)
	taken := map[string]bool{breakGlassKind: true, "baseline": true, "expose": true, "entitle": true, "scope": true, "services": true}
	for i, l := range spec.Layers {
		c.name(l.Name, Key{"layers", i, "name"}, taken)
		if l.Trial {
			c.trialLayer(l, Key{"layers", i})
		} else {
			c.layer(l, Key{"layers", i})
		}
	}
	c.finishData()
	if slices.ContainsFunc(c.problems, func(p Problem) bool { return !p.Warning }) {
		return nil, c.problems
	}
	c.policy.putInOrder()
	return c.policy, c.problems
}

func (p *Policy) putInOrder() {
	all := slices.Clone(p.entitle)
	for _, l := range p.layers {
		all = append(append(all, l.only...), l.rules...)
		if l.fence != nil {
			all = append(all, l.fence)
		}
	}
	slices.SortFunc(all, compareNames)
	for i, r := range all {
		r.order = i
	}
	if p.trials != nil {
		p.trials.putInOrder()
	}
}

func newCompiler(w World) *compiler {
	c := &compiler{
		World:      w,
		policy:     &Policy{entries: map[*catalog.Checkpoint]*entry{}, withheld: map[string]bool{}},
		matched:    map[string][]*entry{},
		buckets:    map[bucketKey]*bucket{},
		conditions: map[string]*condition.Condition{},
		selections: map[string]*selection{},
		known:      knownNames(w.Accounts),
	}
	if c.Line == nil {
		c.Line = func(Key) int { return 0 }
	}
	if w.Catalog != nil {
		for _, cp := range w.Catalog.Versions() {
			if w.Serves != nil && !w.Serves(cp.Service) {
				continue
			}
			e := &entry{Checkpoint: cp, outlines: outlinesOf(cp)}
			c.entries, c.policy.entries[cp] = append(c.entries, e), e
		}
	}
	slices.SortFunc(c.entries, func(a, b *entry) int { return strings.Compare(a.ID(), b.ID()) })
	for _, e := range c.entries {
		c.ids = append(c.ids, e.ID())
	}
	return c
}

func (c *compiler) expose(e Expose, at Key, name string) {
	if e.Checkpoints == nil {
		c.fail(at, "an expose rule needs checkpoints", `Add checkpoints: ["SERVICE/*"].`)
		return
	}
	c.among(e.Via, Surfaces, at.At("via"))
	r := c.rule(Match{Checkpoints: e.Checkpoints}, at, name, exposing)
	via := e.Via
	if via == nil {
		via = Surfaces
	}
	for _, surface := range via {
		r.subjects = append(r.subjects, "via:"+surface)
	}
	via = sorted(via)
	for _, pattern := range e.Checkpoints {
		for _, entry := range c.matching(pattern) {
			entry.via = union(entry.via, via, strings.Compare)
		}
	}
	c.policy.expose = append(c.policy.expose, r)
}

func (c *compiler) entitle(e Entitle, at Key, name string) {
	if e.To == nil {
		c.fail(at, "an entitle rule must say whom it is for", `Add to: ["account:NAME"] or ["group:NAME"].`)
	}
	c.subjects(e.To, accountKinds, at.At("to"), false)
	r := c.rule(e.Match, at, name, entitling)
	r.subjects = e.To
	c.index(r, entitling)
	c.policy.entitle = append(c.policy.entitle, r)
}

func (c *compiler) layer(spec Layer, at Key) {
	c.subjects(spec.For, callerKinds, at.At("for"), true)
	l := &layer{name: spec.Name, line: c.Line(at), subjects: spec.For}
	c.policy.layers = append(c.policy.layers, l)
	if spec.Only == nil && len(spec.Rules) == 0 {
		c.report(false, at, "the layer has no effect", "Give it only or rules, or remove it.")
	}
	if spec.Only != nil {
		l.fence = &rule{name: l.name + "/only", line: c.Line(at.At("only")), layer: l, subjects: l.subjects,
			deny: "The layer " + l.name + " admits only certain calls, and this is not one of them."}
		c.policy.fences.add(l.fence)
		for i, m := range *spec.Only {
			r := c.rule(m, at.At("only", i), l.fence.name, fencing)
			r.layer = l
			c.index(r, fencing)
			l.only = append(l.only, r)
		}
	}
	taken := map[string]bool{"only": true}
	for i, s := range spec.Rules {
		at := at.At("rules", i)
		id := cmp.Or(s.ID, strconv.Itoa(i+1))
		c.name(id, at.At("id"), taken)
		r := c.rule(s.Match, at, l.name+"/"+id, restricting)
		r.layer, r.subjects = l, l.subjects
		c.actions(r, s, at)
		c.spares(r, at)
		c.index(r, restricting)
		l.rules = append(l.rules, r)
	}
}

func (c *compiler) rule(m Match, at Key, name string, s section) *rule {
	r := &rule{name: name, line: c.Line(at), match: m}
	if s != restricting && m.Checkpoints == nil && m.Resources == nil && m.Effect == nil && m.Risk == nil && m.When == "" {
		c.fail(at, "the rule does not say what it admits", `Add checkpoints, resources, effect or risk. For everything, write checkpoints: ["*"].`)
	}
	c.among(m.Effect, catalog.Effects, at.At("effect"))
	c.among(m.Risk, catalog.Risks, at.At("risk"))
	before := len(c.problems)
	for i, text := range m.Resources {
		sel, err := parseSelector(text)
		if err != nil {
			c.fail(at.At("resources", i), err.Error(), `A selector looks like "customers/*/orders/**".`)
		}
		r.selectors = append(r.selectors, sel)
	}
	if m.When != "" {
		if r.when = c.conditions[m.When]; r.when == nil {
			var faults []condition.Fault
			r.when, faults = condition.Compile(m.When)
			c.faults(faults, at.At("when"))
			c.conditions[m.When] = r.when
		}
	}
	if len(c.problems) == before {
		c.alive(r, at, s == restricting)
	}
	return r
}

// index files the rule under each of its patterns. Rules with the same pattern
// share a bucket, so the work does not grow with rules times checkpoints.
func (c *compiler) index(r *rule, s section) {
	for _, pattern := range r.patterns() {
		key := bucketKey{section: s, pattern: pattern}
		if s == fencing {
			key.only = r.layer
		}
		b := c.buckets[key]
		if b == nil {
			b = new(bucket)
			c.buckets[key] = b
			for _, e := range c.matching(pattern) {
				e.attach(b, key)
			}
		}
		b.add(r)
	}
}

func (e *entry) attach(b *bucket, key bucketKey) {
	switch key.section {
	case entitling:
		e.entitle = append(e.entitle, b)
	case restricting:
		e.rules = append(e.rules, b)
	default:
		if e.only == nil {
			e.only = map[*layer][]*bucket{}
		}
		e.only[key.only] = append(e.only[key.only], b)
	}
}

func (r *rule) patterns() []string {
	if r.match.Checkpoints == nil {
		return []string{"*"}
	}
	return r.match.Checkpoints
}

func (c *compiler) matching(pattern string) []*entry {
	found, ok := c.matched[pattern]
	if !ok {
		prefix, _, _ := strings.Cut(pattern, "*")
		i, _ := slices.BinarySearch(c.ids, prefix)
		for ; i < len(c.ids) && strings.HasPrefix(c.ids[i], prefix); i++ {
			if resource.Glob(pattern, c.ids[i]) {
				found = append(found, c.entries[i])
			}
		}
		c.matched[pattern] = found
	}
	return found
}

// name checks a name that becomes part of layer/id in the audit log.
func (c *compiler) name(name string, at Key, taken map[string]bool) {
	switch {
	case name == "":
		c.fail(at, "the layer has no name", "Add name: and a word that the audit log can show.")
	case strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !strconv.IsPrint(r) }):
		c.fail(at, fmt.Sprintf("the name %q has a slash or an invisible character", name), "Use letters, digits and hyphens.")
	case taken[name]:
		c.fail(at, fmt.Sprintf("the name %q is already in use", name), "Choose another.")
	}
	taken[name] = true
}

func (c *compiler) among(values, allowed []string, at Key) {
	for i, v := range values {
		if !slices.Contains(allowed, v) {
			c.fail(at.At(i), fmt.Sprintf("%q is not a known value", v), spelling.Choose(v, allowed))
		}
	}
}

func (c *compiler) fail(at Key, message, remedy string) { c.report(true, at, message, remedy) }

func (c *compiler) report(fatal bool, at Key, message, remedy string) {
	c.problems = append(c.problems, Problem{at, message, remedy, !fatal})
}

func (c *compiler) faults(faults []condition.Fault, at Key) {
	for _, f := range faults {
		c.report(!f.Warning, at, f.Message, f.Remedy)
	}
}

func sorted(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
