package evidence

import (
	"context"
	"database/sql"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Opening is one request for break-glass. It is an approval whose subject is an entitlement for one
// delegation, not a command: Approved means open, and Expires is then the deadline, which nothing moves.
type Opening struct {
	Approval
	Name   string       // of the break-glass in postern.yaml
	Admits policy.Match // as it was declared when people read it
	Why    string       // in its person's words
	Opened time.Time    `json:",omitzero"`
	Ended  time.Time    `json:"-"`
	Review *Afterword
}

// Afterword is the review of an opening that has ended.
type Afterword struct {
	Account string
	At      time.Time
	Note    string
}

// Flagged reports whether it was opened and nobody has reviewed it yet.
func (o *Opening) Flagged() bool { return !o.Opened.IsZero() && o.Review == nil }

// Status is one of pending, open, unreviewed and reviewed, or how it ended without ever being open.
func (o *Opening) Status() string {
	switch {
	case o.State == Approved:
		return "open"
	case o.Flagged():
		return "unreviewed"
	case o.Review != nil:
		return "reviewed"
	}
	return string(o.State)
}

// Calls selects the decisions and outcomes of the calls that were made under it.
func (o *Opening) Calls() audit.Filter {
	const slack = 10 * time.Minute // for the clocks of other nodes
	return audit.Filter{BreakGlass: o.ID, Since: o.Created.Add(-slack), Until: o.Expires.Add(slack)}
}

const selectOpenings = `SELECT id, state, reason, ended, terms FROM openings `

// openings reads rows as they stand at now.
func (l *Ledger) openings(now time.Time) func(*sql.Rows, error) ([]*Opening, error) {
	return store.Collect(func(row store.Row) (*Opening, error) {
		var (
			o                 Opening
			id, state, reason string
			ended             int64
			terms             []byte
		)
		if err := row.Scan(&id, &state, &reason, &ended, &terms); err != nil {
			return nil, err
		}
		if err := l.unseal(id, terms, &o); err != nil {
			return nil, err
		}
		// The columns can end it. Only what is sealed can open it.
		if ended > 0 {
			o.State, o.Reason, o.Ended = State(state), reason, time.UnixMilli(ended)
		}
		if ended > 0 && o.State.Open() || ended == 0 && !now.Before(o.Expires) {
			o.State = Expired
		}
		if o.State == Expired {
			o.Ended = o.Expires
		}
		return &o, nil
	})
}

// Openings returns all that are kept, newest first.
func (l *Ledger) Openings(ctx context.Context) ([]*Opening, error) {
	return l.openings(time.Now())(l.store.Query(ctx, selectOpenings+`ORDER BY created DESC, id`))
}

// UnsettledOpenings returns those that have not ended or await their review, oldest first.
func (l *Ledger) UnsettledOpenings(ctx context.Context) ([]*Opening, error) {
	return l.openings(time.Now())(l.store.Query(ctx, selectOpenings+`WHERE ended = 0 OR flagged ORDER BY created, id`))
}

// Opening returns the one with this id, or nil.
func (l *Ledger) Opening(ctx context.Context, from store.Querier, id string) (*Opening, error) {
	return first(l.openings(time.Now())(from.Query(ctx, selectOpenings+`WHERE id = $1`, id)))
}

// EndOpenings ends the break-glass of a delegation, or of all if it is empty.
func EndOpenings(tx *store.Tx, delegation, reason, actor string) error {
	return endOpenings(tx, `($1 = '' OR delegation = $1)`, delegation, Invalidated, reason, actor)
}

func endOpenings(tx *store.Tx, where, key string, as State, reason, actor string) error {
	entries, err := store.Collect(func(row store.Row) (*audit.Record, error) {
		entry := &audit.Record{Action: "break_glass.end", Code: string(as), Reason: reason, Actor: actor}
		return entry, row.Scan(&entry.BreakGlass, &entry.Delegation)
	})(tx.Query(`SELECT id, delegation FROM openings WHERE ended = 0 AND `+where, key))
	for _, entry := range entries {
		tx.Bump()
		audit.Done(tx, entry)
		_, err := tx.Exec(`UPDATE openings SET state = $1, reason = $2, ended = $3 WHERE id = $4`, string(as), reason, tx.Now().UnixMilli(), entry.BreakGlass)
		if err != nil {
			return err
		}
	}
	return err
}

// doubtOpenings has every node check the votes of live openings again.
func doubtOpenings(tx *store.Tx) error {
	some, err := store.One[bool](tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM openings WHERE ended = 0)`))
	if some {
		tx.Bump()
	}
	return err
}
