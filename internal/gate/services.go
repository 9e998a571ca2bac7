package gate

import "github.com/postern/postern/internal/target/fleet"

// Services returns the condition of each service, as this node sees it.
func (g *Gate) Services() []fleet.State { return g.fleet.States() }
