package console

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/target/page"
)

const (
	agentsPath = root + "agents"
	endedShown = 7 * 24 * time.Hour
)

func (c *console) agentsPage(v *visit) (view, error) {
	delegations, err1 := c.home.Identity.List(v.Context(), identity.Selection{Account: v.who.Managed()})
	sessions, err2 := c.desk.Sessions(v.Context(), v.who)
	grants, err3 := c.desk.Grants(v.Context(), v.who)
	pages, err4 := page.Connections(v.Context(), c.home.Store, v.who.ID)
	now, query := time.Now(), strings.TrimSpace(v.Form.Get("q"))
	slices.Reverse(delegations)
	return view{Template: "agents", Title: "Agents", Section: "Agents", Data: map[string]any{
		"Who": v.who, "Now": now, "Query": query, "Pages": pages,
		"Delegations": firstRows(delegations, func(d *identity.Delegation) bool {
			recent := now.Sub(d.Expires) < endedShown && (d.Revoked.IsZero() || now.Sub(d.Revoked) < endedShown)
			return recent && mentions(query, d.Account, d.Agent)
		}),
		"Sessions": firstRows(sessions, func(s *evidence.Session) bool { return mentions(query, s.Account, s.Agent) }),
		"Grants":   firstRows(grants, func(g *evidence.Grant) bool { return mentions(query, g.Account, g.Agent) }),
	}}, errors.Join(err1, err2, err3, err4)
}

// ownAgents returns the person's active delegations, oldest first.
func (c *console) ownAgents(v *visit) ([]*identity.Delegation, error) {
	own, err := c.home.Identity.List(v.Context(), identity.Selection{Account: v.who.ID})
	return slices.DeleteFunc(own, func(d *identity.Delegation) bool { return !d.Active(time.Now()) }), err
}

// delegation selects the one in the address, if the person manages it.
func (v *visit) delegation() identity.Selection {
	return identity.Selection{ID: v.PathValue("id"), Account: v.who.Managed()}
}

func afterChange(err error) (reply, error) {
	if errors.Is(err, identity.ErrNoDelegation) {
		err = evidence.ErrNotFound
	}
	return reply{Next: agentsPath}, err
}

func (c *console) revokeDelegation(v *visit) (reply, error) {
	_, err := c.home.Identity.Revoke(v.Context(), v.delegation(), v.who.Actor())
	return afterChange(err)
}

// narrowDelegation takes no passkey, like all that only takes away.
func (c *console) narrowDelegation(v *visit) (reply, error) {
	entries := func(field string) (list []string) {
		for line := range strings.Lines(v.PostForm.Get(field)) {
			if line = strings.TrimSpace(line); line != "" {
				list = append(list, line)
			}
		}
		return list
	}
	by := policy.Scope{Checkpoints: entries("checkpoints"), Resources: entries("resources"), ReadOnly: v.PostForm.Has("read_only")}
	_, err := c.home.Narrow(v.Context(), v.delegation(), by, v.who.Actor())
	return afterChange(err)
}

func (c *console) endSession(v *visit) (reply, error) {
	return reply{Next: agentsPath}, c.desk.EndSession(v.Context(), v.who, v.PathValue("id"))
}

func (c *console) revokeGrant(v *visit) (reply, error) {
	next := agentsPath
	if v.Form.Has("next") {
		next = v.next()
	}
	return reply{Next: next}, c.desk.RevokeGrant(v.Context(), v.who, v.PathValue("id"))
}
