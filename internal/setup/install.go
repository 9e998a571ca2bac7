package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
)

// install writes the files and makes them active.
func (s *session) install(ctx context.Context, kept map[string]string) error {
	source, found := config.Source{Config: render(s.services)}, map[string]admin.Discovery{}
	source.Lock, _ = os.ReadFile(s.home.Lock) // left by an earlier set-up, if there is one
	for _, service := range s.services {
		found[service.name] = admin.Discovery{Offer: service.offer}
	}
	proposal, err := admin.Propose(ctx, s.home, source, found, "*")
	if err != nil {
		return err
	}
	revision, err := config.Compile(config.Source{Config: source.Config, Lock: proposal.Catalog.Lock()})
	if err != nil {
		return fmt.Errorf("the proposed configuration is not valid, so nothing was written:\n%w", err)
	}
	s.summarize(proposal)
	if s.Confirm != nil {
		if err := s.Confirm("Pin these, and write and apply " + s.home.Config + "?"); err != nil {
			return err
		}
	}

	var moved []string
	for _, name := range slices.Sorted(maps.Keys(s.secrets)) {
		if _, ok := kept[name]; !ok && strings.Contains(string(source.Config), "${"+name+"}") {
			if err := s.home.Secrets.Set(ctx, name, s.secrets[name], s.Name); err != nil {
				return err
			}
			moved = append(moved, name)
		}
	}
	schema, err := config.Schema()
	if err != nil {
		return err
	}
	if err := create(s.home.Beside(config.SchemaName), schema); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := create(s.home.Config, source.Config); err != nil {
		return err
	}
	if err := proposal.Accept(ctx, s.home, s.Name); err != nil {
		return fmt.Errorf("%w; finish with `postern pin` and `postern apply`", err)
	}
	if _, err := s.home.Authority.Apply(ctx, revision, s.Name); err != nil {
		return fmt.Errorf("%w; finish with `postern apply`", err)
	}
	s.Say("\nWrote and applied %s. The pinned definitions are in postern.lock beside it.", s.home.Config)
	if len(moved) > 0 {
		s.Say("Kept encrypted, and out of that file: %s.", strings.Join(moved, ", "))
	}
	return nil
}

func create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// summarize says of each service what will run at once and what will ask.
func (s *session) summarize(p *admin.Proposal) {
	for _, service := range s.services {
		if service.failure != nil {
			s.Say("\n%s is left out, for the reason above. It stands in the file in comments.", service.name)
			continue
		}
		s.Say("\n%s", service.name)
		var direct, asking []string
		for _, change := range p.Changes {
			if !strings.HasPrefix(change.ID, service.name+"/") {
				continue
			}
			if headline := change.Headline(); strings.Count(headline, "\n") > 1 {
				_, _ = io.WriteString(s.Out, "  "+headline) // it has a warning
			}
			if c := p.Catalog.ByID(change.ID); c != nil && c.Risk.Rank() >= catalog.High.Rank() {
				asking = append(asking, c.Name)
			} else if c != nil {
				direct = append(direct, c.Name)
			}
		}
		for _, row := range []struct {
			label string
			items []string
		}{{"runs at once", direct}, {"asks you first", asking}, {"paths only in", service.folders}, {"no path is checked for", service.pathless}} {
			if len(row.items) > 0 {
				s.Say("  %s: %s", row.label, strings.Join(row.items, ", "))
			}
		}
		if len(service.folders) == 0 && service.takesPaths() {
			s.Say("  paths: any but Postern's own, as it names no folder; narrow that with `resources` under entitle")
		}
	}
}
