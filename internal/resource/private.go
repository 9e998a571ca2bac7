package resource

import (
	"slices"
	"strings"
)

// Private returns how many segments of id come before the first one that t fills
// from a sensitive argument. It reports false if there is none, or t cannot have made id.
func (t *Template) Private(id string, sensitive func(Argument) bool) (public int, ok bool) {
	segments := strings.Split(id, "/")
	for i, parts := range t.segments[:min(len(t.segments), len(segments))] {
		if len(parts) == 1 && !parts[0].placeholder && parts[0].text != segments[i] {
			break
		}
		for _, p := range parts {
			// Past an argument of several segments, nothing tells where a later one starts.
			if p.placeholder && (sensitive(p.argument) || p.argument.Form == Segments && slices.ContainsFunc(t.arguments, sensitive)) {
				return i, true
			}
		}
	}
	return 0, false
}
