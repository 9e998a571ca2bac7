package policy

import (
	"strings"

	"github.com/postern/postern/internal/catalog"
)

// Rules are indexed three deep: by checkpoint pattern, by whom they are for, and
// by the fixed beginning of their selectors. A search may give rules that turn
// out not to hold, and the same rule twice, but never misses one.

// entry holds the rules of one checkpoint: one bucket for each pattern that it matches.
type entry struct {
	*catalog.Checkpoint
	outlines  []outline
	via       []string
	data      data
	tightened bool // some rule with an output concerns it
	entitle   []*bucket
	rules     []*bucket
	only      map[*layer][]*bucket
}

// bucket holds rules by whom they are for.
type bucket struct {
	everyone *node
	named    map[subject]*node
	patterns map[subject]*node
}

// node holds the rules whose selectors begin with the segments that lead to it.
type node struct {
	rules    []*rule
	children map[string]*node
}

func (b *bucket) add(r *rule) {
	if r.subjects == nil {
		if b.everyone == nil {
			b.everyone = new(node)
		}
		b.everyone.add(r)
	}
	for _, text := range r.subjects {
		if s := parseSubject(text); strings.Contains(s.pattern, "*") {
			ensure(&b.patterns, s).add(r)
		} else {
			ensure(&b.named, s).add(r)
		}
	}
}

func (n *node) add(r *rule) {
	if r.selectors == nil {
		n.rules = append(n.rules, r)
		return
	}
	for _, s := range r.selectors {
		at := n
		for _, segment := range s.segments {
			if !plain(segment) {
				break
			}
			at = ensure(&at.children, strings.ToLower(segment))
		}
		if len(at.rules) == 0 || at.rules[len(at.rules)-1] != r {
			at.rules = append(at.rules, r)
		}
	}
}

func ensure[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = map[K]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

// search visits the caller's rules that might concern the resource and, if below
// is set, anything under it. It returns false as soon as visit does.
func search(buckets []*bucket, c *Caller, id string, below bool, visit func(*rule) bool) bool {
	for _, b := range buckets {
		if !b.search(c, id, below, visit) {
			return false
		}
	}
	return true
}

func (b *bucket) search(c *Caller, id string, below bool, visit func(*rule) bool) bool {
	if !b.everyone.search(id, below, visit) {
		return false
	}
	if b.patterns != nil {
		for s, n := range b.patterns {
			if s.matches(c) && !n.search(id, below, visit) {
				return false
			}
		}
	}
	return b.named == nil || c.names(func(kind, name string) bool {
		return b.named[subject{kind, name}].search(id, below, visit)
	})
}

func (n *node) search(id string, below bool, visit func(*rule) bool) bool {
	for n != nil {
		for _, r := range n.rules {
			if !visit(r) {
				return false
			}
		}
		if n.children == nil || id == "" && !below {
			break
		}
		segment, rest, _ := strings.Cut(id, "/")
		if !plain(segment) {
			// The resource ends here, or this segment might fold to any of the children.
			for _, child := range n.children {
				if !child.search(rest, below, visit) {
					return false
				}
			}
			break
		}
		n, id = n.children[strings.ToLower(segment)], rest
	}
	return true
}
