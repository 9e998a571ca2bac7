package resource

import (
	"fmt"
	"slices"
	"strings"
)

// Attributes looks up a name such as "account.tenant".
type Attributes func(name string) (string, bool)

// A Selector matches resources. "*" is one segment or part of one, "**" is any
// number of segments, and {account.NAME} is that attribute as literal text.
type Selector struct {
	text          string
	source        [][]part
	exact, folded []glob // nil if the selector has attributes
}

// A glob is the literal pieces between the stars of one segment. It is nil for "**".
type glob []string

// ParseSelector reads a selector such as "tenants/{account.tenant}/**".
func ParseSelector(text string) (*Selector, error) {
	source, err := split(text)
	if err != nil {
		return nil, fmt.Errorf("selector %q: %w", text, err)
	}
	s := &Selector{text: text, source: source}
	for _, segment := range source {
		for _, p := range segment {
			if name, ok := strings.CutPrefix(p.text, "account."); p.placeholder && (!ok || name == "" || strings.ContainsAny(name, ":* ")) {
				return nil, fmt.Errorf("selector %q: {%s} is not an attribute; write {account.id} or {account.NAME}", text, p.text)
			}
			if strings.Contains(p.text, "**") && (len(segment) > 1 || p.text != "**") {
				return nil, fmt.Errorf(`selector %q: "**" must be a whole segment, as in "a/**"`, text)
			}
		}
	}
	if len(s.Attributes()) == 0 {
		s.exact, _ = s.globs(nil, false)
		s.folded, _ = s.globs(nil, true)
	}
	return s, nil
}

func (s *Selector) String() string { return s.text }

// Attributes lists the attributes that s needs, such as "account.tenant".
func (s *Selector) Attributes() []string {
	var names []string
	for _, p := range slices.Concat(s.source...) {
		if p.placeholder {
			names = append(names, p.text)
		}
	}
	return names
}

// globs fills in attributes. A missing one becomes a star and an error, which
// callers return for just the resources that some value could have matched.
func (s *Selector) globs(attributes Attributes, folded bool) (globs []glob, missing error) {
	if folded && s.folded != nil {
		return s.folded, nil
	} else if !folded && s.exact != nil {
		return s.exact, nil
	}
	globs = make([]glob, len(s.source))
	for i, segment := range s.source {
		if segment[0].text == "**" {
			continue
		}
		g := glob{""}
		for _, p := range segment {
			if !p.placeholder {
				for n, piece := range strings.Split(p.text, "*") {
					if n > 0 {
						g = append(g, "")
					}
					g[len(g)-1] += unescape(piece)
				}
			} else if value := attributes.lookup(p.text); value != "" {
				g[len(g)-1] += value
			} else {
				missing = fmt.Errorf("selector %q needs %s, which is not set", s.text, p.text)
				g = append(g, "")
			}
		}
		if folded {
			for n := range g {
				g[n] = fold(g[n])
			}
		}
		globs[i] = g
	}
	return globs, missing
}

func (a Attributes) lookup(name string) string {
	if a != nil {
		if value, ok := a(name); ok {
			return value
		}
	}
	return ""
}

// Admits is the match for rules that allow: s must cover all of r, letter for letter.
func (s *Selector) Admits(r Resource, a Attributes) (bool, error) {
	globs, missing := s.globs(a, false)
	if r.Subtree && globs[len(globs)-1] != nil || !match(globs, segments(make([]string, 0, 16), r.ID, false)) {
		return false, nil
	}
	return missing == nil, missing
}

// Restricts is the match for rules that restrict: s may overlap any part of r,
// regardless of case and Unicode form. A write also matches at or above the fixed
// start of s, since it could move that away. With an error the answer is true.
func (s *Selector) Restricts(r Resource, write bool, a Attributes) (bool, error) {
	globs, missing := s.globs(a, true)
	id := segments(make([]string, 0, 16), r.ID, true)
	if match(globs, id) || r.Subtree && leadsInto(globs, id) || write && s.fixed(len(id)) && leadsInto(globs, id) {
		return true, missing
	}
	return false, nil
}

// fixed reports whether s starts with n segments that have no wildcard.
func (s *Selector) fixed(n int) bool {
	return n <= len(s.source) && !slices.ContainsFunc(s.source[:n], func(segment []part) bool {
		return slices.ContainsFunc(segment, func(p part) bool { return strings.Contains(p.text, "*") })
	})
}

func segments(dst []string, id string, folded bool) []string {
	for segment := range strings.SplitSeq(id, "/") {
		if segment = unescape(segment); folded {
			segment = fold(segment)
		}
		dst = append(dst, segment)
	}
	return dst
}

// leadsInto reports whether id, or something below it, matches.
func leadsInto(globs []glob, id []string) bool {
	for i, segment := range id {
		if i == len(globs) || globs[i] != nil && !globs[i].matches(segment) {
			return false
		}
		if globs[i] == nil {
			break
		}
	}
	return true
}

// match goes back only to the last "**", so it never takes exponential time.
func match(globs []glob, id []string) bool {
	g, retryGlob, retryID := 0, -1, 0
	for i := 0; i < len(id); {
		switch {
		case g < len(globs) && globs[g] == nil:
			g++
			retryGlob, retryID = g, i
		case g < len(globs) && globs[g].matches(id[i]):
			g++
			i++
		case retryGlob >= 0:
			retryID++
			g, i = retryGlob, retryID
		default:
			return false
		}
	}
	return !slices.ContainsFunc(globs[g:], func(rest glob) bool { return rest != nil })
}

func (g glob) matches(s string) bool {
	s, ok := strings.CutPrefix(s, g[0])
	if !ok || len(g) == 1 {
		return ok && s == ""
	}
	for _, piece := range g[1 : len(g)-1] {
		if _, s, ok = strings.Cut(s, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(s, g[len(g)-1])
}

// Glob reports whether name matches pattern, in which "*" is any run of characters.
func Glob(pattern, name string) bool { return glob(strings.Split(pattern, "*")).matches(name) }
