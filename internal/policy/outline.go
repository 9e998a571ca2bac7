package policy

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/resource"
)

// outline is what is known of a template's resources before any input is. It
// serves listing and the search for dead rules, and never allows a call.
type outline struct {
	text     string
	segments []string
	root     string // the segments before the first that depends on input
	fixed    bool   // no segment depends on input
}

func outlinesOf(c *catalog.Checkpoint) []outline {
	templates := []string(c.Resource)
	if len(templates) == 0 && c.Kind == catalog.Resource {
		templates = []string{c.Service + "/{uri:path}"} // a URI spreads as a path does
	} else if len(templates) == 0 {
		templates = []string{c.Service}
	}
	outlines := make([]outline, len(templates))
	for i, template := range templates {
		segments := strings.Split(template, "/")
		n := slices.IndexFunc(segments, func(s string) bool { return strings.Contains(s, "{") })
		if n < 0 {
			n = len(segments)
		}
		outlines[i] = outline{template, segments, strings.Join(segments[:n], "/"), n == len(segments)}
	}
	return outlines
}

// reachedBy reports whether one of the selectors could admit a resource of the template.
func (o outline) reachedBy(selectors []selector) bool {
	return selectors == nil || slices.ContainsFunc(selectors, func(s selector) bool { return o.meets(s, false, false) })
}

// meets reports whether the selector could match a resource of the template. In doubt it says yes.
func (o outline) meets(s selector, restricting, write bool) bool {
	for i, want := range s.segments {
		if want == "**" {
			return true
		}
		if i == len(o.segments) {
			// A restriction also covers writes to its ancestors, and calls that stand for a subtree.
			return restricting && (write || !o.fixed)
		}
		have := o.segments[i]
		if strings.Contains(have, ":path}") {
			return true
		}
		if restricting {
			want, have = strings.ToLower(want), strings.ToLower(have)
		}
		if plain(have) && plain(strings.ReplaceAll(want, "*", "x")) && !resource.Glob(want, have) {
			return false
		}
	}
	// A path may be the root, which adds no segment.
	rest := o.segments[len(s.segments):]
	return len(rest) == 0 || strings.Contains(rest[0], ":path}") || restricting && strings.Contains(rest[0], "{")
}

// misspelt reports whether the selector writes the template's path as no clean path is: from "~", or with backslashes.
func (o outline) misspelt(s selector) bool {
	last := len(o.segments) - 1
	return strings.Contains(o.segments[last], ":path}") && len(s.segments) > last && !slices.Contains(s.segments[:last], "**") &&
		(s.segments[last] == "~" || strings.Contains(strings.Join(s.segments[last:], ""), `\`))
}

// plain reports whether a segment has no wildcard, escape or spelling other than by ASCII case.
func plain(segment string) bool {
	for i := range len(segment) {
		c := segment[i]
		letter := c|0x20 >= 'a' && c|0x20 <= 'z'
		if !letter && (c < '0' || c > '9') && !strings.ContainsRune(`-_ ~:\`, rune(c)) && (c != '.' || i == len(segment)-1) {
			return false
		}
	}
	return segment != ""
}
