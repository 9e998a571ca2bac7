package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/resource"
)

// Pin shows what the services now publish against the lock file, and accepts it. What cannot be pinned is an error,
// but does not hold up the rest. The tasks in move are bound to the newest versions.
func Pin(ctx context.Context, h *home.Home, pattern string, o Operator, move ...string) error {
	source, err := h.Source()
	if err != nil {
		return err
	}
	file, err := config.Parse(source.Config)
	if err != nil {
		return located(h.Paths, err)
	}
	names := servicesFor(file, pattern)
	if len(names) == 0 && pattern != "*" {
		return fmt.Errorf("%q matches no service of %s; write SERVICE or SERVICE/NAME", pattern, h.Config)
	}
	if err := checkAs(ctx, h, file, o.As); err != nil {
		return err
	}
	secrets, err := h.Secrets.All(ctx)
	if err != nil {
		return err
	}
	found := Discover(ctx, h, file, names, secrets, o)
	p, err := Propose(ctx, h, source, found, pattern)
	if err != nil {
		return err
	}
	if len(p.Changes) == 0 && len(p.failed) == 0 && pattern != "*" {
		return fmt.Errorf("%q matches nothing that is published or pinned", pattern)
	}
	if err := p.bind(file, move); err != nil {
		return err
	}
	p.show(h.Paths, o)
	p.showTasks(o)
	if fresh := p.Fresh(); len(fresh) > 0 || p.restored || p.rebound {
		what := Count(len(fresh), "new version")
		if p.rebound {
			what += " and the tasks' bindings"
		}
		if err := o.confirm("Pin " + what + "?"); err != nil {
			return err
		}
		if err := p.Accept(ctx, h, o.Name); err != nil {
			return err
		}
		o.Say("Pinned %s in %s.\nNothing changes for agents until you run `postern apply`.", what, h.Lock)
	} else {
		o.Say("Nothing new to pin.")
	}
	if len(p.failed) > 0 {
		return fmt.Errorf("could not pin %s, for the reasons above; earlier pins stand", strings.Join(p.failed, ", "))
	}
	return nil
}

// checkAs keeps a child from being started, or a token from being signed, for a name that is misspelt or has no rights.
func checkAs(ctx context.Context, h *home.Home, file *config.File, name string) error {
	if name == "" {
		return nil
	}
	accounts, err := h.Identity.Accounts(ctx, file)
	if err == nil && !slices.ContainsFunc(accounts, func(a *identity.Account) bool { return a.ID == name && a.State(file.SSO) == "active" }) {
		err = fmt.Errorf("there is no active account %q; give --as one from `postern account list`", name)
	}
	return err
}

// servicesFor leaves out the services that the pattern cannot concern, so that they are not started.
func servicesFor(file *config.File, pattern string) []string {
	service, _, named := strings.Cut(pattern, "/")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(file.Services)), func(name string) bool {
		return (named || file.Services[service] != nil) && !resource.Glob(service, name)
	})
}

// Proposal is the lock file as it would be after pinning.
type Proposal struct {
	Changes []catalog.Change
	Catalog *catalog.Catalog

	source   config.Source // the files that it was made from
	restored bool          // the lock file is gone, and the active revision's stands in
	failed   []string      // services and checkpoints

	rebound bool     // the bindings of some task change
	bound   grouping // the versions that tasks gain
	behind  config.Problems
}

// Propose works out what pinning would change. It writes nothing.
func Propose(ctx context.Context, h *home.Home, source config.Source, found map[string]Discovery, pattern string) (*Proposal, error) {
	file, err := config.Parse(source.Config)
	if err != nil {
		return nil, located(h.Paths, err)
	}
	p := &Proposal{source: source}
	if p.Catalog, p.restored, err = pinned(ctx, h, source.Lock); err != nil {
		return nil, err
	}
	used, err := h.Authority.Versions(ctx) // the lock file may be older than the store
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		service, discovery := file.Services[name], found[name]
		if service == nil {
			continue
		}
		// A service that is down still takes new settings for what is pinned, or `apply` would have to wait for it.
		var changes []catalog.Change
		changes, p.Catalog, err = p.Catalog.Plan(catalog.Pinning{
			Service: name, Prefix: service.Prefix, Published: discovery.Checkpoints, Settings: service.Settings, Pattern: pattern, Used: used,
		})
		if err != nil {
			return nil, err
		}
		if discovery.Err != nil {
			p.failed = append(p.failed, name)
			changes = slices.DeleteFunc(changes, func(c catalog.Change) bool { return c.Kind == catalog.Missing && c.Err == nil })
		}
		for _, change := range changes {
			if change.Err != nil {
				p.failed = append(p.failed, change.ID)
			}
		}
		p.Changes = append(p.Changes, changes...)
	}
	return p, ctx.Err()
}

// Fresh lists the versions that would be new.
func (p *Proposal) Fresh() []*catalog.Checkpoint {
	var fresh []*catalog.Checkpoint
	for _, change := range p.Changes {
		if change.New != nil {
			fresh = append(fresh, change.New)
		}
	}
	return fresh
}

func (p *Proposal) show(paths home.Paths, o Operator) {
	for _, change := range p.Changes {
		if change.Kind != catalog.Unchanged {
			_, _ = io.WriteString(o.Out, "\n"+change.String())
		}
	}
	fresh := p.Fresh()
	if len(fresh) == 0 {
		return
	}
	revision, err := config.Compile(config.Source{Config: p.source.Config, Lock: p.Catalog.Lock()})
	if err != nil {
		o.Say("\nWho could reach these is not known until the following is put right. `postern apply` will then show it.")
		_, _ = fmt.Fprintf(o.Out, "%s\n\n", located(paths, err))
		return
	}
	var reach grouping
	standIns := standInsOf(revision)
	for _, c := range fresh {
		reach.add(cmp.Or(describe(reachers(revision, c.ID(), standIns)), "nobody, as no rule both exposes and entitles them"), c.Ref())
	}
	o.Say("\nOnce applied, the rules that you already have make these reachable:")
	reach.say(o, "  by %s:")
	o.Say("")
}

// located gives problems the paths of the real files.
func located(paths home.Paths, err error) error {
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return problems.In(paths.Config, paths.Lock)
	}
	return err
}
