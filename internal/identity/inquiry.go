package identity

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Inquiry is one node's turn to ask the provider about an account.
type Inquiry struct {
	Name, Subject string
	Refresh       []byte         // sealed
	Known         policy.Account // the claims so far
}

// InquiryLease is how long no other node takes up an inquiry. It must outlast
// the exchange, since a provider may accept a refresh token only once.
const InquiryLease = 2 * time.Minute

// NextInquiry takes an account that was due by a time, or returns nil.
func (dir *Directory) NextInquiry(ctx context.Context, issuer string, by time.Time) (*Inquiry, error) {
	const due = `SELECT name, subject, refresh, claims FROM accounts WHERE issuer = $1 AND due <= $2 AND refresh IS NOT NULL AND disabled = 0 ORDER BY due LIMIT 1`
	var (
		q      Inquiry
		claims []byte
	)
	err := dir.store.QueryRow(ctx, due, issuer, by.UnixMilli()).Scan(&q.Name, &q.Subject, &q.Refresh, &claims) // spares an idle node the write
	if err == nil {
		err = dir.store.Write(ctx, func(tx *store.Tx) error {
			if err := tx.QueryRow(due, issuer, by.UnixMilli()).Scan(&q.Name, &q.Subject, &q.Refresh, &claims); err != nil {
				return err
			}
			_, err := tx.Exec(`UPDATE accounts SET due = $1 WHERE name = $2`, tx.Now().Add(InquiryLease).UnixMilli(), q.Name)
			return errors.Join(err, json.Unmarshal(claims, &q.Known))
		})
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &q, err
}

// Answer is how an inquiry ended. With none of Vouched, Left and Unclear, the provider gave no verdict.
type Answer struct {
	Vouched *Vouched
	Left    bool
	Unclear bool   // it answered, but the claims could not be told, so the earlier ones no longer count
	Refresh []byte // the token for next time, sealed
	Next    time.Duration
}

// Conclude keeps an answer, unless a sign-in has overtaken it. Claims that only
// became fresher reach the nodes with Announce.
func (dir *Directory) Conclude(ctx context.Context, q *Inquiry, a Answer) error {
	return dir.store.Write(ctx, func(tx *store.Tx) error {
		current, err := tx.Exec(`UPDATE accounts SET refresh = $1, due = $2, epoch = $3 WHERE name = $4 AND refresh = $5`,
			orNull(a.Refresh), tx.Now().Add(a.Next).UnixMilli(), tx.Epoch(), q.Name, q.Refresh)
		switch {
		case err != nil || current == 0:
			return err
		case a.Left:
			return leave(tx, q.Name, provider)
		case a.Unclear:
			changed, err := tx.Exec(`UPDATE accounts SET checked = $1 WHERE name = $2 AND checked > $1`, longAgo, q.Name)
			if changed > 0 {
				changeAccount(tx, "account.stale", q.Name, provider, nil)
			}
			return err
		case a.Vouched == nil:
			return nil
		}
		claims, err := a.Vouched.claims()
		if err != nil {
			return err
		}
		changed, err := tx.Exec(`UPDATE accounts SET claims = $1 WHERE name = $2 AND claims <> $1`, claims, q.Name)
		if err != nil {
			return err
		}
		if changed > 0 {
			changeAccount(tx, "account.claims", q.Name, provider, describeClaims(*a.Vouched))
		}
		_, err = tx.Exec(`UPDATE accounts SET checked = $1 WHERE name = $2`, tx.Now().UnixMilli(), q.Name)
		return err
	})
}

// Announce has every node read the accounts again. One for a whole round of
// inquiries spares the nodes' caches.
func (dir *Directory) Announce(ctx context.Context) error {
	return dir.store.Write(ctx, func(tx *store.Tx) error { tx.Bump(); return nil })
}
