package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// A Pinning is one service as it is now, for Plan.
type Pinning struct {
	Service   string
	Prefix    string // of its tool names
	Published []Published
	Settings  func(name string) Settings // the operator's; nil for none
	Pattern   string                     // of "service/name", of the name or of the service; empty for all
	Used      map[string]int             // by "service/name", the highest version that was ever given out
}

// Plan returns what pinning a service would change, in order of name, and the
// catalog that would result. A checkpoint that is missing or unusable keeps its pin.
func (c *Catalog) Plan(p Pinning) ([]Change, *Catalog, error) {
	offered := map[string][]Published{}
	for _, old := range c.serving {
		if old.Service == p.Service {
			offered[old.Key()] = nil
		}
	}
	for _, published := range p.Published {
		offered[published.Key()] = append(offered[published.Key()], published)
	}
	var changes []Change
	for _, key := range slices.Sorted(maps.Keys(offered)) {
		name, old := key, c.ByKey(p.Service, key)
		if offers := offered[key]; offers != nil {
			name = offers[0].Name
		} else if old != nil {
			name = old.Name
		}
		id := p.Service + "/" + name
		if p.Pattern == "" || p.Pattern == p.Service || resource.Glob(p.Pattern, id) || resource.Glob(p.Pattern, name) {
			changes = append(changes, p.change(key, old, c.byID[id], offered[key]))
		}
	}
	c.nameTools(changes)

	superseded := map[*Checkpoint]bool{}
	var versions []*Checkpoint
	for _, change := range changes {
		if change.New != nil {
			change.New.Digest = change.New.digest()
			superseded[change.Old] = true
			versions = append(versions, change.New)
		}
	}
	for _, v := range c.versions {
		switch {
		case !superseded[v]:
			versions = append(versions, v)
		case !v.Numbered:
			versions = append(versions, v.retired())
		}
	}
	next, err := New(versions...)
	return changes, next, err
}

func (p Pinning) change(key string, old, newest *Checkpoint, offers []Published) Change {
	change := Change{ID: p.Service + "/" + key, Old: old, Kind: Missing}
	var next *Checkpoint
	if len(offers) > 0 {
		change.Kind = Unusable
		if change.Err = usable(offers); change.Err == nil {
			next, change.Err = p.version(offers[0], Propose(offers[0]), old, newest)
		}
	}
	if change.Err == nil && len(offers) > 0 {
		change.Kind = Unchanged
	} else if old != nil {
		// The configuration must agree with the lock file even while the service does
		// not offer the checkpoint, so new settings apply to the pinned definition.
		var err error
		next, err = p.version(old.published(), old.Proposal, old, newest)
		change.Err = cmp.Or(change.Err, err)
	}
	switch {
	case next == nil:
	case old == nil:
		change.Kind, change.New = Added, next
	case next.Fingerprint != old.Fingerprint:
		change.Kind, change.New = ChangedDefinition, next
	default:
		change.Kind, change.New = ChangedSettings, next
	}
	return change
}

func usable(offers []Published) error {
	p := offers[0]
	for _, other := range offers[1:] {
		if other.Fingerprint() != p.Fingerprint() {
			return errors.New("the service publishes two different definitions under this name")
		}
	}
	if p.Name == "" || !utf8.ValidString(p.Name) {
		return errors.New("its name is empty or not UTF-8")
	}
	if _, err := payload.Parse(p.Definition); err != nil || p.Definition.Kind() != '{' {
		return fmt.Errorf("its definition cannot be read: %w", cmp.Or(err, errors.New("not a JSON object")))
	}
	if _, err := payload.Parse(p.Binding); err != nil && len(p.Binding) > 0 {
		return fmt.Errorf("its binding cannot be read: %w", err)
	}
	return nil
}

// version makes the version that follows old. It is nil if old will still do.
func (p Pinning) version(published Published, proposal Settings, old, newest *Checkpoint) (*Checkpoint, error) {
	var operator Settings
	if p.Settings != nil {
		operator = p.Settings(published.Key())
	}
	next := &Checkpoint{
		Service: p.Service, Name: published.Name, Version: p.Used[p.Service+"/"+published.Name] + 1, Kind: published.Kind, Prefix: p.Prefix, Proposal: proposal,
		Definition: compact(published.Definition), Binding: compact(published.Binding), Fingerprint: published.Fingerprint(),
	}
	if old != nil {
		next.Version, next.Proposal = max(next.Version, old.Version+1), proposal.noMilderThan(old.Proposal)
		if old.Prefix == p.Prefix {
			next.Tool = old.Tool
		}
	}
	if err := next.number(published.Version, old, newest); err != nil {
		return nil, err
	}
	next.Settings = Effective(operator, next.Proposal)
	if next.Tool != "" && next.Fingerprint == old.Fingerprint && next.Equal(old.Settings) && old.Matches(operator) {
		return nil, nil
	}
	if err := next.Compile(); err != nil {
		return nil, err
	}
	return next, nil
}

const maxToolName = 64

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// nameTools names the new versions that inherit no name. A name in use is never
// taken away, and names that need no repair choose first.
func (c *Catalog) nameTools(changes []Change) {
	given := map[string]bool{}
	for _, repair := range []bool{false, true} {
		for _, change := range changes {
			v := change.New
			if v == nil || v.Tool != "" {
				continue
			}
			if v.Kind == Resource { // agents know it by its URI
				v.Tool = Resource.namespace() + change.ID
				continue
			}
			taken := func(name string) bool {
				return given[name] || c.byTool[name] != nil && c.byTool[name] != change.Old
			}
			stem := notInToolName.ReplaceAllString(v.toolName(), "_")
			if strings.HasPrefix(strings.ToLower(stem), "postern_") {
				stem = "x_" + stem
			}
			space := v.Kind.namespace()
			name := stem
			for n := 0; len(name) > maxToolName || taken(space+name); n++ {
				sum := hash(fmt.Appendf(nil, "%d %s", n, change.ID))
				name = stem[:min(len(stem), maxToolName-7)] + "_" + sum[len(sum)-6:]
			}
			if repair || name == v.toolName() {
				v.Tool, given[space+name] = space+name, true
			}
		}
	}
}
