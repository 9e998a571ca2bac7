package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// A Tx is a job's view of the transaction that it shares with others. The head is locked, so no other
// job runs meanwhile on any node. It is valid only until the job returns.
type Tx struct {
	// Journal holds the audit records of this transaction, in the form that the Sealer reads.
	Journal []byte

	session *session
	head    head
	now     time.Time
	queued  []statement
	rows    []*sql.Rows
	wrote   bool  // the current job may have changed rows
	failed  error // a statement of the current job failed
}

// A Sealer extends the audit log by tx.Journal, just before the commit. It is given the head's tree and
// returns the new one. If it fails, nothing in the batch is stored.
type Sealer func(tx *Tx, tree []byte) ([]byte, error)

// Epoch returns the authority epoch, with the bumps of earlier jobs in this transaction.
func (tx *Tx) Epoch() int64 { return tx.head.epoch }

// Bump starts a new epoch, so that no decision made under the old state is admitted.
func (tx *Tx) Bump() { tx.head.epoch++ }

// Now returns the time at which the head was locked.
func (tx *Tx) Now() time.Time { return tx.now }

// Plant gives a new store its first tree, and reports whether the store had none.
func (tx *Tx) Plant(tree []byte) bool {
	if len(tx.head.tree) > 0 {
		return false
	}
	tx.head.tree, tx.wrote = tree, true
	return true
}

// Exec runs a statement and returns the number of rows it changed. A statement that fails also fails its
// job, whatever the job returns, since PostgreSQL cannot go on after one.
func (tx *Tx) Exec(query string, args ...any) (rows int64, err error) {
	stmt, err := tx.session.prepare(query)
	if err != nil {
		return 0, tx.fail(err)
	}
	result, err := stmt.ExecContext(tx.session.context(), args...)
	if err == nil {
		rows, err = result.RowsAffected()
	}
	tx.wrote = tx.wrote || rows > 0 || !hasVerb(query, "INSERT", "UPDATE", "DELETE")
	return rows, tx.fail(err)
}

// Queue is Exec for a statement that cannot fail by its own fault and that nothing in the batch reads back.
// It is sent with the commit, which saves a round trip. If it does fail, so does the whole batch.
func (tx *Tx) Queue(query string, args ...any) {
	tx.queued = append(tx.queued, statement{query: query, args: args})
}

// Query reads rows, which must be closed before the next statement.
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	tx.wrote = tx.wrote || !hasVerb(query, "SELECT")
	stmt, err := tx.session.prepare(query)
	if err != nil {
		return nil, tx.fail(err)
	}
	rows, err := stmt.QueryContext(tx.session.context(), args...)
	if err == nil {
		tx.rows = append(tx.rows, rows)
	}
	return rows, tx.fail(err)
}

// QueryRow is Query for at most one row. The row must be scanned.
func (tx *Tx) QueryRow(query string, args ...any) *sql.Row {
	tx.wrote = tx.wrote || !hasVerb(query, "SELECT")
	var row *sql.Row
	if stmt, err := tx.session.prepare(query); err == nil {
		row = stmt.QueryRowContext(tx.session.context(), args...)
	} else {
		_ = tx.fail(err)
		row = tx.session.conn.QueryRowContext(canceled, query) // only database/sql can make a Row that holds an error
	}
	_ = tx.fail(row.Err())
	return row
}

var canceled = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Reader lets code that reads from a Store read inside this transaction.
func (tx *Tx) Reader() Querier { return txReader{tx} }

type txReader struct{ tx *Tx }

func (r txReader) Query(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	return r.tx.Query(query, args...)
}

func (r txReader) QueryRow(_ context.Context, query string, args ...any) *sql.Row {
	return r.tx.QueryRow(query, args...)
}

func (tx *Tx) fail(err error) error {
	if err == nil {
		return nil
	}
	if tx.failed == nil {
		tx.failed = notStored(err)
	}
	return tx.failed
}

// run runs one job. If the job fails, what it left in memory is undone here; undone is false if
// the database has to be rolled back as well.
func (tx *Tx) run(job func(*Tx) error) (undone bool, err error) {
	epoch, journal, queued := tx.head.epoch, len(tx.Journal), len(tx.queued)
	tx.wrote, tx.failed = false, nil
	defer func() {
		if p := recover(); p != nil {
			_ = tx.fail(fmt.Errorf("panic: %v", p)) // it fails its own call, as it would in a handler
		}
		for _, rows := range tx.rows {
			_ = rows.Close()
			_ = tx.fail(rows.Err())
		}
		tx.rows = nil
		if tx.failed != nil {
			err = tx.failed
		}
		if err != nil {
			tx.head.epoch, tx.Journal, tx.queued = epoch, tx.Journal[:journal], tx.queued[:queued]
			undone = !tx.wrote && tx.failed == nil
		}
	}()
	return false, job(tx)
}

func hasVerb(query string, verbs ...string) bool {
	query = strings.TrimSpace(query)
	for _, verb := range verbs {
		if strings.HasPrefix(query, verb) {
			return true
		}
	}
	return false
}

func notStored(err error) error { return fmt.Errorf("%w: %w", ErrNotStored, err) }
