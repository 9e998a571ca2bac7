package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
)

// Boundary is what may cross into a service.
type Boundary struct {
	Receives catalog.Class `yaml:"receives"` // the highest class; absent: any
	Trusted  []string      `yaml:"trusted"`  // resources that can be sent to without asking
}

// data is the compiled classes and marks of one checkpoint.
type data struct {
	Boundary
	untrusted, private, sends mark

	fields  []classified             // those that it can show, and that rank above its own class
	aliased map[string]catalog.Class // by argument, what its alias stands for
}

type mark struct{ on, except []selector }

type classified struct {
	name    string // in lower case
	class   catalog.Class
	omitted *disclosure.Tightening
}

// compileData readies every checkpoint's classes and marks.
func (c *compiler) compileData() {
	for _, e := range c.entries {
		e.data = data{Boundary: c.Boundaries[e.Service], untrusted: c.mark(e, e.Untrusted), private: c.mark(e, e.Private), sends: c.mark(e, e.Sends)}
		for name, class := range e.Classes {
			// An exposure that does not compile cannot be called.
			if exposure, _ := e.Exposure(); class.Above(e.Class) && exposure.Shows(name) {
				e.data.fields = append(e.data.fields, classified{strings.ToLower(name), class, disclosure.Omitting(name)})
			}
		}
	}
}

// finishData does what needs a whole service, and the rules that tighten it.
func (c *compiler) finishData() {
	services := map[string][]*entry{}
	for _, e := range c.entries {
		if !e.Retired {
			services[e.Service] = append(services[e.Service], e)
		}
	}
	for _, e := range c.entries {
		for _, argument := range e.Aliased() {
			if e.data.aliased == nil {
				e.data.aliased = map[string]catalog.Class{}
			}
			e.data.aliased[argument] = fieldClass(services[e.Service], e.Input[argument].Alias)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		c.deadData(services[name], Key{"services", name})
	}
}

func (c *compiler) mark(e *entry, m catalog.Mark) mark {
	parse := func(texts []string) (selectors []selector) {
		for _, text := range texts {
			if s, err := parseSelector(text); err != nil {
				c.fail(Key{"services", e.Service}, e.Ref()+" is pinned with a mark that cannot be read: "+err.Error(), "Correct it, and run `postern pin`.")
			} else {
				selectors = append(selectors, s)
			}
		}
		return selectors
	}
	on, except := m.Selectors()
	return mark{parse(on), parse(except)}
}

// fieldClass is the highest class that a service gives a field, or one around it.
// An alias does not say which checkpoint made it, so every one that could counts.
func fieldClass(service []*entry, field string) (class catalog.Class) {
	names := strings.Split(strings.ToLower(field), ".")
	for _, e := range service {
		if (e.Output != nil || e.tightened) && e.MayReturn(names[len(names)-1]) {
			class = class.Max(e.Class)
		}
		for name, own := range e.Classes {
			if slices.Contains(names, strings.ToLower(name)) {
				class = class.Max(own)
			}
		}
	}
	return class
}

// deadData refuses a mark or class that can never hold, since it protects nothing.
// A pattern may give one to many checkpoints, so it is enough that it fits one.
func (c *compiler) deadData(service []*entry, at Key) {
	selectors, fields, sends := map[string]bool{}, map[string]bool{}, false
	for _, e := range service {
		for _, s := range slices.Concat(e.data.untrusted.on, e.data.private.on, e.data.sends.on) {
			selectors[s.String()] = selectors[s.String()] || slices.ContainsFunc(e.outlines, func(o outline) bool { return o.meets(s, true, e.Writes()) })
		}
		for name := range e.Classes {
			fields[name] = fields[name] || e.MayReturn(strings.ToLower(name))
		}
		sends = sends || e.data.sends.on != nil
	}
	for _, text := range slices.Sorted(maps.Keys(selectors)) {
		if !selectors[text] {
			c.fail(at.At("checkpoints"), fmt.Sprintf("a mark names %q, which is no resource of the checkpoints that have it", text),
				"Write true, false, or a selector that fits their resource templates, and run `postern pin`.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !fields[name] {
			c.fail(at.At("checkpoints"), fmt.Sprintf("classes names %q, which its checkpoints do not return", name),
				"Compare it with their output settings, and the output schemas in postern.lock.")
		}
	}
	if service[0].data.Trusted != nil && !sends {
		c.report(false, at.At("trusted"), "no checkpoint of this service is marked as sending, so there is nothing to trust", "Add sends: true, or remove trusted.")
	}
}

// ceiling compiles a rule's ceiling.
func (c *compiler) ceiling(r *rule, class catalog.Class, at Key) {
	c.among([]string{string(class)}, catalog.Classes, at)
	r.ceiling = class
	for _, pattern := range r.patterns() {
		for _, e := range c.matching(pattern) {
			for _, f := range e.data.fields {
				if f.class.Above(class) && r.classifies(e.Checkpoint) {
					e.tightened, c.policy.withheld[f.name] = true, true
				}
			}
		}
	}
}

// mayTighten reports whether the rule, where it holds, changes the fields of e's results.
func (r *rule) mayTighten(e *entry) bool {
	return r.classifies(e.Checkpoint) && (r.output != nil ||
		r.ceiling != "" && slices.ContainsFunc(e.data.fields, func(f classified) bool { return f.class.Above(r.ceiling) }))
}

// forbids reports whether the rule, where it holds, refuses every call of e.
func (r *rule) forbids(e *entry) bool {
	return r.deny != "" || r.ceiling != "" && e.Class.Above(r.ceiling)
}
