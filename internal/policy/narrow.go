package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxNarrowings bounds the lists that narrowing adds to a scope, since each call is checked against all.
const MaxNarrowings = 32

// Narrowed gives the scope that admits only what both s and by admit. Their lists are kept side by
// side, not merged, so no pattern has to be compared with another and none can widen.
func (s Scope) Narrowed(by Scope) (Scope, error) {
	if by.Task != "" && by.Task != s.Task {
		return s, errors.New("a task is not always narrower, since it can keep an old version callable")
	}
	s.ReadOnly, s.Also = s.ReadOnly || by.ReadOnly, slices.Clone(s.Also)
	for _, part := range by.Parts() {
		if len(s.Checkpoints) == 0 {
			s.Checkpoints = part.Checkpoints
		} else if len(part.Checkpoints) > 0 && !slices.ContainsFunc(s.Parts(), func(p Scope) bool { return slices.Equal(p.Checkpoints, part.Checkpoints) }) {
			s.Also = append(s.Also, Scope{Checkpoints: part.Checkpoints})
		}
		if len(s.Resources) == 0 {
			s.Resources = part.Resources
		} else if len(part.Resources) > 0 && !slices.ContainsFunc(s.Parts(), func(p Scope) bool { return slices.Equal(p.Resources, part.Resources) }) {
			s.Also = append(s.Also, Scope{Resources: part.Resources})
		}
	}
	if len(s.Also) > MaxNarrowings {
		return s, fmt.Errorf("it has been narrowed %d times already; revoke it and delegate anew", MaxNarrowings)
	}
	return s, nil
}

// Parts gives the scope and what was added to it, all of which must admit a call.
func (s Scope) Parts() []Scope { return append([]Scope{s}, s.Also...) }

// String says what the scope leaves, for a person. It is empty for one that narrows nothing.
func (s Scope) String() string {
	parts := slices.Concat(s.Checkpoints, s.Resources)
	if s.Task != "" {
		parts = append(parts, "task "+s.Task)
	}
	if s.ReadOnly {
		parts = append(parts, "read only")
	}
	text := strings.Join(parts, ", ")
	for _, part := range s.Also {
		text += "; of that only " + part.String()
	}
	return text
}
