package audit

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/store"
)

// A Report is the result of Verify. The log is intact if there is no Damage.
type Report struct {
	Size    int64    `json:"size"`    // records ever appended
	Checked int64    `json:"checked"` // records found intact, the erased ones included
	Erased  int64    `json:"erased"`
	Pruned  int64    `json:"pruned"`
	Damage  []Damage `json:"damage"`
}

// VerifyOptions are optional parts of Verify.
type VerifyOptions struct {
	// Heads are signed heads that were saved earlier. Only they can expose a store that was replaced whole by an
	// older copy of itself. All are compared, since a server signs heads of the replaced log as readily.
	Heads [][]byte
}

// Verify checks every stored record, summary and head against the tree, as of one moment, holding one block
// in memory at a time. Damage is reported, not returned as an error.
func (l *Log) Verify(ctx context.Context, o VerifyOptions) (*Report, error) {
	v := &verifier{log: l, hasher: hasher{tags: l.tags}, saved: map[int64][]tlog.Hash{}}
	for _, head := range o.Heads {
		saved, err := openHead(head, l.Key())
		if err != nil {
			return nil, err
		}
		v.saved[saved.size], v.longest = append(v.saved[saved.size], saved.root), max(v.longest, saved.size)
	}
	err := l.store.Snapshot(ctx, func(q store.Querier) error { return v.run(ctx, q) })
	return &v.Report, err
}

type verifier struct {
	Report
	findings
	log     *Log
	hasher  hasher
	saved   map[int64][]tlog.Hash // the roots of saved heads, by size
	longest int64                 // of those sizes

	tree      tree  // of the lines so far; it means nothing once one is damaged
	next      int64 // the index that the next line should have
	summaries int64 // that should exist
}

func (v *verifier) run(ctx context.Context, q store.Querier) error {
	head, headErr := v.log.head(ctx, q)
	if errors.Is(headErr, errHead) {
		v.report(Damage{-1, -1, "the head, which holds the log's size and hashes, was changed or emptied"})
		head.size = 1 << 62
	} else if headErr != nil {
		return headErr
	}
	var err error
	if v.tree, err = v.log.pruned(ctx, q); errors.Is(err, errPruned) {
		v.report(Damage{-1, -1, "the mark of where the log was pruned was changed"})
	} else if err != nil {
		return err
	}
	v.Size, v.Pruned, v.next, v.last = head.size, v.tree.size, v.tree.size, -1
	if v.longest < v.Pruned && v.longest > 0 {
		return fmt.Errorf("the saved head covers %d records and the first %d are pruned, so it cannot be compared; use a later head", v.longest, v.Pruned)
	}
	v.compareSaved()
	if err := v.blocks(ctx, q); err != nil {
		return err
	}

	switch {
	case v.tooMany():
		v.report(Damage{v.next, -1, "not checked, because of the damage before them"})
	case headErr != nil:
		v.Size = v.next
	case v.next < head.size:
		v.vacant(v.next, head.size)
	case v.clean() && v.tree.root() != head.root():
		v.report(Damage{v.Pruned, head.size - 1, "not the records that the head was made from"})
	}
	if v.longest > v.Size {
		v.report(Damage{v.Size, v.longest - 1, "in the saved head but not in the log: it was cut short or replaced by an older copy"})
	}
	var summaries int64
	if err := q.QueryRow(ctx, `SELECT count(*) FROM audit_blocks`).Scan(&summaries); err != nil {
		return err
	}
	if v.clean() && summaries > v.summaries {
		v.report(Damage{-1, -1, "the table audit_blocks holds a summary that Postern did not write"})
	}
	v.Damage = v.explain(v.Size)
	return nil
}

// blocks visits every stored row, whatever its start has been changed to.
func (v *verifier) blocks(ctx context.Context, q store.Querier) error {
	var lines []line
	for from := int64(math.MinInt64); !v.tooMany(); {
		var first sql.NullInt64
		if err := q.QueryRow(ctx, `SELECT min(start) FROM audit_batches WHERE start >= $1`, from).Scan(&first); err != nil || !first.Valid {
			return err
		}
		if first.Int64 >= v.Size {
			v.report(Damage{first.Int64, -1, "stored past the end that the head gives"})
			return nil
		}
		start := blockOf(first.Int64)
		from = start + blockSize
		batches, err := readBatches(ctx, q, start, from)
		if err != nil {
			return err
		}
		lines = lines[:0]
		for _, b := range batches {
			if lines = b.appendLines(lines); !strings.HasSuffix(b.records, "\n") || lines[len(lines)-1].index >= from {
				v.report(Damage{b.start, b.start, "in a row that was cut short or joined to another"})
			}
		}
		if err := v.block(ctx, q, start, lines); err != nil {
			return err
		}
		v.log.advance(v.next-v.Pruned, v.Size-v.Pruned)
	}
	return nil
}

func (v *verifier) block(ctx context.Context, q store.Querier, start int64, lines []line) error {
	var hash []byte
	for i := 0; i < len(lines) && !v.tooMany(); i++ {
		ln := &lines[i]
		if ln.index > v.next {
			v.vacant(v.next, min(ln.index, v.Size))
		}
		leaf, problem := v.log.check(&v.hasher, ln)
		switch {
		case problem != "":
			v.bad(ln.index, v.hasher.locate(ln, leaf), problem)
		case ln.index < v.Pruned:
			v.bad(ln.index, -1, "put back after it was pruned")
		case ln.index < v.next: // its row overlaps the one before
			v.bad(ln.index, ln.index, "")
		case ln.index >= v.Size:
			v.bad(ln.index, -1, "stored past the end that the head gives")
		default:
			v.good(ln.index)
			if v.Checked++; ln.erased {
				v.Erased++
			}
		}
		v.next = max(v.next, ln.index+1)
		if v.linesIntact() {
			if block, complete := v.tree.add(leaf); complete {
				hash = block[:]
			}
			v.compareSaved()
		}
	}
	if hash == nil || !v.linesIntact() {
		return nil
	}
	stored, err := readSummaries(ctx, q, start, start+1, true)
	if err != nil {
		return err
	}
	v.summaries++
	made := newSummarizer()
	made.add(lines)
	if have, want := stored[start], made.summary(start, hash); have == nil || have.earliest != want.earliest || have.latest != want.latest ||
		have.outcomes != want.outcomes || !bytes.Equal(have.hash, want.hash) || !bytes.Equal(have.terms, want.terms) {
		v.report(Damage{start, start + blockSize - 1, "intact, but their summary, which searches rely on, was changed or deleted"})
	}
	return nil
}

func (v *verifier) compareSaved() {
	if slices.ContainsFunc(v.saved[v.tree.size], func(root tlog.Hash) bool { return root != v.tree.root() }) {
		v.report(Damage{0, v.tree.size - 1, "not the records that the saved head was made from: the log was replaced by another history"})
		clear(v.saved) // the earliest says the most
	}
}
