package catalog

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// Public returns how many segments of a resource of checkpoint k may be logged in
// clear, and false if all may. An argument is sensitive if it takes an alias, is
// marked so, or has the name of a field that is withheld by name: by any checkpoint
// of the same service, since they share their records, or according to withheld.
func (c *Catalog) Public(k *Checkpoint, id string, withheld func(field string) bool) (segments int, private bool) {
	c.sensitiveOnce.Do(c.findSensitive)
	if k.Compile() != nil {
		return 0, true
	}
	names := c.sensitive[k.Service]
	sensitive := func(a resource.Argument) bool {
		last := strings.ToLower(a.Name[len(a.Name)-1])
		return names[last] || withheld(last) || k.Input[a.Name[0]].Sensitive || k.Input[a.Name[0]].Alias != "" || k.Input[a.String()].Alias != ""
	}
	for _, t := range k.compiled.templates {
		if !slices.ContainsFunc(t.Arguments(), sensitive) {
			continue
		}
		if n, ok := t.Private(id, sensitive); ok && (!private || n < segments) {
			segments, private = n, true
		}
	}
	return segments, private
}

func (c *Catalog) findSensitive() {
	c.sensitive = map[string]map[string]bool{}
	for _, k := range c.All() {
		exposure, _ := k.Exposure() // one that fails cannot be called
		for _, name := range exposure.Withheld() {
			if c.sensitive[k.Service] == nil {
				c.sensitive[k.Service] = map[string]bool{}
			}
			c.sensitive[k.Service][name] = true
		}
	}
}
