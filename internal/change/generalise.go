package change

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
)

const (
	// many different values in one place are taken to mean any value.
	many = 5
	// shallow paths, such as /home/me, are never opened up as a whole.
	shallow = 2
	// anyValue is a segment that only a wildcard admits.
	anyValue = "\x00\x01"
)

// A generaliser turns the resources of one account's calls to one checkpoint into selectors.
type generaliser struct {
	policy     *policy.Policy
	account    *policy.Account
	checkpoint *catalog.Checkpoint
	when       string // the condition under which they are entitled
}

// conditions gives those on which all that a selector matches is entitled: just "" if none is needed, and nil if it is not.
func (g *generaliser) conditions(selector []string) []string {
	id, subtree := strings.CutSuffix(strings.Join(selector, "/"), "/**")
	found := g.policy.Entitlements(g.account, g.checkpoint, resource.Resource{ID: strings.ReplaceAll(id, "*", anyValue), Subtree: subtree})
	if slices.Contains(found, "") {
		return found[:1]
	}
	return found
}

// generalise gives selectors for resources that are alike up to a segment.
func (g *generaliser) generalise(resources [][]string, at int) (selectors []string) {
	children, above := map[string][][]string{}, resources[0][:at:at]
	var below [][]string
	for _, r := range resources {
		if len(r) > at {
			children[r[at]], below = append(children[r[at]], r), append(below, r)
		}
	}
	if children["**"] != nil {
		return []string{strings.Join(append(above, "**"), "/")}
	}
	if len(below) < len(resources) {
		selectors = []string{strings.Join(above, "/")}
	}
	if len(children) >= many {
		if wider := g.widen(below, at); wider != nil {
			return append(selectors, g.generalise(wider, at)...)
		}
	}
	for _, child := range children {
		selectors = append(selectors, g.generalise(child, at+1)...)
	}
	return selectors
}

// widen puts a wildcard in one segment of each resource. It gives nil for a host,
// for the top of a file system, and wherever that would admit more than is entitled today.
func (g *generaliser) widen(resources [][]string, at int) (wider [][]string) {
	placeholder, depth := g.policy.Placeholder(g.checkpoint, strings.Join(resources[0], "/"), at)
	isPath := strings.Contains(placeholder, ":path}")
	if placeholder == "" || strings.Contains(placeholder, ":host}") || isPath && depth <= shallow {
		return nil
	}
	if isPath && slices.ContainsFunc(resources, func(r []string) bool { return len(r) > at+1 }) {
		wider = [][]string{append(resources[0][:at:at], "**")}
	} else {
		for _, r := range resources {
			wider = append(wider, slices.Concat(r[:at], []string{"*"}, r[at+1:]))
		}
		slices.SortFunc(wider, slices.Compare)
		wider = slices.CompactFunc(wider, slices.Equal)
	}
	if slices.ContainsFunc(wider, func(r []string) bool { return !slices.Contains(g.conditions(r), g.when) }) {
		return nil
	}
	return wider
}
