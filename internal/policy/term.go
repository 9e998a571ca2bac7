package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Term is one thing that a policy says, in words that do not depend on where its rule stands.
type Term struct {
	Who         []string `json:"who"`  // subjects, or Everyone
	Says        string   `json:"says"` // such as "entitled" or "denied"
	Checkpoints []string `json:"checkpoints"`
	Resources   []string `json:"resources,omitempty"`
	Where       string   `json:"where,omitempty"` // its effect, risk and condition
	Rule        string   `json:"rule"`

	allows bool
	only   string // the layer whose only list it is an entry of
	fence  bool   // it stands for that list as a whole
}

// Everyone stands for a layer's absent `for`.
const Everyone = "everyone"

// terms lists the entitlements, and all that the layers in force say.
func (p *Policy) terms() (all []Term) {
	for _, r := range p.entitle {
		if b := r.emergency; b != nil {
			need := b.Need()
			all = append(all, r.term("able to open break-glass with "+need.String(), b.To, true))
		} else {
			all = append(all, r.term("entitled", r.subjects, true))
		}
	}
	for _, l := range p.layers {
		if l.fence != nil {
			fence := l.fence.term("held to the only list of "+l.name, l.subjects, false)
			fence.only, fence.fence = l.name, true
			all = append(all, fence)
		}
		for _, r := range l.only {
			entry := r.term("on the only list of "+l.name, l.subjects, true)
			entry.only = l.name
			all = append(all, entry)
		}
		for _, r := range l.rules {
			for _, says := range r.restrictions() {
				all = append(all, r.term(says, l.subjects, false))
			}
		}
	}
	return all
}

// baselineTerms lists what is asked for the risk of each checkpoint that both policies serve.
func (p *Policy) baselineTerms(other *Policy) (all []Term) {
	shared := map[string]bool{}
	for c := range other.entries {
		shared[c.ID()] = shared[c.ID()] || !c.Retired
	}
	for c := range p.entries {
		if asked := baseline(c); shared[c.ID()] && !c.Retired && !asked.Automatic() {
			all = append(all, Term{Who: []string{Everyone}, Says: "required to have " + asked.String(), Checkpoints: []string{c.ID()}, Rule: asked.Rules[0]})
		}
	}
	slices.SortFunc(all, func(a, b Term) int { return slices.Compare(a.Checkpoints, b.Checkpoints) })
	return all
}

func (r *rule) term(says string, who []string, allows bool) Term {
	if who == nil {
		who = []string{Everyone}
	}
	var where []string
	if r.match.Effect != nil {
		where = append(where, "of effect "+strings.Join(sorted(r.match.Effect), " or "))
	}
	if r.match.Risk != nil {
		where = append(where, "of risk "+strings.Join(sorted(r.match.Risk), " or "))
	}
	if r.match.When != "" {
		where = append(where, "when "+strings.TrimSpace(r.match.When))
	}
	return Term{Who: sorted(who), Says: says, Checkpoints: sorted(r.patterns()), Resources: sorted(r.match.Resources),
		Where: strings.Join(where, " "), Rule: r.name, allows: allows}
}

func (r *rule) restrictions() (says []string) {
	if r.deny != "" {
		says = append(says, "denied")
	} else if r.require != nil {
		says = append(says, "required to have "+r.require.String())
	}
	if r.limit != nil {
		says = append(says, "limited to "+r.limit.String())
	}
	if r.output != nil {
		fields, _ := json.Marshal(r.fields, json.Deterministic(true)) // compiled, so only text and maps
		says = append(says, "given results tightened by "+string(fields))
	}
	if r.ceiling != "" {
		says = append(says, "given nothing above "+string(r.ceiling))
	}
	return says
}

// String gives a limit as "600 calls in 1m for each agent".
func (r *Rate) String() string {
	return fmt.Sprintf("%d calls in %s for each %s", r.Calls, brief(r.Per), strings.Join(r.By, " and "))
}

func (t *Term) lists() [3]*[]string { return [...]*[]string{&t.Resources, &t.Checkpoints, &t.Who} }

// key is the same for terms that say the same, whichever rules they come from.
func (t *Term) key() string {
	return fmt.Sprintf("%q %q %q %q %q", t.Who, t.Says, t.Checkpoints, t.Resources, t.Where)
}

// binds reports whether the term is for the caller.
func (t *Term) binds(c *Caller) bool {
	return c.Account != nil && (t.Who[0] == Everyone || anySubject(t.Who, c))
}

// without gives the terms that others do not have.
func without(terms, others []Term) []Term {
	known := make(map[string]bool, len(others))
	for i := range others {
		known[others[i].key()] = true
	}
	return slices.DeleteFunc(slices.Clone(terms), func(t Term) bool { return known[t.key()] })
}

// maxParts bounds what one term is split into. A larger one is compared whole.
const maxParts = 10_000

// split gives a term for each subject, pattern and selector, so that adding one to a rule shows as just that.
func split(terms []Term) (parts []Term) {
	for _, t := range terms {
		some := []Term{t}
		for i, list := range t.lists() {
			if len(*list) < 2 || len(t.Who)*len(t.Checkpoints)*max(len(t.Resources), 1) > maxParts {
				continue
			}
			var next []Term
			for _, part := range some {
				for _, item := range *list {
					*part.lists()[i] = []string{item}
					next = append(next, part)
				}
			}
			some = next
		}
		parts = append(parts, some...)
	}
	return parts
}

// join undoes split, as far as the parts that are left allow.
func join(parts []Term) []Term {
	for i := range new(Term).lists() {
		var joined []Term
		places := map[string]int{}
		for _, part := range parts {
			list := *part.lists()[i]
			*part.lists()[i] = nil
			at, met := places[part.Rule+part.key()]
			if !met {
				at, places[part.Rule+part.key()] = len(joined), len(joined)
				joined = append(joined, part)
			}
			*joined[at].lists()[i] = append(*joined[at].lists()[i], list...)
		}
		parts = joined
	}
	slices.SortStableFunc(parts, func(a, b Term) int { return cmp.Compare(a.Who[0], b.Who[0]) })
	return parts
}
