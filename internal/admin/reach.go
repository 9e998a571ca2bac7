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
func reachers(r *config.Revision, id string) map[way]bool {
	ways := map[way]bool{}
	checkpoint := r.Catalog.ByID(id)
	for _, surface := range r.Policy.Exposed(checkpoint) {
		for name := range r.Accounts {
			if _, hidden := r.Policy.Hidden(&policy.Caller{Account: r.Account(name), Surface: surface}, checkpoint); !hidden {
				ways[way{name, surface}] = true
			}
		}
	}
	return ways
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

// showReach tells who gains and who loses which checkpoints from one revision to the next.
func showReach(before, after *config.Revision, o Operator) {
	var gained, lost grouping
	compare := func(into *grouping, with, without *config.Revision) {
		for _, c := range with.Catalog.All() {
			ways, others := reachers(with, c.ID()), reachers(without, c.ID())
			if maps.DeleteFunc(ways, func(w way, _ bool) bool { return others[w] }); len(ways) > 0 {
				into.add(describe(ways), c.Ref())
			}
		}
	}
	compare(&gained, after, before)
	compare(&lost, before, after)
	gained.say(o, "\nBecomes reachable by %s:")
	lost.say(o, "\nNo longer reachable by %s:")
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
