package catalog

import (
	"errors"
	"fmt"
	"strconv"
)

// Key tells apart what one service offers at the same time: it is the name and,
// where the service numbers its own versions, the number, as in "refund@2".
func (p Published) Key() string {
	if p.Version == 0 {
		return p.Name
	}
	return p.Name + "@" + strconv.Itoa(p.Version)
}

// Key is that of what c was pinned from.
func (c *Checkpoint) Key() string { return c.published().Key() }

// ByKey finds what a service's key is pinned as now. It is nil if there is none.
func (c *Catalog) ByKey(service, key string) *Checkpoint {
	if v := c.byRef[service+"/"+key]; v != nil && v.Numbered {
		return v
	}
	if v := c.byID[service+"/"+key]; v != nil && !v.Numbered {
		return v
	}
	return nil
}

// toolName is the MCP name that c gets unless that needs repair. A numbered
// version always has its number in it, so that no later one changes what a name means.
func (c *Checkpoint) toolName() string {
	if c.Numbered {
		return c.Prefix + c.Name + "_v" + strconv.Itoa(c.Version)
	}
	return c.Prefix + c.Own()
}

// number gives c, which follows old, the service's own number if it has one.
// Only the service can make such a version, so the operator's settings change in place.
func (c *Checkpoint) number(version int, old, newest *Checkpoint) error {
	c.Numbered = version != 0
	switch {
	case newest != nil && newest.Numbered != c.Numbered:
		return errors.New("it is pinned from another kind of service, with other version numbers; give the service a new name")
	case !c.Numbered:
		return nil
	case old != nil && old.Fingerprint != c.Fingerprint:
		return fmt.Errorf("version %d is pinned with other content; the service must publish a new version", version)
	case old == nil && newest != nil:
		c.Proposal = c.Proposal.noMilderThan(newest.Proposal)
	}
	if c.Version = version; old != nil {
		c.Tasks = old.Tasks
	}
	return nil
}
