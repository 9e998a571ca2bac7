package evidence

import (
	"cmp"
	"time"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
)

// openingWait is how long a request for break-glass waits for its quorum.
const openingWait = time.Hour

// RequestOpening stores a request that has its scope, reason and need filled in. The challenge is its own person's.
func (l *Ledger) RequestOpening(tx *store.Tx, o Opening, c *Challenge) (id string, err error) {
	if taken, err := store.One[bool](tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM openings WHERE delegation = $1 AND ended = 0)`, o.Delegation)); taken || err != nil {
		return "", cmp.Or[error](err, Refusal("break-glass is already pending or open for this agent; close that first"))
	}
	o.ID, o.State, o.Created, o.Expires = newID("brk_"), Pending, tx.Now(), tx.Now().Add(openingWait)
	o.Votes = []Vote{{Account: o.Account, Stage: Confirmation, Challenge: c.ID, At: c.Proven}}
	o.note(tx, "request", c)
	if err := l.saveOpening(tx, &o); err != nil {
		return "", err
	}
	return o.ID, o.alert(tx, "requested")
}

// ApproveOpening counts the person who proved c, and opens the break-glass if they complete its quorum.
func (l *Ledger) ApproveOpening(tx *store.Tx, o *Opening, c *Challenge, accounts Accounts) error {
	who := accounts(c.Account)
	if who == nil {
		return ErrNotFound
	}
	if _, err := o.Next(who, accounts); err != nil {
		return err
	}
	o.Votes = append(o.Votes, Vote{Account: who.ID, Challenge: c.ID, At: c.Proven})
	o.note(tx, "approve", c)
	if o.Decided(accounts) {
		o.State, o.Opened, o.Expires = Approved, tx.Now(), tx.Now().Add(o.Need.Lifetime)
		o.note(tx, "open", c)
		if err := o.alert(tx, "opened"); err != nil {
			return err
		}
	}
	return l.saveOpening(tx, o)
}

// CloseOpening rejects a pending request, or closes an open one early. Once it has been
// committed, no node admits a call under it.
func CloseOpening(tx *store.Tx, o *Opening, actor string) error {
	switch o.State {
	case Pending:
		return endOpenings(tx, `id = $1`, o.ID, Rejected, "", actor)
	case Approved:
		return endOpenings(tx, `id = $1`, o.ID, Revoked, "", actor)
	}
	return Refusal("this break-glass has already ended")
}

// Reviewable says why an account cannot review the opening now, if it cannot.
func (o *Opening) Reviewable(account string) error {
	switch {
	case !o.Flagged():
		return Refusal("this break-glass was never open, or has been reviewed")
	case o.State.Open():
		return Refusal("this break-glass is still open, so more calls may follow; close it first")
	case account == o.Account:
		return Refusal("this break-glass was yours, so someone else must review it")
	}
	return nil
}

// ReviewOpening records the review of the person who proved c, which takes the flag down.
func (l *Ledger) ReviewOpening(tx *store.Tx, o *Opening, c *Challenge, note string) error {
	if err := o.Reviewable(c.Account); err != nil {
		return err
	}
	o.Review = &Afterword{Account: c.Account, At: tx.Now(), Note: note}
	o.note(tx, "review", c)
	return l.saveOpening(tx, o)
}

func (l *Ledger) saveOpening(tx *store.Tx, o *Opening) error {
	terms, err := l.seal(o.ID, o)
	if err != nil {
		return err
	}
	tx.Bump()
	_, err = tx.Exec(`INSERT INTO openings (id, delegation, state, created, flagged, terms) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, flagged = excluded.flagged, terms = excluded.terms`,
		o.ID, o.Delegation, string(o.State), o.Created.UnixMilli(), o.Flagged(), terms)
	return err
}

// note records a step. People's own words stay out of the log, as all free text does.
func (o *Opening) note(tx *store.Tx, step string, c *Challenge) {
	audit.Done(tx, &audit.Record{
		Action: "break_glass." + step, BreakGlass: o.ID, Rule: "break-glass/" + o.Name, Actor: Actor(c.Account), Challenge: c.ID,
		Account: o.Account, Agent: o.Agent, Delegation: o.Delegation, Detail: map[string]string{"expires": o.Expires.UTC().Format(time.RFC3339)},
	})
}

func (o *Opening) alert(tx *store.Tx, about string) error {
	return alert.Raise(tx, alert.Cause{Kind: alert.BreakGlass, About: about, Account: o.Account, Agent: o.Agent})
}
