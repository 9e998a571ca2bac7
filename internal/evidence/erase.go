package evidence

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/store"
)

// erased stands in for the name of someone who voted or reviewed. No account can have it.
const erased = "(erased)"

// EraseCommand ends a command's approval with all the grants that it gave, and deletes them.
func EraseCommand(tx *store.Tx, commandID, actor string) error {
	id := ApprovalOf(commandID)
	if err := End(tx, id, Cancelled, "erased", actor); err != nil {
		return err
	}
	if err := revokeGrants(tx, `approval = $1`, id, "erased", actor); err != nil {
		return err
	}
	return tx.ExecEach([]string{
		`DELETE FROM approval_inputs WHERE approval = $1`, `DELETE FROM grants WHERE approval = $1`, `DELETE FROM approvals WHERE id = $1`,
	}, id)
}

// EraseAccount ends and deletes an account's sessions, approvals, grants, challenges and break-glass, and takes its name
// off the break-glass of others. It refuses while break-glass that it asked for or approved awaits its review.
func (l *Ledger) EraseAccount(tx *store.Tx, account, actor string) error {
	if err := l.eraseFromOpenings(tx, account, actor); err != nil {
		return err
	}
	if err := EndSessions(tx, Selection{Account: account}, "erased", actor); err != nil {
		return err
	}
	return tx.ExecEach([]string{
		`DELETE FROM approval_inputs WHERE approval IN (SELECT id FROM approvals WHERE account = $1)`,
		`DELETE FROM approvals WHERE account = $1`, `DELETE FROM grants WHERE account = $1`,
		`DELETE FROM sessions WHERE account = $1`, `DELETE FROM challenges WHERE account = $1`,
		`DELETE FROM approval_waits WHERE principal IN ('account:' || $1, 'barred:' || $1)`,
	}, account)
}

func (l *Ledger) eraseFromOpenings(tx *store.Tx, account, actor string) error {
	all, err := l.openings(tx.Now())(tx.Query(selectOpenings))
	for _, o := range all {
		changed := o.unname(account)
		if changed && o.Flagged() {
			return fmt.Errorf("this account asked for or approved the break-glass %s, which must be reviewed in the console first", o.ID)
		}
		if o.Review != nil && o.Review.Account == account {
			o.Review.Account, o.Review.Note, changed = erased, "", true
		}
		if o.Account == account {
			if err = endOpenings(tx, `id = $1`, o.ID, Invalidated, "erased", actor); err == nil {
				_, err = tx.Exec(`DELETE FROM openings WHERE id = $1`, o.ID)
			}
		} else if changed {
			err = l.reseal(tx, "openings", o.ID, o)
		}
		if err != nil {
			break
		}
	}
	return err
}

// EraseVotes takes an account's name and words off the approvals and grants of others, where its votes then count no more.
func (l *Ledger) EraseVotes(ctx context.Context, account string) error {
	return l.sweep(ctx, `SELECT id FROM approvals WHERE created <= $1`, 0, func(tx *store.Tx, id string) error {
		a, err := l.Load(tx, id)
		if a == nil || err != nil || !a.unname(account) {
			return err
		}
		grants, err := l.grants(tx.Query(`SELECT id, terms FROM grants WHERE approval = $1`, id))
		for _, g := range grants {
			if g.unname(account); err == nil {
				err = l.reseal(tx, "grants", g.ID, g)
			}
		}
		if err != nil {
			return err
		}
		return l.reseal(tx, "approvals", id, &a.Terms)
	})
}

// unname reports whether the terms named an account as one who voted or ended them, which they then do no more.
func (t *Terms) unname(account string) bool {
	voted := slices.ContainsFunc(t.Votes, func(v Vote) bool { return v.Account == account })
	for i := range t.Votes {
		if t.Votes[i].Account == account {
			t.Votes[i].Account = erased
		}
	}
	if t.EndedBy != account {
		return voted
	}
	t.EndedBy, t.Note = erased, ""
	return true
}

func (l *Ledger) reseal(tx *store.Tx, table, id string, v any) error {
	terms, err := l.seal(id, v)
	if err == nil {
		_, err = tx.Exec(`UPDATE `+table+` SET terms = $1 WHERE id = $2`, terms, id)
	}
	return err
}
