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
	maxRows    = 200
	endedShown = 7 * 24 * time.Hour
)

// A listing is the first rows of a longer list. It says how many it leaves out.
type listing[T any] struct {
	Rows []T
	More int
}

func firstRows[T any](rows []T, keep func(T) bool) listing[T] {
	rows = slices.DeleteFunc(rows, func(row T) bool { return !keep(row) })
	return listing[T]{rows[:min(len(rows), maxRows)], max(0, len(rows)-maxRows)}
}

// managed selects what the person may see and end: everyone's for an admin.
func (v *visit) managed() identity.Selection {
	if v.who.Admin() {
		return identity.Selection{}
	}
	return identity.Selection{Account: v.who.ID}
}

func (c *console) agentsPage(v *visit) (view, error) {
	delegations, err1 := c.home.Identity.List(v.Context(), v.managed())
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

func mentions(query string, names ...string) bool {
	return strings.Contains(strings.ToLower(strings.Join(names, " ")), strings.ToLower(query))
}

func (c *console) revokeDelegation(v *visit) (reply, error) {
	which := v.managed()
	which.ID = v.PathValue("id")
	_, err := c.home.Identity.Revoke(v.Context(), which, v.who.Actor())
	if errors.Is(err, identity.ErrNoDelegation) {
		err = evidence.ErrNotFound
	}
	return reply{Next: agentsPath}, err
}

// narrowDelegation takes no passkey, like all that only takes away.
func (c *console) narrowDelegation(v *visit) (reply, error) {
	which := v.managed()
	which.ID = v.PathValue("id")
	entries := func(field string) (list []string) {
		for line := range strings.Lines(v.PostForm.Get(field)) {
			if line = strings.TrimSpace(line); line != "" {
				list = append(list, line)
			}
		}
		return list
	}
	by := policy.Scope{Checkpoints: entries("checkpoints"), Resources: entries("resources"), ReadOnly: v.PostForm.Has("read_only")}
	_, err := c.home.Narrow(v.Context(), which, by, v.who.Actor())
	if errors.Is(err, identity.ErrNoDelegation) {
		err = evidence.ErrNotFound
	}
	return reply{Next: agentsPath}, err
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
