package console

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/target/fleet"
)

const accountsNamed = 3

// An entry is a pinned checkpoint, and how far it has come towards being callable.
type entry struct {
	*catalog.Checkpoint
	Exposed    []string // surfaces
	Authorized []string // the first few accounts
	More       bool
	Trouble    string // why calls to it are refused now, if they are
}

// shelf is the catalog as one person may see it: a member sees what their own
// agents could, so the console gives away no hidden tool.
type shelf struct {
	revision *config.Revision
	own      *policy.Account // nil for an auditor
	accounts []string
	services map[string]fleet.State
	drifted  []string
}

func (c *console) shelf(v *visit) (*shelf, error) {
	revision, _, err := c.gate.Current(v.Context())
	if err != nil {
		return nil, err
	}
	state, err := c.home.Authority.State(v.Context())
	s := &shelf{revision: revision, own: v.who.Account, accounts: []string{v.who.ID}, services: map[string]fleet.State{}, drifted: state.Drifted}
	if err == nil && v.who.Auditor() {
		var all []*identity.Account
		all, err = c.home.Identity.Accounts(v.Context(), revision.File)
		s.own, s.accounts = nil, nil
		for _, account := range all {
			s.accounts = append(s.accounts, account.ID)
		}
	}
	for _, service := range c.gate.Services() {
		s.services[service.Service] = service
	}
	return s, err
}

// authorizes reports whether an account is entitled to a checkpoint on some surface that exposes it.
func authorizes(revision *config.Revision, account *policy.Account, cp *catalog.Checkpoint) bool {
	return account != nil && slices.ContainsFunc(revision.Policy.Exposed(cp), func(surface string) bool {
		_, hidden := revision.Policy.Hidden(&policy.Caller{Account: account, Surface: surface, Path: []string{surface}}, cp)
		return !hidden
	})
}

func (s *shelf) shows(cp *catalog.Checkpoint) bool {
	return cp != nil && s.revision.Services[cp.Service] != nil && (s.own == nil || authorizes(s.revision, s.own, cp))
}

func (s *shelf) trouble(cp *catalog.Checkpoint) string {
	switch service := s.services[cp.Service]; {
	case cp.Retired:
		return "retired"
	case slices.Contains(s.drifted, cp.Ref()) || slices.Contains(service.Drifted, cp.Ref()):
		return "drifted"
	case slices.Contains(service.Missing, cp.Ref()):
		return "missing"
	case !service.Up:
		return "service down"
	}
	return ""
}

func (s *shelf) entry(cp *catalog.Checkpoint) entry {
	e := entry{Checkpoint: cp, Exposed: s.revision.Policy.Exposed(cp), Trouble: s.trouble(cp)}
	for _, name := range s.accounts {
		if authorizes(s.revision, s.revision.Account(name), cp) {
			if e.More = len(e.Authorized) == accountsNamed; e.More {
				break
			}
			e.Authorized = append(e.Authorized, name)
		}
	}
	return e
}

func (c *console) catalogPage(v *visit) (view, error) {
	s, err := c.shelf(v)
	if err != nil {
		return view{}, err
	}
	query, drifted := strings.TrimSpace(v.Form.Get("q")), 0
	found := firstRows(slices.Clone(s.revision.Catalog.All()), func(cp *catalog.Checkpoint) bool {
		if !s.shows(cp) {
			return false
		}
		trouble := s.trouble(cp)
		if trouble == "drifted" {
			drifted++
		}
		return mentions(query, cp.Ref(), cp.Tool, string(cp.Effect), string(cp.Risk), trouble)
	})
	entries := listing[entry]{More: found.More}
	for _, cp := range found.Rows {
		entries.Rows = append(entries.Rows, s.entry(cp))
	}
	var unpinned listing[string]
	if s.own == nil {
		unpinned = firstRows(c.gate.Unpinned(), func(id string) bool { return mentions(query, id, "not pinned") })
	}
	return view{Template: "catalog", Title: "Catalog", Section: "Catalog", Data: map[string]any{
		"Entries": entries, "Unpinned": unpinned, "Query": query, "Drifted": drifted, "All": s.own == nil,
	}}, nil
}

func (c *console) checkpointPage(v *visit) (view, error) {
	s, err := c.shelf(v)
	if err != nil {
		return view{}, err
	}
	cp := s.revision.Catalog.ByRef(v.Form.Get("ref"))
	if !s.shows(cp) {
		return view{}, notFound(nil)
	}
	definition := jsontext.Value(slices.Clone(cp.Listing()))
	description, _ := payload.String(payload.Get(definition, "description"))
	err = definition.Indent(jsontext.WithIndent("  "))
	return view{Template: "checkpoint", Title: cp.Ref(), Section: "Catalog", Data: map[string]any{
		"Entry": s.entry(cp), "Description": description, "Definition": string(definition), "Auditor": s.own == nil,
	}}, err
}
