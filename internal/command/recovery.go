package command

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
)

// Resolve returns the command that holds c's request key. If none does, it
// stores c in that place, so that a call still on its way with that key can
// never run after its sender was told that it did not. After a restore, the
// key may have been used by a command that the backup lacks, and c says so.
func Resolve(tx *store.Tx, c *Command) (*Command, error) {
	if holder, err := ByKey(tx, c); holder != nil || err != nil {
		return holder, err
	}
	var gaps int
	if err := tx.QueryRow(`SELECT COUNT(*) FROM command_gaps WHERE ends > $1`, tx.Now().UnixMilli()).Scan(&gaps); err != nil {
		return nil, err
	}
	c.Status, c.Code = Refused, NeverAccepted
	if gaps > 0 {
		c.Status, c.Code = Indeterminate, Restored
	}
	return c, Save(tx, c)
}

// Recover is Resolve for an operator.
func (l *Ledger) Recover(ctx context.Context, account, agent, key string, window time.Duration, actor string) (found *Command, err error) {
	now := time.Now()
	c := &Command{ID: NewID(now), Account: account, Agent: agent, Expires: now.Add(window)}
	l.SetKey(c, key)
	err = l.store.Write(ctx, func(tx *store.Tx) error {
		if found, err = Resolve(tx, c); err == nil {
			found.record(tx, &audit.Record{Kind: audit.Admin, Action: "command.status", Outcome: "done", Actor: actor})
		}
		return err
	})
	return found, err
}

// List returns the remembered commands that have a status, or all of them,
// newest first and at most limit.
func (l *Ledger) List(ctx context.Context, status Status, limit int) ([]*Command, error) {
	now := time.Now()
	return collect(now)(l.store.Query(ctx, selectCommands+`WHERE expires > $1
		AND ($2 = '' OR $2 = CASE WHEN status = 'pending' AND deadline <= $1 THEN 'refused' ELSE status END)
		ORDER BY id DESC LIMIT $3`, now.UnixMilli(), string(status), limit))
}

func collect(now time.Time) func(*sql.Rows, error) ([]*Command, error) {
	return func(rows *sql.Rows, err error) ([]*Command, error) {
		commands, err := store.Collect(func(row store.Row) (*Command, error) { return scan(row, now) })(rows, err)
		return slices.DeleteFunc(commands, func(c *Command) bool { return c == nil }), err
	}
}

// Settle records what an operator found out about an indeterminate command.
// Its request key stays used; an identical keyless call may run again once it
// is settled as failed.
func (l *Ledger) Settle(ctx context.Context, id string, as Status, actor string) error {
	if as != Succeeded && as != Failed {
		return errors.New("a command is settled as succeeded or as failed")
	}
	return l.store.Write(ctx, func(tx *store.Tx) error {
		c, err := ByID(tx, id)
		switch {
		case err != nil:
			return err
		case c == nil:
			return fmt.Errorf("no stored command is named %q; `postern command list` shows them", id)
		case c.Status != Indeterminate:
			return fmt.Errorf("%s is %s; only an indeterminate command can be settled", id, c.Status)
		}
		return c.end(tx, as, Settled, &audit.Record{Kind: audit.Admin, Action: "command.settle", Actor: actor})
	})
}

// Abandon ends the running commands of a node that is gone: a write may have
// happened, and a read is merely cut off.
func (l *Ledger) Abandon(ctx context.Context, node string) error {
	return l.store.Write(ctx, func(tx *store.Tx) error {
		return endAll(tx, NodeLost, `WHERE status = 'running' AND node = $1`, node)
	})
}

// MarkRestored tells a ledger that comes from a backup what it cannot know:
// whatever was running or pending then, and any key that it has never seen,
// may have run since.
func MarkRestored(tx *store.Tx, window time.Duration) error {
	if _, err := tx.Exec(`INSERT INTO command_gaps (ends) VALUES ($1)`, tx.Now().Add(window).UnixMilli()); err != nil {
		return err
	}
	// A pending command past its deadline may have run before that deadline.
	if _, err := tx.Exec(`UPDATE commands SET status = 'running' WHERE status = 'pending'`); err != nil {
		return err
	}
	return endAll(tx, Restored, `WHERE status = 'running'`)
}

func endAll(tx *store.Tx, code, where string, args ...any) error {
	commands, err := collect(tx.Now())(tx.Query(selectCommands+where, args...))
	for _, c := range commands {
		status := Failed
		if c.Writes {
			status = Indeterminate
		}
		if err := c.end(tx, status, code, &audit.Record{Kind: audit.Outcome, Action: "invoke"}); err != nil {
			return err
		}
	}
	return err
}

func (c *Command) end(tx *store.Tx, status Status, code string, record *audit.Record) error {
	record.Outcome, record.Code = string(status), code
	c.record(tx, record)
	_, err := tx.Exec(`UPDATE commands SET status = $1, code = $2, changed = $3 WHERE id = $4`, string(status), code, tx.Now().UnixMilli(), c.ID)
	return err
}

func (c *Command) record(tx *store.Tx, r *audit.Record) {
	r.Command, r.Trace, r.Checkpoint, r.Digest = c.ID, c.Trace, c.Checkpoint, c.Digest
	r.Account, r.Agent, r.Delegation, r.Node = c.Account, c.Agent, c.Delegation, c.Node
	audit.Append(tx, r)
}

// Sweep deletes expired commands, with their input and result, in steps small
// enough not to hold up calls. None expires before it is a window old.
func (l *Ledger) Sweep(ctx context.Context, now time.Time, window time.Duration) error {
	const step = 500
	for deleted := int64(step); deleted == step && ctx.Err() == nil; {
		err := l.store.Write(ctx, func(tx *store.Tx) (err error) {
			deleted, err = tx.Exec(`DELETE FROM commands WHERE id IN (SELECT id FROM commands WHERE id < $1 AND expires <= $2 ORDER BY id LIMIT $3)`,
				handle(now.Add(-window), 0, 0), now.UnixMilli(), step)
			return err
		})
		if err != nil {
			return err
		}
	}
	return l.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM nodes WHERE seen < $1`, now.Add(-time.Hour).UnixMilli())
		return err
	})
}
