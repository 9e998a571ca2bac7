package evidence

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern/postern/internal/store"
)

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

// keepOpenings is how long an opening is kept once it has ended. One that awaits its review stays.
const keepOpenings = 90 * 24 * time.Hour

func (l *Ledger) sweepOpenings(ctx context.Context) error {
	return l.sweep(ctx, `SELECT id FROM openings WHERE ended > 0 AND ended <= $1 AND NOT flagged`, keepOpenings, func(tx *store.Tx, id string) error {
		_, err := tx.Exec(`DELETE FROM openings WHERE id = $1`, id)
		return err
	})
}
