// Package evidence keeps what lets a call that needs a person run: challenges
// (a person was present), approvals (they decided on an exact scope), grants
// (authority to run), and the sessions that all of these are bound to.
//
// Functions that take a transaction run under the store's head lock, so a
// look-up and the change after it are one step for every node. Bindings and
// votes are sealed, so writing to the database forges no approval.
package evidence

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Refusal is an error whose text is fit for the person who was refused.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrNotFound stands alike for what does not exist and what is not the person's to see.
const ErrNotFound = Refusal("there is no such thing, or it is not yours to see")

// Ledger is the stored evidence.
type Ledger struct {
	store *store.Store
	keys  *keyring.Ring
}

// NewLedger returns the evidence kept in s.
func NewLedger(s *store.Store, keys *keyring.Ring) *Ledger { return &Ledger{store: s, keys: keys} }

// seal ties v to the row with this id.
func (l *Ledger) seal(id string, v any) ([]byte, error) {
	plain, err := json.Marshal(v)
	return l.keys.Seal("evidence "+id, plain), err
}

func (l *Ledger) unseal(id string, sealed []byte, v any) error {
	plain, err := l.keys.Open("evidence "+id, sealed)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, v)
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// first is the only row of a query, or nil.
func first[T any](all []*T, err error) (*T, error) {
	if len(all) == 0 || err != nil {
		return nil, err
	}
	return all[0], nil
}

// sooner returns deadline, or from+limit if there is a limit and that is earlier.
func sooner(deadline, from time.Time, limit time.Duration) time.Time {
	if end := from.Add(limit); limit > 0 && end.Before(deadline) {
		return end
	}
	return deadline
}

// Shorter returns the shorter of two limits, of which zero is none.
func Shorter(a, b time.Duration) time.Duration {
	return policy.Requirement{Lifetime: a}.Combine(policy.Requirement{Lifetime: b}).Lifetime
}

// EndAll ends every session, approval, grant and break-glass, and revokes every challenge,
// which ends every sign-in to the console. It is for a restored store. Call it
// after command.MarkRestored: a command that was pending in the backup may have
// run since, and must not be told as refused.
func EndAll(tx *store.Tx, actor string) error {
	if err := EndSessions(tx, Selection{}, "restored", actor); err != nil {
		return err
	}
	if err := EndOpenings(tx, "", "restored", actor); err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE challenges SET state = 'revoked'`); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM enrolment_codes`)
	return err
}
