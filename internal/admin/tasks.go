package admin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/spelling"
)

// bind gives each task the newest version of what its patterns select and it does
// not hold yet. What it holds stays, unless the task is one to move.
func (p *Proposal) bind(file *config.File, move []string) (err error) {
	names := slices.Sorted(maps.Keys(file.Tasks))
	for _, name := range move {
		if file.Tasks[name] == nil {
			return fmt.Errorf("there is no task %q. %s", name, spelling.Suggest(name, names, "Name one from the tasks of postern.yaml."))
		}
	}
	pins, holders := p.Catalog, map[string][]string{}
	for _, name := range names {
		held := map[string]*catalog.Checkpoint{}
		for _, c := range pins.Versions() { // oldest first
			if file.Services[c.Service] == nil || !file.Tasks[name].Selects(c) {
				continue
			}
			if slices.Contains(c.Tasks, name) && !slices.Contains(move, name) || held[c.ID()] == nil && c == pins.ByID(c.ID()) {
				held[c.ID()], holders[c.Ref()] = c, append(holders[c.Ref()], name)
			}
		}
	}
	p.Catalog, err = pins.Derive(func(c *catalog.Checkpoint) {
		for _, name := range holders[c.Ref()] {
			if !slices.Contains(c.Tasks, name) {
				p.bound.add(name, c.Ref())
			}
		}
		p.rebound = p.rebound || !slices.Equal(c.Tasks, holders[c.Ref()])
		c.Tasks = holders[c.Ref()]
	})
	for _, name := range names {
		if err == nil {
			p.behind = append(p.behind, file.Tasks[name].Behind(name, p.Catalog)...)
		}
	}
	return err
}

func (p *Proposal) showTasks(o Operator) {
	p.bound.say(o, "\nThe task %s is bound to:")
	for _, lag := range p.behind {
		o.Say("\nNote that %s. %s", lag.Message, lag.Remedy)
	}
}

// showBindings tells how the tasks change from one revision to the next. The
// lock file holds some of their versions, and an agent might have written it.
func showBindings(before, after *config.Revision, o Operator) {
	compare := func(with, without *config.Revision, format string) {
		var changed grouping
		for _, c := range with.Catalog.Versions() {
			for _, name := range c.Tasks {
				if other := without.Catalog.ByRef(c.Ref()); other == nil || !slices.Contains(other.Tasks, name) {
					changed.add(name, c.Ref())
				}
			}
		}
		changed.say(o, format)
	}
	compare(after, before, "\nThe task %s gains:")
	compare(before, after, "\nThe task %s loses:")
}
