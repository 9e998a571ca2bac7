package change

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
)

// Draft is the narrowest entitlements that admit what was used, and that a person can still read.
type Draft struct {
	rules          []*drafted
	calls, omitted int // calls; and resources that today's entitlements do not admit
}

type drafted struct {
	account, when          string
	checkpoints, resources []string
}

type use struct{ account, checkpoint string }

// Suggest drafts entitlements from the calls that were allowed. They admit nothing that the revision's own do not.
func Suggest(revision *config.Revision, records iter.Seq2[audit.Entry, error]) (*Draft, error) {
	draft, used := new(Draft), map[use]map[string]bool{}
	for e, err := range records {
		if err != nil {
			return nil, err
		}
		if e.Damaged {
			return nil, fmt.Errorf("record %d is not as Postern wrote it; run `postern audit verify`", e.Index)
		}
		if len(e.Resources) == 0 || !slices.Contains([]string{"invoke", "resume", "subscribe"}, e.Action) {
			continue
		}
		draft.calls++
		u := use{e.Account, idOf(e.Checkpoint)}
		if used[u] == nil {
			used[u] = map[string]bool{}
		}
		for _, id := range e.Resources {
			used[u][id] = true
		}
	}
	alike := map[string]*drafted{}
	for _, u := range slices.SortedFunc(maps.Keys(used), func(a, b use) int {
		return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.checkpoint, b.checkpoint))
	}) {
		byCondition, omitted := selectors(revision, u, slices.Collect(maps.Keys(used[u])))
		draft.omitted += omitted
		for _, when := range slices.Sorted(maps.Keys(byCondition)) {
			key := fmt.Sprintf("%q %q %q", u.account, when, byCondition[when])
			if alike[key] == nil {
				alike[key] = &drafted{account: u.account, when: when, resources: byCondition[when]}
				draft.rules = append(draft.rules, alike[key])
			}
			alike[key].checkpoints = append(alike[key].checkpoints, u.checkpoint)
		}
	}
	if draft.rules == nil {
		return nil, errors.New("no call that is still entitled was allowed in that time, so there is nothing to draft from; check the names, or give an earlier --since")
	}
	return draft, nil
}

// Entitlements gives the draft as the entitle key of postern.yaml.
func (d *Draft) Entitlements() string {
	text := d.heading() + "# It narrows nothing beside wider rules: put it in their place. It then binds every agent of these accounts.\nentitle:\n"
	return text + d.list("  ", func(r *drafted) string { return "to: [" + strconv.Quote("account:"+r.account) + "]\n    " })
}

// Layer gives the draft as a layer on trial for one agent, which leaves its account's rights as they are.
func (d *Draft) Layer(agent string) string {
	text := d.heading() + fmt.Sprintf("layers:\n  - name: %q\n    for: [%q]\n", "least-"+agent, "agent:"+agent) +
		"    trial: true # remove this once `postern audit list --trial` shows nothing that is needed\n    only:\n"
	return text + d.list("      ", func(*drafted) string { return "" })
}

func (d *Draft) heading() string {
	text := "# Drafted from " + admin.Count(d.calls, "allowed call") + ". Nothing was applied. Review it: an agent that was misled also made calls.\n"
	if d.omitted > 0 {
		text += "# Left out, as the entitlements of the active revision do not clearly admit them: " + admin.Count(d.omitted, "resource") + ".\n"
	}
	return text
}

// list quotes all text, since agents choose resources. Each escape that Go writes means the same in YAML.
func (d *Draft) list(indent string, first func(*drafted) string) string {
	var b strings.Builder
	items := func(key string, values []string) {
		b.WriteString(key + ":\n")
		for _, value := range values {
			b.WriteString(indent + "    - " + strconv.Quote(value) + "\n")
		}
	}
	for _, r := range d.rules {
		items(indent+"- "+first(r)+"checkpoints", r.checkpoints)
		if r.resources != nil {
			items(indent+"  resources", r.resources)
		}
		if r.when != "" {
			b.WriteString(indent + "  when: " + strconv.Quote(r.when) + "\n")
		}
	}
	return b.String()
}

// selectors gives those that admit the resources of a use, under each condition on which it is entitled to them today.
func selectors(revision *config.Revision, u use, ids []string) (byCondition map[string][]string, omitted int) {
	g := generaliser{policy: revision.Policy, account: revision.Account(u.account), checkpoint: revision.Catalog.ByID(u.checkpoint)}
	if g.account == nil || g.checkpoint == nil || strings.Contains(u.account+u.checkpoint, "*") {
		return nil, len(ids)
	}
	admitted := map[string][][]string{}
	for _, id := range ids {
		segments := strings.Split(id, "/")
		if public, private := revision.Catalog.Public(g.checkpoint, id, g.policy.Withholds); private {
			for i := public; i < len(segments); i++ {
				segments[i] = "*"
			}
		}
		if g.policy.Recorded(g.checkpoint, id).Subtree {
			segments = append(segments, "**")
		}
		conditions := g.conditions(segments)
		if _, err := policy.CompileScope(policy.Scope{Resources: []string{strings.Join(segments, "/")}}); err != nil || conditions == nil {
			omitted++
			continue
		}
		for _, when := range conditions {
			admitted[when] = append(admitted[when], segments)
		}
	}
	byCondition = map[string][]string{}
	for g.when = range admitted {
		found := g.generalise(admitted[g.when], 0)
		if slices.Sort(found); slices.Equal(found, []string{g.checkpoint.Service}) && g.checkpoint.Resource == nil {
			found = nil // all that it can have
		}
		byCondition[g.when] = found
	}
	return byCondition, omitted
}
