package audit

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/store"
)

// pruneStep is about how many records one transaction deletes, so that calls are never held up for long.
const pruneStep = 8 * blockSize

// Prune deletes the oldest records, up to the first commit that holds one from before on, and returns how many.
// Their hashes are kept, so the rest still verify and can be proved. It does not delete evidence of damage.
// A crash leaves a log that is pruned less far.
func (l *Log) Prune(ctx context.Context, before time.Time, actor string) (count int64, err error) {
	size, err := l.Size(ctx)
	if err != nil {
		return 0, err
	}
	t, err := l.pruned(ctx, l.store)
	if err != nil {
		return 0, err
	}
	for {
		from := t.size
		if err := l.expire(ctx, &t, min(size, blockOf(from)+pruneStep), before); err != nil {
			return count, err
		}
		if t.size == from {
			return count, l.store.Scrub(ctx)
		}
		err := l.store.Write(ctx, func(tx *store.Tx) error {
			if count == 0 {
				Done(tx, &Record{Action: "audit.prune", Actor: actor, Reason: "before " + before.UTC().Format(time.RFC3339)})
			}
			return l.cut(ctx, tx, from, t)
		})
		if err != nil {
			return count, err
		}
		count += t.size - from
	}
}

// expire extends t over the rows that start before the index to, for as long as all their records are old enough.
func (l *Log) expire(ctx context.Context, t *tree, to int64, before time.Time) error {
	batches, err := readBatches(ctx, l.store, t.size, to)
	if err != nil {
		return err
	}
	h := hasher{tags: l.tags}
	var lines []line
	for _, b := range batches {
		lines = b.appendLines(lines[:0])
		for i := range lines {
			if lines[i].view().time >= before.UnixMilli() {
				return nil
			}
		}
		for i := range lines {
			leaf, problem := l.check(&h, &lines[i])
			if problem != "" || lines[i].index != t.size {
				return damaged(t.size)
			}
			t.add(leaf)
		}
	}
	return nil
}

// cut moves the prune mark from one index to the end of t, and deletes what lies between.
func (l *Log) cut(ctx context.Context, tx *store.Tx, from int64, t tree) error {
	if mark, err := l.pruned(ctx, tx.Reader()); err != nil {
		return err
	} else if mark.size != from {
		return errors.New("another prune is running; try again when it has finished")
	}
	if _, err := tx.Exec(`INSERT INTO audit_pruned (id, tree) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET tree = $1`,
		t.stamp(l.ring, prunedPurpose)); err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM audit_batches WHERE start >= $1 AND start < $2`, from, t.size); err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM audit_blocks WHERE start < $1`, blockOf(t.size)); err != nil {
		return err
	}
	return summarizeAgain(tx, blockOf(t.size))
}
