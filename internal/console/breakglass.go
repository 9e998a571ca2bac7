package console

import (
	"errors"
	"maps"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/review"
)

const breakGlassPath = root + "break-glass"

func (c *console) breakGlassPage(v *visit) (view, error) {
	revision, _, err := c.gate.Current(v.Context())
	if err != nil {
		return view{}, err
	}
	var offered []*policy.BreakGlass
	for i := range revision.BreakGlass {
		if b := &revision.BreakGlass[i]; b.Offered(v.who.Account) {
			offered = append(offered, b)
		}
	}
	openings, err1 := c.desk.Openings(v.Context(), v.who, true)
	own, err2 := c.ownAgents(v)
	return view{Template: "break_glass", Title: "Break-glass", Section: "Break-glass", Data: map[string]any{
		"Offered": offered, "Openings": openings, "Delegations": own,
	}}, errors.Join(err1, err2)
}

func (c *console) openingPage(v *visit) (view, error) {
	o, revision, err := c.desk.Opening(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	_, blocked := o.Next(v.who.Account, revision.Account)
	data := map[string]any{
		"Opening": o, "Blocked": blocked, "MayClose": v.who.Admin() || o.Concerns(v.who.Account),
		"Auditor": v.who.Auditor(), "Unreviewable": o.Reviewable(v.who.ID),
	}
	if v.who.Auditor() && !o.Opened.IsZero() {
		calls, err := c.callsUnder(v, o)
		if err != nil {
			return view{}, err
		}
		maps.Copy(data, calls)
	}
	return view{Template: "break_glass_request", Title: "Break-glass " + o.Name, Section: "Break-glass", Data: data}, nil
}

// callsUnder gives a page of the decisions that rested on an opening, newest first.
func (c *console) callsUnder(v *visit, o *evidence.Opening) (map[string]any, error) {
	page, _, err := v.filter()
	if err == nil {
		err = c.noteReading(v, map[string]string{"break_glass": o.ID})
	}
	if err != nil {
		return nil, err
	}
	filter := o.Calls()
	filter.Kind, filter.To, filter.Newest, filter.Limit = audit.Decision, page.To, true, maxRows+1
	entries, err := c.search(v, filter)
	var older int64
	if len(entries) > maxRows {
		entries = entries[:maxRows]
		older = entries[maxRows-1].Index
	}
	return map[string]any{"Calls": explainAll(entries), "Older": older}, err
}

// step makes the route of an act on break-glass that takes a passkey.
func (c *console) step(of func(*visit) review.Step) func(*visit) (reply, error) {
	return func(v *visit) (reply, error) {
		answer, given := v.answer()
		if !given {
			return ask(c.desk.BeginStep(v.Context(), v.who, of(v)))
		}
		id, err := c.desk.FinishStep(v.Context(), v.who, of(v), answer)
		return reply{Next: breakGlassPath + "/" + id}, err
	}
}

func (c *console) requesting(v *visit) review.Step {
	return c.desk.Requesting(v.Context(), v.who, v.PostForm.Get("name"), v.PostForm.Get("delegation"), v.PostForm.Get("reason"))
}

func (c *console) approving(v *visit) review.Step {
	return c.desk.Approving(v.Context(), v.who, v.PathValue("id"))
}

func (c *console) reviewing(v *visit) review.Step {
	return c.desk.Reviewing(v.Context(), v.who, v.PathValue("id"), v.PostForm.Get("note"))
}

func (c *console) closeOpening(v *visit) (reply, error) {
	return reply{Next: breakGlassPath + "/" + v.PathValue("id")}, c.desk.CloseOpening(v.Context(), v.who, v.PathValue("id"))
}
