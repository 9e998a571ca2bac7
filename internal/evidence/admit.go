package evidence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// noticeWindow is the time in which an agent can cause as many notices as it
// may have approvals pending. Asking and cancelling in a loop floods nobody.
const noticeWindow = 10 * time.Minute

// Call is a call that policy allows, as it stands now.
type Call struct {
	Terms
	Input      []byte
	Held       bool      // its command is stored already
	Deadline   time.Time // of its approval, if it needs a new one
	MaxPending int
	Accounts   Accounts
}

// Verdict is what the evidence says of a call. If it may not run, then either
// Waits or Ended is set, or else its agent has too many approvals pending.
type Verdict struct {
	Runs                       bool
	Challenge, Approval, Grant string // what it runs on, where it needed them
	Mode                       string // the modes of what it runs on
	Input                      []byte // what people saw, if they approved this very command
	Waits, Ended               *Approval
}

// Admit finds and uses the authority for a call, or asks for it. It belongs in
// the commit that admits the call.
func (l *Ledger) Admit(tx *store.Tx, c *Call) (v Verdict, err error) {
	a, err := l.approvalFor(tx, c)
	if err != nil || a != nil && !a.State.Open() {
		return Verdict{Ended: a}, err
	}
	if !c.Need.Requester.IsZero() {
		if v.Challenge, err = l.stepUp(tx, c, a); err != nil {
			return v, err
		}
		c.StepUp = v.Challenge == ""
	}
	if a != nil && a.StepUp != c.StepUp {
		a.StepUp = c.StepUp
		if err := l.settle(tx, a, c.Accounts); err != nil {
			return v, err
		}
	}
	if !c.StepUp {
		if err := l.authorize(tx, c, a, &v); err != nil || v.Runs {
			return v, err
		}
	}
	if a == nil {
		a, err = l.open(tx, c)
	}
	return Verdict{Waits: a}, err
}

// stepUp returns the challenge by which the requester's person is authenticated
// for a call, or "". Where that is all that is asked, the modes bound it as
// they would a grant.
func (l *Ledger) stepUp(tx *store.Tx, c *Call, a *Approval) (string, error) {
	want := c.Need.Requester
	if !needsVotes(c.Need) {
		if c.Need.SingleUse && (a == nil || a.State != Approved) {
			return "", nil
		}
		want.MaxAge = Shorter(want.MaxAge, c.Need.Lifetime)
	}
	return l.authenticated(tx, c.Session, want)
}

// approvalFor returns the call's approval, having ended it if it no longer
// holds. For a new call that is the rejection of an identical one, once, so
// that an agent which only ever repeats itself also hears the reason.
func (l *Ledger) approvalFor(tx *store.Tx, c *Call) (*Approval, error) {
	a, err := l.Load(tx, ApprovalOf(c.Command))
	if err != nil {
		return nil, err
	}
	if a != nil {
		return a, l.Recheck(tx, a, a.change(&c.Binding), c.Need, c.Accounts)
	}
	if c.Held {
		return nil, nil
	}
	a, err = first(l.approvals(tx.Now())(tx.Query(selectApprovals+
		`WHERE session = $1 AND digest = $2 AND state IN ('rejected', 'revoked') AND NOT told ORDER BY id DESC LIMIT 1`, c.Session, c.Digest)))
	if a == nil {
		return nil, err
	}
	return a, Told(tx, a.Command)
}

// Told notes that an agent has heard how a command's approval ended.
func Told(tx *store.Tx, commandID string) error {
	_, err := tx.Exec(`UPDATE approvals SET told = TRUE WHERE id = $1 AND ended > 0`, ApprovalOf(commandID))
	return err
}

// Recheck ends an approval that has expired, whose binding has changed in the
// way named, or whose votes are not enough for what is needed now.
func (l *Ledger) Recheck(tx *store.Tx, a *Approval, changed string, need policy.Requirement, accounts Accounts) (err error) {
	if a.State.Open() {
		if changed == "" {
			changed, err = a.lapsed(tx, need, accounts)
		}
		if changed == "" || err != nil {
			return err
		}
		a.State, a.Reason = Invalidated, changed
	}
	return End(tx, a.ID, a.State, a.Reason, "")
}

