package change

import (
	"context"
	"strconv"
	"time"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
)

// Difference is all that sets two revisions apart.
type Difference struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitzero"` // absent for the files
	*admin.Difference
	Since    time.Time `json:"since"`
	Recorded *Replayed `json:"recorded"`
}

// Diff compares two revisions, where 0 stands for the active one as from, and for the files as to.
func Diff(ctx context.Context, h *home.Home, from, to int64, since time.Time) (_ *Difference, err error) {
	before, after := Side{Number: from}, Side{Number: to}
	if from == 0 {
		if before.Number, _, err = h.Authority.Active(ctx); err != nil {
			return nil, err
		}
	}
	if before.Revision, err = admin.Stored(ctx, h, before.Number); err != nil {
		return nil, err
	}
	if to == 0 {
		after.Revision, err = admin.Check(h.Paths)
	} else {
		after.Revision, err = admin.Stored(ctx, h, to)
	}
	if err != nil {
		return nil, err
	}
	d := &Difference{From: before.Number, To: to, Since: since}
	if d.Difference, err = admin.Compare(ctx, h, before.Revision, after.Revision); err != nil {
		return nil, err
	}
	before.Revision, after.Revision = d.Before, d.After
	d.Recorded, err = Replay(before, after, d.Rules, h.Log.Search(ctx, audit.Filter{Kind: audit.Decision, Action: "invoke", Since: since, Bare: true}))
	return d, err
}

// shownGroups is how many groups of calls a person is shown under one heading.
const shownGroups = 40

// Show prints the difference for a person.
func (d *Difference) Show(o admin.Operator) {
	to := "the files"
	if d.To != 0 {
		to = "revision " + strconv.FormatInt(d.To, 10)
	}
	if d.Before.Source.Equal(d.After.Source) {
		o.Say("Nothing differs between revision %d and %s.", d.From, to)
		return
	}
	o.Say("From revision %d to %s:\n", d.From, to)
	d.Difference.Show(o)
	r := d.Recorded
	o.Say("Of %s recorded since %s, %d would be decided differently, and %d cannot be told.",
		admin.Count(r.Calls, "call"), d.Since.Local().Format("2006-01-02 15:04"), total(r.Different), total(r.Untold))
	showGroups(o, "Decided differently", r.Different)
	showGroups(o, "Cannot be told", r.Untold)
}

func total(groups []Group) (calls int) {
	for _, g := range groups {
		calls += g.Calls
	}
	return calls
}

func showGroups(o admin.Operator, heading string, groups []Group) {
	if len(groups) > 0 {
		o.Say("\n%s:", heading)
	}
	for _, g := range groups[:min(len(groups), shownGroups)] {
		fate, who, last := g.Before+" -> "+g.After, "", ""
		if g.Why != "" && g.Before != "" {
			fate = g.Why + "; perhaps " + fate
		} else if g.Why != "" {
			fate = g.Why
		}
		if g.Account != "" {
			who = " by " + g.Account + "/" + g.Agent
		}
		if g.Resource != "" {
			last = ", on " + g.Resource
		}
		o.Say("  %s of %s%s: %s\n      the last is record %d%s", admin.Count(g.Calls, "call"), g.Checkpoint, who, fate, g.Record, last)
	}
	if len(groups) > shownGroups {
		o.Say("  and %s more, which --json lists", admin.Count(total(groups[shownGroups:]), "call"))
	}
}
