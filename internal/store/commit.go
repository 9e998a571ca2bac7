package store

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	selectHead = `SELECT epoch, commits, tree FROM head WHERE id = 1`
	updateHead = `UPDATE head SET epoch = $1, commits = $2, tree = $3 WHERE id = 1`

	maxTries = 5 // of a job given to Later whose own statement fails while the store works
)

// A committer turns batches into transactions. Only the writer's goroutine uses it.
type committer struct {
	store   *Store
	id      uint64
	seal    atomic.Pointer[Sealer]
	session *session
	journal []byte  // reused by each transaction
	seen    commits // begins with the newest commit known to be stored
	astray  bool    // the store was once found without it

	// doubt is a commit that could not be read back, with its jobs that nobody waits for.
	// They are run again only once it is known that they were not stored.
	doubt struct {
		number uint64
		jobs   []*job
	}
}

func (c *committer) doubting() bool { return len(c.doubt.jobs) > 0 }

// commit stores a batch and sets each job's error. It returns the jobs given to Later that must run again,
// and an error if the store itself failed.
func (c *committer) commit(batch []*job) (retry []*job, err error) {
	tx, err := c.begin()
	if err == nil && c.doubting() {
		if errors.Is(tx.head.commits.outcome(c.id, c.doubt.number), ErrNotStored) {
			retry = c.doubt.jobs
		}
		c.doubt.jobs = nil
	}
	if err == nil {
		err = c.attempt(tx, batch)
	}
	if c.session != nil {
		c.session.rest()
	}
	for _, j := range batch {
		// A job that refused may have done so because of an earlier one, which is now not stored.
		if err != nil && !j.dropped {
			j.err = err
		}
		if j.done != nil || j.err == nil {
			continue
		}
		if err == nil {
			j.tries++
		}
		switch j.dropped = false; {
		case errors.Is(j.err, ErrUnknown):
			c.doubt.jobs = append(c.doubt.jobs, j)
		case errors.Is(j.err, ErrNotStored) && j.tries < maxTries:
			retry = append(retry, j)
		default:
			slog.Error("a deferred change was not stored", "error", j.err)
		}
	}
	return retry, err
}

// attempt runs the jobs and commits. Rather than pay for a savepoint per job, it starts again without
// any job that fails after writing, which is rare.
func (c *committer) attempt(tx *Tx, batch []*job) (err error) {
	before, changed := tx.head.epoch, false
	for i := 0; i < len(batch); i++ {
		j := batch[i]
		if j.dropped {
			continue
		}
		var undone bool
		if undone, j.err = tx.run(j.run); j.err == nil {
			changed = changed || tx.wrote
		} else if !undone {
			j.dropped = true
			c.rollback()
			if tx, err = c.begin(); err != nil {
				return err
			}
			i, before, changed = -1, tx.head.epoch, false
		}
	}
	if !changed && tx.head.epoch == before && len(tx.Journal) == 0 && len(tx.queued) == 0 {
		c.rollback()
		return nil
	}
	if _, err := tx.run(c.sealJournal); err != nil {
		c.rollback()
		return err
	}
	next := tx.head.commits.with(c.id)
	tx.Queue(updateHead, tx.head.epoch, []byte(next), tx.head.tree)
	tx.Queue(`COMMIT`)
	if err := c.session.run(tx.queued...); err != nil {
		return c.readBack(next.last(), err)
	}
	c.seen = next
	return nil
}

func (c *committer) sealJournal(tx *Tx) (err error) {
	if len(tx.Journal) == 0 {
		return nil
	}
	if cap(tx.Journal) <= 1<<20 {
		c.journal = tx.Journal[:0]
	}
	seal := c.seal.Load()
	if seal == nil {
		return notStored(errors.New("the audit log is not open"))
	}
	if tx.head.tree, err = (*seal)(tx, tx.head.tree); err != nil {
		return notStored(err)
	}
	return nil
}

// readBack learns what became of a commit that was reported failed. Locking the head waits out the
// old transaction, so the answer is final.
func (c *committer) readBack(number uint64, cause error) error {
	c.disconnect()
	c.doubt.number = number
	outcome := ErrUnknown
	if tx, err := c.begin(); err == nil {
		outcome = tx.head.commits.outcome(c.id, number)
		c.rollback()
	}
	if outcome == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", outcome, cause)
}

// begin starts a transaction and locks the head. A connection that broke while idle is replaced once.
func (c *committer) begin() (*Tx, error) {
	reused := c.session != nil
	start := time.Now()
	tx, err := c.lockHead()
	if err != nil && reused && time.Since(start) < patienceWhenDown {
		c.disconnect()
		tx, err = c.lockHead()
	}
	if err == nil && (c.astray || tx.head.commits.lacks(c.seen)) {
		c.astray = true // for good: what this process remembers of epochs and revisions belongs to another history
		err = errors.New("it has lost commits, as if an older copy had replaced it; check it and restart Postern")
	}
	if err != nil {
		c.disconnect()
		return nil, notStored(err)
	}
	c.seen, tx.now = tx.head.commits, time.Now()
	return tx, nil
}

func (c *committer) lockHead() (_ *Tx, err error) {
	if c.session == nil {
		if c.session, err = c.store.connect(); err != nil {
			return nil, err
		}
	}
	tx := &Tx{session: c.session, Journal: c.journal}
	into := []any{&tx.head.epoch, (*[]byte)(&tx.head.commits), &tx.head.tree}
	f := c.store.file
	if f == nil {
		return tx, c.session.run(statement{query: beginPostgres}, statement{query: selectHead + ` FOR UPDATE`, into: into})
	}
	if err := f.lock(func() error { return c.session.run(statement{query: `BEGIN IMMEDIATE`}) }); err != nil {
		return nil, err
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	return tx, c.session.run(statement{query: selectHead, into: into})
}

func (c *committer) rollback() {
	if _, err := c.session.conn.ExecContext(c.session.context(), `ROLLBACK`); err != nil {
		c.disconnect()
	}
}

func (c *committer) disconnect() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}
