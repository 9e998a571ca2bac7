package console

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/fleet"
)

const servicesPath = root + "services"

func (c *console) servicesPage(v *visit) (view, error) {
	type row struct {
		fleet.State
		Paused bool
	}
	state, err := c.home.Authority.State(v.Context())
	var rows []row
	for _, service := range c.gate.Services() {
		rows = append(rows, row{service, slices.Contains(state.Paused, service.Service)})
	}
	return view{Template: "services", Title: "Services", Section: "Services", Data: map[string]any{
		"Services": rows, "Paused": state.IsPaused(authority.Everything), "Admin": v.who.Admin(), "Revision": state.Revision,
	}}, err
}

func (c *console) pause(v *visit) (reply, error) {
	service := cmp.Or(v.PostForm.Get("service"), authority.Everything)
	revision, _, err := c.gate.Current(v.Context())
	if err != nil || service != authority.Everything && revision.Services[service] == nil {
		return reply{}, notFound(err)
	}
	return reply{Next: servicesPath}, c.home.Authority.Pause(v.Context(), service, v.who.Actor())
}

// resume gives authority back, so unlike a pause it takes a passkey.
func (c *console) resume(v *visit) (reply, error) {
	service := cmp.Or(v.PostForm.Get("service"), authority.Everything)
	return c.withPasskey(v, "resume", service,
		func(tx *store.Tx) error { return authority.ResumeIn(tx, service, v.who.Actor()) },
		func() (reply, error) { return reply{Next: servicesPath}, nil })
}
