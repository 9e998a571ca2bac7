package fleet

import (
	"maps"
	"slices"
)

// Published returns the keys of all that a service offered at its last check, pinned or not, sorted.
func (f *Fleet) Published(service string) []string {
	if s := (*f.services.Load())[service]; s != nil {
		return slices.Sorted(maps.Keys(s.view.Load().live))
	}
	return nil
}
