package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// A Catalog is every version ever pinned. It never changes. Its zero value is empty.
type Catalog struct {
	versions, serving   []*Checkpoint
	byRef, byID, byTool map[string]*Checkpoint

	prose []*Checkpoint
	uris  map[string]*uris // by service

	sensitiveOnce sync.Once
	sensitive     map[string]map[string]bool // by service, the fields that some output withholds by name
}

// New makes a catalog of the given versions, which it keeps.
func New(versions ...*Checkpoint) (*Catalog, error) {
	c := &Catalog{versions: slices.Clone(versions), byRef: map[string]*Checkpoint{}, byID: map[string]*Checkpoint{}, byTool: map[string]*Checkpoint{}}
	c.uris = map[string]*uris{}
	slices.SortFunc(c.versions, func(a, b *Checkpoint) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	for i, v := range c.versions {
		if v.id == "" {
			v.id, v.ref = v.ID(), v.Ref()
		}
		if c.byRef[v.ref] != nil {
			return nil, fmt.Errorf("%q is pinned twice", v.ref)
		}
		c.byRef[v.ref] = v
		if superseded := i+1 < len(c.versions) && c.versions[i+1].ID() == v.id; superseded != v.Retired && !v.Numbered {
			return nil, fmt.Errorf("%q must be retired exactly if a later version is pinned", v.ref)
		}
		if v.Retired {
			continue
		}
		if other := c.byTool[v.Tool]; other != nil {
			return nil, fmt.Errorf("%q and %q have the same tool name", other.ref, v.ref)
		}
		c.byID[v.id], c.byTool[v.Tool] = v, v
		if c.serving = append(c.serving, v); v.Kind.IsProse() {
			c.indexProse(v)
		}
	}
	return c, nil
}

// ByRef finds "shop/refund@3", retired or not. It is nil if there is none.
func (c *Catalog) ByRef(ref string) *Checkpoint { return c.byRef[ref] }

// ByID finds the newest serving version of "shop/refund". It is nil if there is none.
func (c *Catalog) ByID(id string) *Checkpoint { return c.byID[id] }

// ByTool finds the serving version with an MCP name. It is nil if there is none.
func (c *Catalog) ByTool(name string) *Checkpoint {
	if v := c.byTool[name]; v != nil && !v.Kind.IsProse() {
		return v
	}
	return nil
}

// All lists the serving versions by service and name. The caller must not change it.
func (c *Catalog) All() []*Checkpoint { return slices.Clip(c.serving) }

// Versions is like All, with the retired versions too.
func (c *Catalog) Versions() []*Checkpoint { return slices.Clip(c.versions) }
