package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// Scope narrows a delegation. The zero value leaves it all the account's rights.
type Scope struct {
	Checkpoints []string `json:"checkpoints,omitempty"`
	Resources   []string `json:"resources,omitempty"`
	ReadOnly    bool     `json:"read_only,omitzero"`
	Task        string   `json:"task,omitempty"`
	Also        []Scope  `json:"also,omitempty"` // what narrowing added: each must admit a call too
}

// CompiledScope is a Scope ready for decisions. Nil narrows nothing.
type CompiledScope struct {
	scope     Scope
	selectors []selector
	also      []*CompiledScope
}

// CompileScope checks a scope's patterns and selectors.
func CompileScope(s Scope) (*CompiledScope, error) {
	if slices.Contains(s.Checkpoints, "") {
		return nil, errors.New(`a checkpoint pattern of the scope is empty; write one such as "shop/*"`)
	}
	compiled := &CompiledScope{scope: s}
	for _, text := range s.Resources {
		sel, err := parseSelector(text)
		if err != nil {
			return nil, fmt.Errorf("the scope's resource %q: %w", text, err)
		}
		compiled.selectors = append(compiled.selectors, sel)
	}
	for _, part := range s.Also {
		also, err := CompileScope(part)
		if err != nil {
			return nil, err
		}
		compiled.also = append(compiled.also, also)
	}
	return compiled, nil
}

func parseSelector(text string) (selector, error) {
	s, err := resource.ParseSelector(text)
	return selector{s, strings.Split(text, "/")}, err
}

// offers reports whether some call of the checkpoint could be within the scope.
func (s *CompiledScope) offers(e *entry) bool {
	if s == nil {
		return true
	}
	return (!s.scope.ReadOnly || !e.Writes()) && (s.scope.Task == "" || slices.Contains(e.Tasks, s.scope.Task)) &&
		(len(s.scope.Checkpoints) == 0 || anyMatches(s.scope.Checkpoints, e.ID())) &&
		!slices.ContainsFunc(e.outlines, func(o outline) bool { return !o.reachedBy(s.selectors) }) &&
		!slices.ContainsFunc(s.also, func(also *CompiledScope) bool { return !also.offers(e) })
}

// admits reports whether every resource of the request is within the scope.
func (s *CompiledScope) admits(req *Request) (bool, error) {
	if s == nil {
		return true, nil
	}
	for _, r := range req.Input.Resources {
		if ok, err := selects(s.selectors, r, req.Account, false, false); !ok {
			return false, err
		}
	}
	for _, also := range s.also {
		if ok, err := also.admits(req); !ok {
			return false, err
		}
	}
	return true, nil
}

func anyMatches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return resource.Glob(p, name) })
}
