// Package review is what a signed-in person can do about the calls that wait
// for people: read them, approve or reject them, and end the sessions and
// grants that follow. It decides who may; the console only shows it.
package review

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// MaxNote is the length in characters of the longest reason for a rejection.
const MaxNote = 1000

// Desk is one node's way in for people. An error that is an evidence.Refusal
// is fit to show them; any other is a failure of Postern's own.
type Desk struct {
	People *passkey.Party

	gate     *gate.Gate
	store    *store.Store
	evidence *evidence.Ledger
	aliases  *alias.Book
	identity *identity.Directory
}

// New returns the desk of a node. Only the demo may set noPasskey.
func New(h *home.Home, g *gate.Gate, noPasskey bool) *Desk {
	account := func(ctx context.Context, name string) (*policy.Account, error) {
		revision, _, err := g.Current(ctx)
		if err != nil {
			return nil, err
		}
		return revision.Account(name), nil
	}
	return &Desk{
		People: passkey.NewParty(h.Passkeys, passkey.Options{Origin: g.ConsoleOrigin, Account: account, NoPasskey: noPasskey}),
		gate:   g, store: h.Store, evidence: h.Evidence, aliases: alias.New(h.Store, h.Keys), identity: h.Identity,
	}
}

var errMoved = errors.New("the authority keeps changing")

// write runs job under the revision that is active when it commits.
func (d *Desk) write(ctx context.Context, job func(*store.Tx, *config.Revision) error) error {
	for range 32 {
		revision, epoch, err := d.gate.Current(ctx)
		if err == nil {
			err = d.store.Write(ctx, func(tx *store.Tx) error {
				if tx.Epoch() != epoch {
					return errMoved
				}
				return job(tx, revision)
			})
		}
		if !errors.Is(err, errMoved) {
			return err
		}
	}
	return errMoved
}

// visible passes on an approval that a person may see.
func visible(who *passkey.Person) func(*evidence.Approval, error) (*evidence.Approval, error) {
	return func(a *evidence.Approval, err error) (*evidence.Approval, error) {
		if err == nil && (a == nil || !a.Concerns(who.Account) && !who.Admin()) {
			return nil, evidence.ErrNotFound
		}
		return a, err
	}
}

// Inbox returns what a person can act on now: up to limit approvals older than
// the one named by before, which may be empty. A limit of zero only counts.
func (d *Desk) Inbox(ctx context.Context, who *passkey.Person, before string, limit int) (evidence.Inbox, error) {
	return d.evidence.Inbox(ctx, who.Account, before, limit)
}

// Requested returns the latest requests of the person's own agents, in any state.
func (d *Desk) Requested(ctx context.Context, who *passkey.Person, limit int) ([]*evidence.Approval, error) {
	return d.evidence.Requested(ctx, who.ID, limit)
}

// typed gives a person's words as they typed them, and whether they are text within MaxNote. A form counts a line
// break as one character, and sends it as two.
func typed(text string) (_ string, fits bool) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	return text, utf8.ValidString(text) && utf8.RuneCountInString(text) <= MaxNote
}

// Reject ends a pending approval, or revokes one that has not run yet. Saying
// no takes no passkey. The note, which may be empty, goes to the agent.
func (d *Desk) Reject(ctx context.Context, who *passkey.Person, id, note string) error {
	note, fits := typed(note)
	if !fits {
		return evidence.Refusal("a reason is text of at most 1,000 characters")
	}
	return d.write(ctx, func(tx *store.Tx, revision *config.Revision) error {
		a, err := visible(who)(d.evidence.Load(tx, id))
		if err != nil {
			return err
		}
		return d.evidence.Refuse(tx, a, who.ID, note, revision.Account)
	})
}

// Sessions returns the open sessions of the person's agents; for an admin, of all.
func (d *Desk) Sessions(ctx context.Context, who *passkey.Person) ([]*evidence.Session, error) {
	return d.evidence.Sessions(ctx, evidence.Selection{Account: who.Managed()})
}

// EndSession ends a session with its approvals and grants. The agent's next
// call starts a new one; to stop the agent, revoke its delegation.
func (d *Desk) EndSession(ctx context.Context, who *passkey.Person, id string) error {
	which := evidence.Selection{ID: id, Account: who.Managed()}
	if id == "" {
		return evidence.ErrNotFound
	}
	if found, err := d.evidence.Sessions(ctx, which); err != nil || len(found) == 0 {
		return cmp.Or[error](err, evidence.ErrNotFound)
	}
	return d.store.Write(ctx, func(tx *store.Tx) error { return evidence.EndSessions(tx, which, "session_ended", who.Actor()) })
}

// Grants returns the active grants of the person's agents; for an admin, of all.
func (d *Desk) Grants(ctx context.Context, who *passkey.Person) ([]*evidence.Grant, error) {
	return d.evidence.Grants(ctx, who.Managed())
}

// RevokeGrant ends a grant that the person holds, gave or administers.
func (d *Desk) RevokeGrant(ctx context.Context, who *passkey.Person, id string) error {
	return d.store.Write(ctx, func(tx *store.Tx) error { return d.evidence.Revoke(tx, id, who.ID, who.Manages) })
}
