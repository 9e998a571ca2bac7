package console

import (
	"errors"
	"slices"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/evidence"
)

func (c *console) alertsPage(v *visit) (view, error) {
	all, err := alert.List(v.Context(), c.home.Store, true)
	return view{Template: "alerts", Title: "Alerts", Section: "Alerts", Data: map[string]any{
		"Waiting": firstRows(slices.Clone(all), func(a *alert.Alert) bool { return a.Acknowledged.IsZero() }),
		"Earlier": firstRows(all, func(a *alert.Alert) bool { return !a.Acknowledged.IsZero() }),
	}}, err
}

func (c *console) acknowledge(v *visit) (reply, error) {
	err := alert.Acknowledge(v.Context(), c.home.Store, v.PostForm["id"], v.who.Actor())
	if errors.Is(err, alert.ErrNone) {
		err = evidence.Refusal(err.Error())
	}
	return reply{Next: alert.Page}, err
}

// warn puts into the frame what needs this person's attention during and after an incident.
func (c *console) warn(v *visit, f *frame) (err error) {
	if f.Openings, err = c.desk.Openings(v.Context(), v.who, false); err != nil {
		return err
	}
	if revision, _ := c.gate.Revision(); len(revision.BreakGlass) == 0 && len(f.Openings) == 0 && f.Section != "Break-glass" {
		f.Sections = slices.DeleteFunc(f.Sections, func(s section) bool { return s.Path == breakGlassPath })
	}
	if v.who.Auditor() {
		f.Alerts, err = alert.Waiting(v.Context(), c.home.Store)
	}
	return err
}
