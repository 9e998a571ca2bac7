package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
)

// A way is an account on a surface.
type way struct{ account, surface string }

// reachers returns the ways in which a checkpoint is both exposed and entitled. Layers may still narrow each.
func reachers(r *config.Revision, id string, standIns map[string]*policy.Account) map[way]bool {
	ways := map[way]bool{}
	checkpoint := r.Catalog.ByID(id)
	for _, surface := range r.Policy.Exposed(checkpoint) {
		try := func(name string, account *policy.Account) {
			if _, hidden := r.Policy.Hidden(&policy.Caller{Account: account, Surface: surface}, checkpoint); !hidden {
				ways[way{name, surface}] = true
			}
		}
		for name := range r.Accounts {
			try(name, r.Account(name))
		}
		for name, account := range standIns {
			if r.SSO != nil {
				try(name, account)
			}
		}
	}
	return ways
}

// standInsOf makes up an account for each subject of an entitle rule that someone from single sign-on could be.
func standInsOf(revisions ...*config.Revision) map[string]*policy.Account {
	all := map[string]*policy.Account{}
	for _, r := range revisions {
		if r.SSO == nil {
			continue
		}
		for _, rule := range r.Entitle {
			for _, subject := range rule.To {
				account := &policy.Account{Attributes: r.SSO.Claims.Attributes} // any value will do
				switch kind, name, _ := strings.Cut(subject, ":"); {
				case kind == "group":
					account.Groups = []string{name}
				case kind == "role":
					account.Roles = []string{name}
				case r.Account(name) != nil:
					continue
				default:
					account.ID = name
				}
				all[subject+" from single sign-on"] = account
			}
		}
	}
	return all
}

// describe gives "lead, me (via http, mcp)", or "" for no way at all.
func describe(ways map[way]bool) string {
	if len(ways) == 0 {
		return ""
	}
	accounts, surfaces := map[string]bool{}, map[string]bool{}
	for w := range ways {
		accounts[w.account], surfaces[w.surface] = true, true
	}
	return strings.Join(slices.Sorted(maps.Keys(accounts)), ", ") + " (via " + strings.Join(slices.Sorted(maps.Keys(surfaces)), ", ") + ")"
}

// compareReach tells who gains and who loses which checkpoints from one revision to the next.
func compareReach(before, after *config.Revision) (gained, lost grouping) {
	standIns := standInsOf(before, after)
	compare := func(into *grouping, with, without *config.Revision) {
		for _, c := range with.Catalog.All() {
			ways, others := reachers(with, c.ID(), standIns), reachers(without, c.ID(), standIns)
			if maps.DeleteFunc(ways, func(w way, _ bool) bool { return others[w] }); len(ways) > 0 {
				into.add(describe(ways), c.Ref())
			}
		}
	}
	compare(&gained, after, before)
	compare(&lost, before, after)
	return gained, lost
}

// grouping lists checkpoints under what they have in common.
type grouping map[string][]string

func (g *grouping) add(heading, ref string) {
	if *g == nil {
		*g = grouping{}
	}
	(*g)[heading] = append((*g)[heading], ref)
}

func (g *grouping) say(o Operator, format string) {
	for _, heading := range slices.Sorted(maps.Keys(*g)) {
		o.Say(format, heading)
		for refs := range slices.Chunk((*g)[heading], 3) {
			o.Say("    %s", strings.Join(refs, "  "))
		}
	}
}