// lapsed names the first reason why what people decided under t does not hold
// for a call that has this need, or is "".
func (t *Terms) lapsed(tx *store.Tx, need policy.Requirement, accounts Accounts) (string, error) {
	people := func(need policy.Requirement) int { return slices.Concat(Stages(need)...).Seats() }
	switch {
	case need.Exceeds(t.Need), people(need) > people(t.Need):
		return "policy_asks_more", nil
	case !t.votesCount(accounts):
		return "approver_not_eligible", nil
	}
	for _, vote := range t.Votes {
		if stands, err := Stands(tx, vote.Challenge); !stands {
			return "passkey_removed", err
		}
	}
	return "", nil
}

// authorize fills in v if the call may run: on its own approval a, on nobody's
// say, or on a standing grant.
func (l *Ledger) authorize(tx *store.Tx, c *Call, a *Approval, v *Verdict) (err error) {
	var g *Grant
	if a != nil && a.State == Approved {
		g, err = l.consume(tx, a.ID)
	} else if needsVotes(c.Need) {
		g, err = l.covering(tx, c)
	}
	if err != nil || g == nil && needsVotes(c.Need) {
		return err
	}
	v.Runs, v.Mode = true, mode(c.Need, g)
	if g != nil {
		v.Grant, v.Approval, v.Challenge = g.ID, g.Approval, cmp.Or(g.challenge(), v.Challenge)
	}
	if a == nil {
		return nil
	}
	if v.Input, err = l.input(a.ID, tx.QueryRow(selectInput, a.ID)); err != nil {
		return err
	}
	return End(tx, a.ID, Used, "", "")
}

// mode names the limits of the authority that a call runs on: g, or with none
// its session's step-up. A person may have given more than one use.
func mode(need policy.Requirement, g *Grant) string {
	switch {
	case g == nil:
		need.SessionBound, need.Lifetime = true, Shorter(need.Lifetime, need.Requester.MaxAge)
	case g.Standing == nil:
		need.SingleUse = true
	case g.Standing.Session:
		need.SessionBound = true
	default:
		need.SessionBound, need.Lifetime = true, Briefly
	}
	return need.Mode()
}

func needsVotes(need policy.Requirement) bool { return need.Confirm || len(need.Approvals) > 0 }

// covering returns a standing grant for the call, or nil. A rule that was not
// among the reasons which people were shown makes them look again.
func (l *Ledger) covering(tx *store.Tx, c *Call) (*Grant, error) {
	if c.Need.SingleUse {
		return nil, nil
	}
	held, err := l.standingGrants(tx, c.Session)
	for _, g := range held {
		if !g.Standing.covers(&c.Binding) || g.Route.change(&c.Route) != "" || !subset(c.Need.Rules, g.Need.Rules) {
			continue
		}
		if reason, err := g.lapsed(tx, c.Need, c.Accounts); reason == "" || err != nil {
			return g, err
		}
	}
	return nil, err
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// open asks for approval of a call. It returns nil if the agent may not.
func (l *Ledger) open(tx *store.Tx, c *Call) (*Approval, error) {
	var pending, recent int
	err := tx.QueryRow(`SELECT (SELECT COUNT(*) FROM approvals WHERE account = $1 AND agent = $2 AND ended = 0 AND expires > $3),
		(SELECT COUNT(*) FROM (SELECT 1 FROM approvals WHERE account = $1 AND agent = $2 AND created > $4 LIMIT $5) recent)`,
		c.Account, c.Agent, tx.Now().UnixMilli(), tx.Now().Add(-noticeWindow).UnixMilli(), c.MaxPending).Scan(&pending, &recent)
	if err != nil || pending >= c.MaxPending {
		return nil, err
	}
	a := &Approval{ID: ApprovalOf(c.Command), State: Pending, Created: tx.Now(), Expires: c.Deadline, Terms: c.Terms}
	if _, err := tx.Exec(`INSERT INTO approval_inputs (approval, input) VALUES ($1, $2)`, a.ID, l.keys.Seal("approval input "+a.ID, c.Input)); err != nil {
		return nil, err
	}
	if err := l.save(tx, a, c.Accounts); err != nil || recent >= c.MaxPending {
		return a, err
	}
	return a, a.announce(tx, c.Accounts)
}

// Awaiting returns a delegation's commands with this digest whose approval is open.
func (l *Ledger) Awaiting(ctx context.Context, delegation, digest string) ([]string, error) {
	ids, err := store.Collect(store.One[string])(l.store.Query(ctx, `SELECT a.id FROM sessions s JOIN approvals a ON a.session = s.id
		WHERE s.delegation = $1 AND s.ended = 0 AND a.digest = $2 AND a.ended = 0 AND a.expires > $3`, delegation, digest, time.Now().UnixMilli()))
	for i, id := range ids {
		ids[i] = commandOf(id)
	}
	return ids, err
}
