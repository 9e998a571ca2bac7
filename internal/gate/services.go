package gate

import "github.com/postern/postern/internal/target/fleet"

// Services returns the condition of each service, as this node sees it.
func (g *Gate) Services() []fleet.State { return g.fleet.States() }

// Unpinned names what services publish and no operator has accepted, as SERVICE/NAME. The names are the services' own text.
func (g *Gate) Unpinned() (ids []string) {
	pinned := g.state.Load().revision.Catalog
	for _, s := range g.fleet.States() {
		for _, key := range g.fleet.Published(s.Service) {
			if pinned.ByKey(s.Service, key) == nil {
				ids = append(ids, g.Scrub(s.Service+"/"+key))
			}
		}
	}
	return ids
}
