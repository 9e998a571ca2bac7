package evidence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// AwaitsRequester reports whether the requester's own person has something to do.
func (a *Approval) AwaitsRequester() bool {
	return a.StepUp || a.awaitsConfirmation()
}

// approvers returns the accounts, groups and roles whose vote would count now.
func (a *Approval) approvers(accounts Accounts) (names []string) {
	_, open := a.awaited(accounts)
	for _, quorum := range open {
		names = append(names, quorum.By...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Awaits returns the accounts and groups that can move the approval on now.
func (a *Approval) Awaits(accounts Accounts) []string {
	if !a.State.Open() {
		return nil
	}
	principals := a.approvers(accounts)
	if a.AwaitsRequester() {
		return append([]string{"account:" + a.Account}, principals...)
	}
	return principals
}

// setWaits puts an approval into the inboxes where it belongs now. They name
// groups, not their members, so a change of members needs no rewriting.
func setWaits(tx *store.Tx, a *Approval, accounts Accounts) error {
	if _, err := tx.Exec(`DELETE FROM approval_waits WHERE approval = $1`, a.ID); err != nil {
		return err
	}
	rows := a.approvers(accounts)
	if len(rows) > 0 {
		rows = append(rows, "barred:"+a.Account)
		for _, vote := range a.Votes {
			if vote.Stage != Confirmation {
				rows = append(rows, "barred:"+vote.Account)
			}
		}
	}
	if a.AwaitsRequester() {
		rows = append(rows, "own:"+a.Account)
	}
	for _, principal := range rows {
		_, err := tx.Exec(`INSERT INTO approval_waits (principal, pattern, approval, expires) VALUES ($1, $2, $3, $4)`,
			principal, strings.Contains(principal, "*"), a.ID, a.Expires.UnixMilli())
		if err != nil {
			return err
		}
	}
	return nil
}

// Waits reports whether an approval is in anyone's inbox. It is cheap enough to poll.
func (l *Ledger) Waits(ctx context.Context, id string) (waits bool, err error) {
	err = l.store.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM approval_waits WHERE approval = $1 AND expires > $2)`, id, time.Now().UnixMilli()).Scan(&waits)
	return waits, err
}

// principals returns the names under which an approval may wait for a person.
func (l *Ledger) principals(ctx context.Context, who *policy.Account) ([]string, error) {
	names, err := store.Collect(store.One[string])(l.store.Query(ctx, `SELECT DISTINCT principal FROM approval_waits WHERE pattern`))
	names = slices.DeleteFunc(names, func(pattern string) bool { return !policy.Stage{By: []string{pattern}}.Admits(who) })
	for _, group := range who.Groups {
		names = append(names, "group:"+group)
	}
	for _, role := range who.Roles {
		names = append(names, "role:"+role)
	}
	return append(names, "account:"+who.ID), err
}

// Inbox is the approvals that one person can act on now.
type Inbox struct {
	Total     int
	Newest    string      // an id; with Total, it tells a page that polls when to reload
	Approvals []*Approval // one page, newest first
}

// Inbox returns up to limit approvals older than before, which may be empty.
// With a limit of zero it only counts.
func (l *Ledger) Inbox(ctx context.Context, who *policy.Account, before string, limit int) (inbox Inbox, err error) {
	now := time.Now()
	args := []any{now.UnixMilli(), "own:" + who.ID, "barred:" + who.ID}
	principals, err := l.principals(ctx, who)
	if err != nil {
		return inbox, err
	}
	var marks []string
	for _, principal := range principals {
		args = append(args, principal)
		marks = append(marks, fmt.Sprintf("$%d", len(args)))
	}
	// The ids come from one index alone; only the page's approvals are read.
	ids, err := store.Collect(store.One[string])(l.store.Query(ctx, `SELECT approval FROM approval_waits WHERE principal = $2 AND expires > $1
		UNION ALL SELECT approval FROM approval_waits WHERE principal IN (`+strings.Join(marks, ", ")+`) AND expires > $1
			AND approval NOT IN (SELECT approval FROM approval_waits WHERE principal = $3)`, args...))
	if len(ids) == 0 || err != nil {
		return inbox, err
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	inbox.Total, inbox.Newest = len(ids), ids[len(ids)-1]
	if before != "" {
		end, _ := slices.BinarySearch(ids, before)
		ids = ids[:end]
	}
	for _, id := range slices.Backward(ids[max(0, len(ids)-limit):]) {
		a, err := l.Get(ctx, id)
		if err != nil {
			return inbox, err
		}
		if a != nil {
			inbox.Approvals = append(inbox.Approvals, a)
		}
	}
	return inbox, nil
}

// Requested returns the latest approvals that an account's agents asked for,
// in any state, newest first.
func (l *Ledger) Requested(ctx context.Context, account string, limit int) ([]*Approval, error) {
	return l.approvals(time.Now())(l.store.Query(ctx, selectApprovals+`WHERE id IN
		(SELECT id FROM approvals WHERE account = $1 ORDER BY created DESC LIMIT $2) ORDER BY id DESC`, account, limit))
}

// announce tells whoever an approval now waits for. Resources stay out of the
// notice, since they are taken from input.
func (a *Approval) announce(tx *store.Tx, accounts Accounts) error {
	awaits := strings.Join(a.Awaits(accounts), ", ")
	return notice.Post(tx, notice.Notice{
		Type: "approval.requested", Page: Page(a.ID),
		Text: fmt.Sprintf("Agent %s of account %s wants to run %s, and waits for %s.", a.Agent, a.Account, a.Checkpoint, awaits),
		Data: map[string]string{
			"approval": a.ID, "account": a.Account, "agent": a.Agent, "checkpoint": a.Checkpoint,
			"awaits": awaits, "deadline": a.Expires.UTC().Format(time.RFC3339),
		},
	})
}
