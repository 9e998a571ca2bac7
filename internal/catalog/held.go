package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Derive returns a catalog of copies of c's versions, each as edit has left it.
func (c *Catalog) Derive(edit func(*Checkpoint)) (*Catalog, error) {
	versions := make([]*Checkpoint, len(c.versions))
	for i, v := range c.versions {
		versions[i] = v.retired()
		versions[i].Retired = v.Retired
		edit(versions[i])
	}
	return New(versions...)
}

// Hold returns the settings under which a task may still call the retired version
// c: the stricter of its own and those of current, which may be nil. Output
// settings cannot be merged, so a result must pass through both.
func (c *Checkpoint) Hold(current *Checkpoint) (Settings, error) {
	if current == nil {
		return c.Settings, nil
	}
	held := c.retired()
	held.Settings = c.noMilderThan(current.Settings)
	if c.Resource != nil || current.Resource != nil {
		whole := Templates{c.Service}
		held.Resource = union(orElse(c.Resource, whole), orElse(current.Resource, whole))
	}
	held.AllowCredentials = common(c.AllowCredentials, current.AllowCredentials)
	held.Input = mergeMaps(c.Input, current.Input, func(own, now InputRule) InputRule {
		return InputRule{From: cmp.Or(now.From, own.From), Alias: cmp.Or(now.Alias, own.Alias), Sensitive: own.Sensitive || now.Sensitive}
	})
	held.Flow = Flow{
		Class: c.Class.Max(current.Class), Classes: mergeMaps(c.Classes, current.Classes, Class.Max),
		Untrusted: c.Untrusted.or(current.Untrusted), Private: c.Private.or(current.Private), Sends: c.Sends.or(current.Sends),
	}
	if c.Fingerprint == current.Fingerprint {
		return held.Settings, held.Compile()
	}
	// A guard on an argument that this version calls something else would guard nothing.
	top, err := held.Shape()
	if err = cmp.Or(err, current.Compile()); err != nil {
		return Settings{}, err
	}
	for _, path := range current.compiled.guarded {
		shape := top
		for _, name := range path {
			if shape = shape.Elements(); !shape.Declares(name) {
				return Settings{}, fmt.Errorf("the settings of %s rest on the argument %s, which this version does not have", current.Ref(), name)
			}
			shape = shape.Member(name)
		}
	}
	return held.Settings, nil
}

// or gives a mark that holds at least wherever either does.
func (m Mark) or(other Mark) Mark {
	on, except := m.Selectors()
	otherOn, otherExcept := other.Selectors()
	switch {
	case on == nil:
		return other
	case otherOn == nil:
		return m
	}
	both := union(on, otherOn)
	for _, selector := range common(except, otherExcept) {
		both = append(both, "!"+selector)
	}
	return both
}

func orElse(list, otherwise []string) []string {
	if len(list) == 0 {
		return otherwise
	}
	return list
}

func union(a, b []string) []string {
	return append(slices.Clone(a), slices.DeleteFunc(slices.Clone(b), func(s string) bool { return slices.Contains(a, s) })...)
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return !slices.Contains(b, s) })
}

func mergeMaps[V any](a, b map[string]V, merge func(V, V) V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, a)
	for key, value := range b {
		merged[key] = merge(a[key], value)
	}
	return merged
}
