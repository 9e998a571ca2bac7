package gate

import "github.com/postern/postern/internal/upstream"

// ConnectionsPage is where people sign in at services.
const ConnectionsPage = "/console/connections"

func (g *Gate) askToConnect(r *request) *Refusal {
	page := g.ConsoleOrigin() + ConnectionsPage
	refusal := refuse(AuthenticationRequired, "Your user has not connected their account to %s. Show them this page, and make the call again once they have: %s",
		r.checkpoint.Service, page).because("not_linked")
	refusal.URL = page
	return refusal
}

// Linkable gives a service at which each account's person signs in, or nil.
func (g *Gate) Linkable(service string) *upstream.Service { return g.fleet.Linkable(service) }
