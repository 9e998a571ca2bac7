// Package evidence keeps what lets a call that needs a person run: challenges
// (a person was present), approvals (they decided on an exact scope), grants
// (authority to run), and the sessions that all of these are bound to.
//
// Functions that take a transaction run under the store's head lock, so a
// look-up and the change after it are one step for every node. Bindings and
// votes are sealed, so writing to the database forges no approval.
package evidence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/audit"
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

func record(tx *store.Tx, r *audit.Record) {
	r.Kind, r.Outcome = audit.Admin, "done"
	audit.Append(tx, r)
}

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

// Sweep records what has lapsed, and forgets it once keep has passed. Nothing
// relies on it: every use checks its own deadline. The limits are those of an epoch.
func (l *Ledger) Sweep(ctx context.Context, epoch int64, idle, keep time.Duration) error {
	return errors.Join(
		l.sweep(ctx, `SELECT id FROM approvals WHERE ended = 0 AND expires <= $1`, 0, func(tx *store.Tx, id string) error {
			return End(tx, id, Expired, "", "")
		}),
		l.sweep(ctx, `SELECT id FROM sessions WHERE ended = 0 AND seen <= $1`, idle, func(tx *store.Tx, id string) error {
			if tx.Epoch() != epoch { // under a longer limit, nodes may hold the session as fresh
				return nil
			}
			_, err := live(tx, Selection{ID: id}, idle)
			return err
		}),
		l.sweep(ctx, `SELECT id FROM sessions WHERE ended > 0 AND ended <= $1`, keep, forget),
		l.sweepOpenings(ctx),
		// A challenge is kept while a sign-in or a session of its time may rest on it.
		l.sweep(ctx, `SELECT id FROM challenges WHERE proven <= $1 AND proven < COALESCE((SELECT MIN(started) FROM sessions WHERE ended = 0), $1)`,
			keep+24*time.Hour, func(tx *store.Tx, id string) error {
				_, err := tx.Exec(`DELETE FROM challenges WHERE id = $1`, id)
				return err
			}),
	)
}

// sweep applies each to the rows that query finds older than age, in commits
// small enough not to hold up calls.
func (l *Ledger) sweep(ctx context.Context, query string, age time.Duration, each func(*store.Tx, string) error) error {
	ids, err := store.Collect(store.One[string])(l.store.Query(ctx, query, time.Now().Add(-age).UnixMilli()))
	for step := range slices.Chunk(ids, 50) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		err = l.store.Write(ctx, func(tx *store.Tx) error {
			for _, id := range step {
				if err := each(tx, id); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

func forget(tx *store.Tx, session string) error {
	return tx.ExecEach([]string{
		`DELETE FROM approval_inputs WHERE approval IN (SELECT id FROM approvals WHERE session = $1)`,
		`DELETE FROM approvals WHERE session = $1`,
		`DELETE FROM grants WHERE session = $1`,
		`DELETE FROM sessions WHERE id = $1`,
	}, session)
}
