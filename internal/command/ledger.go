package command

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// Ledger is the stored commands. Its methods that take a transaction run under
// the store's head lock, so a look-up and the change that follows it are one
// step for every node.
type Ledger struct {
	store *store.Store
	keys  *keyring.Ring
}

// NewLedger returns the commands kept in s.
func NewLedger(s *store.Store, keys *keyring.Ring) *Ledger { return &Ledger{store: s, keys: keys} }

// SetKey gives a command its request key, which is scoped to its account and agent.
func (l *Ledger) SetKey(c *Command, key string) {
	sum := l.keys.MAC("request key", []byte(c.Account+"\x00"+c.Agent+"\x00"+key))
	c.key = sum[:16]
}

// SetInput gives a command the input that it is stored with, and lets
// identical calls from its delegation find it.
func (l *Ledger) SetInput(c *Command, input []byte) {
	sum := l.keys.MAC("twin", []byte(c.Delegation+"\x00"+c.Digest))
	c.twin, c.input = sum[:12], l.keys.Seal("input "+c.Digest, input)
}

// SetResult gives a command the result that it is stored with.
func (l *Ledger) SetResult(c *Command, result []byte) { c.result = l.keys.Seal("result "+c.ID, result) }

// Input returns a stored command's input, as its caller sent it.
func (l *Ledger) Input(c *Command) ([]byte, error) { return l.keys.Open("input "+c.Digest, c.input) }

// Result returns a stored command's result as it was first given, or nil if it has none.
func (l *Ledger) Result(c *Command) ([]byte, error) {
	if len(c.result) == 0 {
		return nil, nil
	}
	return l.keys.Open("result "+c.ID, c.result)
}

const selectCommands = `SELECT id, account, agent, delegation, request_key, checkpoint, digest, trace, writes, status, code, node,
	changed, deadline, expires, input, result, fault FROM commands `

// scan reads a command as it stands at now: nil once it has expired, and
// refused if it was still pending at its deadline.
func scan(row store.Row, now time.Time) (*Command, error) {
	var (
		c                          Command
		changed, deadline, expires int64
	)
	err := row.Scan(&c.ID, &c.Account, &c.Agent, &c.Delegation, &c.key, &c.Checkpoint, &c.Digest, &c.Trace, &c.Writes,
		(*string)(&c.Status), &c.Code, &c.Node, &changed, &deadline, &expires, &c.input, &c.result, &c.Fault)
	if errors.Is(err, sql.ErrNoRows) || err == nil && expires <= now.UnixMilli() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	c.Changed, c.Expires = time.UnixMilli(changed), time.UnixMilli(expires)
	if c.Status == Pending {
		if c.Deadline = time.UnixMilli(deadline); !now.Before(c.Deadline) {
			c.Status, c.Code = Refused, Expired
		}
	}
	return &c, nil
}

// Get returns the command with this handle, or nil.
func (l *Ledger) Get(ctx context.Context, id string) (*Command, error) {
	if !IsID(id) {
		return nil, nil
	}
	return scan(l.store.QueryRow(ctx, selectCommands+`WHERE id = $1`, id), time.Now())
}

// ByID is Get inside a transaction.
func ByID(tx *store.Tx, id string) (*Command, error) {
	return scan(tx.QueryRow(selectCommands+`WHERE id = $1`, id), tx.Now())
}

// ByKey returns the command that holds c's request key, or nil if the key is free.
func ByKey(tx *store.Tx, c *Command) (*Command, error) {
	var id string
	if err := tx.QueryRow(`SELECT id FROM commands WHERE request_key = $1`, c.key).Scan(&id); err != nil {
		return nil, noRowsIsNone(err)
	}
	holder, err := ByID(tx, id)
	if holder == nil && err == nil { // expired, and not swept yet
		_, err = tx.Exec(`DELETE FROM commands WHERE id = $1`, id)
	}
	return holder, err
}

// Twins are the commands of one delegation that are identical to a new one.
type Twins struct {
	Waiting *Command // pending, without a request key, and the same agent's, since no other can resume it
	Earlier *Command // running, indeterminate, or succeeded within the window
}

// TwinsOf finds the commands that c may be a repetition of.
func TwinsOf(tx *store.Tx, c *Command, window time.Duration) (twins Twins, err error) {
	var waiting, earlier string
	err = tx.QueryRow(`SELECT
		COALESCE((SELECT id FROM commands WHERE twin = $1 AND status = 'pending' AND deadline > $2 AND request_key IS NULL AND agent = $4 ORDER BY id DESC LIMIT 1), ''),
		COALESCE((SELECT id FROM commands WHERE twin = $1 AND expires > $2
			AND (status IN ('running', 'indeterminate') OR status = 'succeeded' AND changed > $3) ORDER BY id DESC LIMIT 1), '')`,
		c.twin, tx.Now().UnixMilli(), tx.Now().Add(-window).UnixMilli(), c.Agent).Scan(&waiting, &earlier)
	if err == nil && waiting != "" {
		twins.Waiting, err = ByID(tx, waiting)
	}
	if err == nil && earlier != "" {
		twins.Earlier, err = ByID(tx, earlier)
	}
	return twins, err
}

// Save stores a new command, or moves a pending one on. A command that has
// left that state is never overwritten, so none can start twice.
func Save(tx *store.Tx, c *Command) error {
	c.Changed = tx.Now()
	rows, err := tx.Exec(`INSERT INTO commands (id, account, agent, delegation, request_key, twin, checkpoint, digest, trace, writes,
			status, code, node, changed, deadline, expires, input)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
		ON CONFLICT (id) DO UPDATE SET status = excluded.status, code = excluded.code, node = excluded.node,
			changed = excluded.changed, deadline = excluded.deadline, expires = excluded.expires
		WHERE commands.status = 'pending'`,
		c.ID, c.Account, c.Agent, c.Delegation, orNull(c.key), orNull(c.twin), c.Checkpoint, c.Digest, c.Trace, c.Writes,
		string(c.Status), c.Code, c.Node, c.Changed.UnixMilli(), c.Deadline.UnixMilli(), c.Expires.UnixMilli(), orNull(c.input))
	if err == nil && rows == 0 {
		err = errors.New("command " + c.ID + " is no longer pending")
	}
	return err
}

// Finish stores the outcome of a command that this node sent, and reports
// whether that was news. It also replaces the guess of a node that took this
// one for lost. A command that never left gives its request key back.
// The expiry tells this admission from another of the same pending command.
func Finish(tx *store.Tx, c *Command) (bool, error) {
	rows, err := tx.Exec(`UPDATE commands SET status = $1, code = $2, changed = $3, result = $4, fault = $5
		WHERE id = $6 AND node = $7 AND expires = $8 AND (status = 'running' OR code = '`+NodeLost+`')`,
		string(c.Status), c.Code, tx.Now().UnixMilli(), orNull(c.result), c.Fault, c.ID, c.Node, c.Expires.UnixMilli())
	if err == nil && rows > 0 && c.Status == Refused {
		_, err = tx.Exec(`UPDATE commands SET request_key = NULL WHERE id = $1`, c.ID)
	}
	return rows > 0, err
}

func orNull(b []byte) any {
	if len(b) == 0 {
		return nil
	}
	return b
}

func noRowsIsNone(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
