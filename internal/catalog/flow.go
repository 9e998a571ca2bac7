package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Class is how sensitive data is. What nobody has classified counts as Public.
type Class string

// The classes, from the lowest.
const (
	Public       Class = "public"
	Internal     Class = "internal"
	Confidential Class = "confidential"
	Secret       Class = "secret"
)

// Classes lists the classes, from the lowest.
var Classes = []string{string(Public), string(Internal), string(Confidential), string(Secret)}

// Above reports whether c is more sensitive than other.
func (c Class) Above(other Class) bool {
	return slices.Index(Classes, string(c)) > max(0, slices.Index(Classes, string(other)))
}

// Max returns the more sensitive of two classes, and at least Public.
func (c Class) Max(other Class) Class {
	if other.Above(c) {
		return other
	}
	return cmp.Or(c, Public)
}

// A Mark says which calls of a checkpoint something is true of: "true", "false",
// or selectors of their resources, where one that starts with "!" is an exception.
type Mark []string

// Selectors returns those that the mark holds for, and the exceptions.
func (m Mark) Selectors() (on, except []string) {
	for _, text := range m {
		switch rest, negated := strings.CutPrefix(text, "!"); {
		case negated:
			except = append(except, rest)
		case strings.EqualFold(text, "true"):
			on = append(on, "**")
		case !strings.EqualFold(text, "false"):
			on = append(on, text)
		}
	}
	if on == nil && except != nil {
		on = []string{"**"}
	}
	return on, except
}

// The names of the marks. The first two are also the labels that they leave.
const (
	Untrusted = "untrusted"
	Private   = "private"
	Sends     = "sends"
)

// Flow are the settings that say what kind of data a checkpoint moves.
type Flow struct {
	Class   Class            `yaml:"class,omitempty" json:"class,omitempty"`     // of its results
	Classes map[string]Class `yaml:"classes,omitempty" json:"classes,omitempty"` // of their fields, by name at any depth

	Untrusted Mark `yaml:"untrusted,omitempty" json:"untrusted,omitempty"` // it returns what outsiders can write
	Private   Mark `yaml:"private,omitempty" json:"private,omitempty"`     // it returns what outsiders must not read
	Sends     Mark `yaml:"sends,omitempty" json:"sends,omitempty"`         // outsiders can read its input
}

// Marks returns the marks by name.
func (f Flow) Marks() map[string]Mark {
	return map[string]Mark{Untrusted: f.Untrusted, Private: f.Private, Sends: f.Sends}
}

func (f Flow) over(defaults Flow) Flow {
	or := func(m, other Mark) Mark {
		if m == nil {
			return other
		}
		return m
	}
	f.Class = cmp.Or(f.Class, defaults.Class)
	f.Untrusted, f.Private, f.Sends = or(f.Untrusted, defaults.Untrusted), or(f.Private, defaults.Private), or(f.Sends, defaults.Sends)
	if len(defaults.Classes) > 0 {
		classes := maps.Clone(defaults.Classes)
		maps.Copy(classes, f.Classes)
		f.Classes = classes
	}
	return f
}

func (f Flow) widens(old Flow, add func(format string, args ...any)) {
	if old.Class.Above(f.Class) {
		add("class falls from %s to %s", old.Class, f.Class.Max(Public))
	}
	for _, name := range slices.Sorted(maps.Keys(old.Classes)) {
		if now := f.Class.Max(f.Classes[name]); old.Classes[name].Above(now) {
			add("the class of %s falls from %s to %s", name, old.Classes[name], now)
		}
	}
	for _, name := range []string{Untrusted, Private, Sends} {
		wasOn, wasExcept := old.Marks()[name].Selectors()
		on, except := f.Marks()[name].Selectors()
		switch {
		case wasOn == nil:
		case on == nil:
			add("the mark %s is removed", name)
		case !slices.Contains(on, "**") && !holdsAll(on, wasOn), !holdsAll(wasExcept, except):
			add("the mark %s holds for fewer resources", name)
		}
	}
}

func holdsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}
