package disclosure

import (
	"slices"
	"strings"
)

// Shows reports whether a field of this name, at any depth and in any case, can reach an agent in clear.
func (e *Exposure) Shows(field string) bool { return e == nil || e.root.shows(field) }

func (n *node) shows(field string) bool {
	switch {
	case n.mode == all, n.mode >= show && strings.EqualFold(n.name, field):
		return true
	case n.mode != nested:
		return false
	}
	listed := false
	for name, child := range n.fields {
		if listed = listed || strings.EqualFold(name, field); child.shows(field) {
			return true
		}
	}
	return n.rest.mode >= show && !listed || n.rest.shows(field)
}

// Hides reports whether no field of this name, in lower case, passes in clear.
func (t *Tightening) Hides(field string) bool {
	return slices.ContainsFunc(t.fields[field], func(f tightened) bool { return len(f.parents) == 0 })
}

// Omitting returns the tightening that omits one field, wherever it is.
func Omitting(field string) *Tightening {
	t := new(Tightening)
	t.add([]string{field}, omit)
	return t
}
