package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/page"
)

// connectPath is the one page that keeps its opener, to which it hands a ticket.
const connectPath = root + "connect"

var lifetimes = map[string]time.Duration{"15m": 15 * time.Minute, "1h": time.Hour, "8h": 8 * time.Hour}

// site is a page that asks to be connected, and what its person can choose from.
type site struct {
	Origin, Service string
	Agents          []*identity.Delegation
	Checkpoints     []*catalog.Checkpoint // that the account could call
	Connection      *page.Connection      // the one in force, if any
}

func (c *console) site(v *visit) (*site, error) {
	revision, _, err := c.gate.Current(v.Context())
	s := &site{Origin: v.Form.Get("origin")}
	if s.Service = revision.PageService(s.Origin); err == nil && s.Service == "" {
		err = forbidden("this site is not one of Postern's pages. An operator can list it under page.origins")
	}
	if err != nil || v.who == nil {
		return s, err
	}
	for _, cp := range revision.Catalog.All() {
		if cp.Service == s.Service && authorizes(revision, v.who.Account, cp) {
			s.Checkpoints = append(s.Checkpoints, cp)
		}
	}
	open, err := page.Connections(v.Context(), c.home.Store, v.who.ID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(open, func(o *page.Connection) bool { return o.Origin == s.Origin && o.Service == s.Service }); i >= 0 {
		s.Connection = open[i]
	}
	s.Agents, err = c.ownAgents(v)
	slices.Reverse(s.Agents)
	return s, err
}

// connectPage has its own sign-in, since a visit to any other page would cut the window off from its opener.
func (c *console) connectPage(v *visit) (view, error) {
	s, err := c.site(v)
	if err == nil && v.who == nil {
		v.Form.Set("next", v.URL.RequestURI())
		return c.signInPage(v)
	}
	return view{Template: "connect", Title: "Connect an agent", Data: s}, err
}

// connect gives authority, so it takes a passkey, which signs what the person chose.
func (c *console) connect(v *visit) (reply, error) {
	s, err := c.site(v)
	if err != nil {
		return reply{}, err
	}
	delegation, scope, lifetime := v.PostForm.Get("delegation"), v.PostForm.Get("scope"), v.PostForm.Get("lifetime")
	i := slices.IndexFunc(s.Agents, func(d *identity.Delegation) bool { return d.ID == delegation })
	if i < 0 || lifetimes[lifetime] == 0 || scope != "read" && scope != "write" {
		return reply{}, evidence.Refusal("choose one of your own agents, what it may do and for how long")
	}
	chosen := strings.Join([]string{s.Origin, s.Service, delegation, scope, lifetime}, " ")
	var ticket string
	return c.withPasskey(v, "connect", chosen, func(tx *store.Tx) (err error) {
		connection := page.Connection{
			Service: s.Service, Origin: s.Origin, Account: v.who.ID, Agent: s.Agents[i].Agent, Delegation: delegation,
			ReadOnly: scope == "read", Expires: tx.Now().Add(lifetimes[lifetime]),
		}
		ticket, err = connection.Begin(tx, v.who.Actor())
		return err
	}, func() (reply, error) { return reply{Ticket: ticket}, nil })
}

// rejoin lets one more tab into a connection that the person has made, and gives no agent more than it has.
func (c *console) rejoin(v *visit) (done reply, err error) {
	s, err := c.site(v)
	if err != nil || s.Connection == nil {
		return done, notFound(err)
	}
	err = c.home.Store.Write(v.Context(), func(tx *store.Tx) (err error) {
		done.Ticket, err = s.Connection.Ticket(tx)
		return err
	})
	return done, err
}

func (c *console) disconnect(v *visit) (reply, error) {
	return reply{Next: agentsPath}, c.home.Store.Write(v.Context(), func(tx *store.Tx) error {
		return page.End(tx, v.who.ID, v.PostForm.Get("origin"), v.who.Actor())
	})
}

func openerPolicy(r *http.Request) string {
	if r.URL.Path == connectPath {
		return "unsafe-none"
	}
	return "same-origin"
}
