package console

import (
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/upstream"
)

func (c *console) connectionsPage(v *visit) (view, error) {
	type row struct {
		Service, Host string
		Since         time.Time
	}
	revision, _, err := c.gate.Current(v.Context())
	var rows []row
	for _, name := range slices.Sorted(maps.Keys(revision.Services)) {
		if s := c.gate.Linkable(name); s != nil && err == nil {
			rows = append(rows, row{Service: name, Host: s.URL.Host})
			rows[len(rows)-1].Since, err = s.Connected(v.Context(), v.who.ID)
		}
	}
	return view{Template: "connections", Title: "Connections", Section: "Connections", Data: rows}, err
}

func (c *console) linkable(v *visit) (*upstream.Service, error) {
	_, _, err := c.gate.Current(v.Context())
	if s := c.gate.Linkable(v.PathValue("service")); s != nil && err == nil {
		return s, nil
	}
	return nil, notFound(err)
}

// attemptCookie ties a sign-in at a service to the browser that began it.
func attemptCookie(s *upstream.Service) string { return "-to-" + s.Name }

// link takes a passkey: whoever chooses the account at the service chooses where this person's agents put their data.
func (c *console) link(v *visit) (reply, error) {
	s, err := c.linkable(v)
	if err != nil {
		return reply{}, err
	}
	return c.withPasskey(v, "link", s.Name, func(*store.Tx) error { return nil }, func() (reply, error) { return c.leaveFor(v, s) })
}

// leaveFor sends the person to a service's own sign-in.
func (c *console) leaveFor(v *visit, s *upstream.Service) (reply, error) {
	// Each service has its own address to return to, so that none can be given another's code.
	address, cookie, err := s.Begin(v.Context(), v.who.ID, v.who.Actor(), c.people.Origin()+gate.ConnectionsPage+"/"+s.Name+"/return")
	if err != nil {
		return reply{}, c.notLinked(s, err)
	}
	c.setCookie(v, attemptCookie(s), cookie, upstream.ConnectTime)
	return reply{Next: address}, nil
}

func (c *console) linkReturn(v *visit) error {
	s, err := c.linkable(v)
	if err != nil {
		return err
	}
	if err := s.Finish(v.Context(), v.who.ID, v.who.SignIn, c.readCookie(v, attemptCookie(s)), v.Form); err != nil {
		return c.notLinked(s, err)
	}
	c.dropCookie(v, attemptCookie(s))
	v.redirect(gate.ConnectionsPage)
	return nil
}

func (c *console) notLinked(s *upstream.Service, err error) error {
	return evidence.Refusal("the service " + s.Name + " was not connected: " + c.gate.Scrub(err.Error()))
}

func (c *console) unlink(v *visit) (reply, error) {
	s, err := c.linkable(v)
	if err == nil {
		err = s.Disconnect(v.Context(), v.who.ID, v.who.Actor())
	}
	return reply{Next: gate.ConnectionsPage}, err
}
