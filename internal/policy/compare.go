package policy

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// A Change is a term that one policy has and the other has not.
type Change struct {
	Term
	Added  bool `json:"added"`
	Widens bool `json:"widens"`
	Trial  bool `json:"trial,omitzero"` // it is still written, but its layer is now on trial
}

// Compare tells how two policies differ, and what the accounts that differ between them gain or lose
// by the rules that stay. It compares rules as they are written: another rule may allow or deny the same calls.
func Compare(before, after *Policy, was, is map[string]*Account) (changes []Change) {
	old, now := append(before.terms(), before.baselineTerms(after)...), append(after.terms(), after.baselineTerms(before)...)
	removed, added := split(without(old, now)), split(without(now, old))
	removed, added = without(removed, added), without(added, removed)

	names := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is)))
	kept := without(now, without(now, old))
	for _, name := range sorted(names) {
		if !reflect.DeepEqual(was[name], is[name]) {
			had, has := termsOf(was[name], is[name] != nil, kept), termsOf(is[name], was[name] != nil, kept)
			removed, added = append(removed, without(had, has)...), append(added, without(has, had)...)
		}
	}

	tried := map[string]bool{}
	for i := 0; after.trials != nil && i < len(after.trials.layers); i++ {
		tried[after.trials.layers[i].name] = true
	}
	note := func(terms []Term, added bool, other *Policy) {
		fenced := map[string]bool{}
		for _, l := range other.layers {
			fenced[l.name] = l.fence != nil
		}
		moved := fencesMoved(terms)
		// The entries of an only list give nothing to those who come under it, and take nothing from those who leave.
		terms = slices.DeleteFunc(terms, func(t Term) bool { return t.only != "" && !t.fence && (!fenced[t.only] || moved[t.only+" "+t.Who[0]]) })
		for _, t := range join(terms) {
			layer, _, _ := strings.Cut(t.Rule, "/")
			changes = append(changes, Change{t, added, added == t.allows, !added && tried[layer]})
		}
	}
	note(removed, false, after)
	note(added, true, before)
	return changes
}

// fencesMoved names each layer and subject of the fences among terms.
func fencesMoved(terms []Term) map[string]bool {
	moved := map[string]bool{}
	for _, t := range terms {
		for i := 0; t.fence && i < len(t.Who); i++ {
			moved[t.only+" "+t.Who[i]] = true
		}
	}
	return moved
}

// termsOf gives the terms for one account, with its attributes filled in. An account that
// only one side has is not narrowed or freed by layers: it comes or goes with its entitlements.
func termsOf(a *Account, withLayers bool, terms []Term) (own []Term) {
	if a == nil {
		return nil
	}
	pairs := []string{}
	for name, value := range a.Attributes {
		pairs = append(pairs, "{account."+name+"}", resource.Escape(value))
	}
	fill, caller := strings.NewReplacer(pairs...), &Caller{Account: a}
	for _, t := range terms {
		if (withLayers || t.allows && t.only == "") && t.binds(caller) {
			t.Who, t.Resources = []string{"account:" + a.ID}, slices.Clone(t.Resources)
			for i, text := range t.Resources {
				t.Resources[i] = fill.Replace(text)
			}
			own = append(own, t)
		}
	}
	return own
}

// String gives the change in a line, as in "group:support: now entitled: shop/* on orders/** (entitle/2)".
func (c Change) String() string {
	when, what, rule := "no longer ", strings.Join(c.Checkpoints, ", "), c.Rule
	if c.Added {
		when = "now "
	}
	if c.Trial {
		rule += ", now only on trial"
	}
	if what == "*" {
		what = "any call"
	}
	if c.Resources != nil {
		what += " on " + strings.Join(c.Resources, ", ")
	}
	return strings.Join(c.Who, ", ") + ": " + when + c.Says + ": " + strings.TrimSpace(what+" "+c.Where) + " (" + rule + ")"
}

// Concerns reports whether the change could bear on a caller's calls of a checkpoint. A nil caller is anyone.
func (c *Change) Concerns(caller *Caller, id string) bool {
	return anyMatches(c.Checkpoints, id) && (caller == nil || c.binds(caller))
}
