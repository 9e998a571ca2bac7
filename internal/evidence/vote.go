package evidence

import (
	"slices"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Act is what a person's passkey would do for an approval.
type Act string

// The acts. All three take the same ceremony.
const (
	Confirm      Act = "confirm"      // as the requester's own person
	Approve      Act = "approve"      // as someone else
	Authenticate Act = "authenticate" // as the requester's own person, who need only be present
)

// Next returns what a person can do for the approval now, or why nothing.
func (a *Approval) Next(who *policy.Account, accounts Accounts) (Act, error) {
	_, awaited := a.awaited(accounts)
	switch own := who.ID == a.Account; {
	case own && a.State.Open() && a.awaitsConfirmation():
		return Confirm, nil
	case own && a.State.Open() && a.StepUp:
		return Authenticate, nil
	case a.State != Pending:
		return "", Refusal("this request is already " + a.State)
	case own:
		return "", Refusal("this request comes from your own agent, so someone else must approve it")
	case voted(a.Votes, who.ID):
		return "", Refusal("you have approved this request, and nobody is counted twice")
	case !awaited.admits(who):
		return "", Refusal("this request is waiting for someone else")
	}
	return Approve, nil
}

func voted(votes []Vote, account string) bool {
	return slices.ContainsFunc(votes, func(v Vote) bool { return v.Account == account })
}

// Concerns reports whether a person is the approval's requester or could be
// asked in any of its stages. Those are who may read its input, and reject it.
func (a *Approval) Concerns(who *policy.Account) bool {
	return who.ID == a.Account || slices.Concat(Stages(a.Need)...).admits(who)
}

// byApprover reports whether what policy asks of approvers applies to a vote.
// Where nobody else approves, the requester's own person is the approver.
func (t *Terms) byApprover(v Vote) bool { return v.Stage != Confirmation || len(t.Need.Approvals) == 0 }

// Cast does the next act of the person who proved c, and gives the grant if it
// was the last one needed. The caller has checked that standing, which may be
// nil, is among those offered.
func (l *Ledger) Cast(tx *store.Tx, a *Approval, c *Challenge, standing *Standing, accounts Accounts) error {
	who := accounts(c.Account)
	if who == nil {
		return ErrNotFound
	}
	act, err := a.Next(who, accounts)
	if err != nil {
		return err
	}
	stage, _ := a.awaited(accounts)
	vote := Vote{Account: who.ID, Stage: stage, Challenge: c.ID, At: c.Proven, Standing: standing}
	if act != Approve {
		if !c.meets(a.Need.Requester, tx.Now()) {
			return errWeak
		}
		vote.Stage, a.StepUp = Confirmation, false
		if err := l.authenticate(tx, a.Session, c); err != nil {
			return err
		}
	}
	if act != Authenticate {
		a.Votes = append(a.Votes, vote)
	}
	if act != Authenticate && a.byApprover(vote) {
		if !c.meets(a.Need.Approver, tx.Now()) {
			return errWeak
		}
		// An approver's proof must still be fresh when the call runs.
		a.Expires = sooner(a.Expires, c.Proven, a.Need.Approver.MaxAge)
	}
	a.record(tx, &audit.Record{Action: "approval." + string(act), Actor: Actor(who.ID), Challenge: c.ID})
	if next, open := a.awaited(accounts); next > stage && open != nil {
		if err := a.announce(tx, accounts); err != nil {
			return err
		}
	}
	return l.settle(tx, a, accounts)
}

const errWeak = Refusal("a rule asks for a stronger proof of who you are than this one")

// settle saves an approval, as approved and with its grants if nothing is missing.
func (l *Ledger) settle(tx *store.Tx, a *Approval, accounts Accounts) error {
	if a.State == Pending && !a.StepUp && a.Decided(accounts) {
		a.State, a.Expires = Approved, sooner(a.Expires, tx.Now(), a.Need.Lifetime)
		if err := l.grant(tx, a); err != nil {
			return err
		}
	}
	return l.save(tx, a, accounts)
}

// Refuse is a person's no: it rejects a pending approval and revokes an
// approved one. The note goes to the agent, and stays out of the audit log.
func (l *Ledger) Refuse(tx *store.Tx, a *Approval, account, note string, accounts Accounts) error {
	if !a.State.Open() {
		return Refusal("this request is already " + a.State)
	}
	as := Rejected
	if a.State == Approved {
		as = Revoked
	}
	a.EndedBy, a.Note = account, note
	if err := l.save(tx, a, accounts); err != nil {
		return err
	}
	return End(tx, a.ID, as, "", Actor(account))
}
