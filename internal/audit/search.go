package audit

import (
	"context"
	"iter"
	"slices"
	"time"
)

// summariesAtOnce is how many blocks' summaries a search reads in one query.
const summariesAtOnce = 64

// Search yields the records that match, among those there when it starts. It holds no connection while the caller
// works. A matching record that is not as Postern wrote it is yielded with Damaged set.
func (l *Log) Search(ctx context.Context, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		q, h, found := f.compile(l.ring), hasher{tags: l.tags}, 0
		from, to, err := l.span(ctx, f.From, f.To)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		var lines []line
		for b, err := range l.blocks(ctx, q, from, to, f.Newest) {
			if err == nil {
				lines, err = readBlock(ctx, l.store, b.start, lines)
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if f.Newest {
				slices.Reverse(lines)
			}
			for i := range lines {
				ln := &lines[i]
				if ln.index < from || ln.index >= to || !q.matches(ln) {
					continue
				}
				e := ln.bare()
				if !f.Bare {
					e.derive()
				}
				_, problem := l.check(&h, ln)
				e.Damaged = problem != ""
				if found++; !yield(e, nil) || found == f.Limit {
					return
				}
			}
		}
	}
}

// Size returns the number of records ever appended, which is the index of the next.
func (l *Log) Size(ctx context.Context) (int64, error) {
	t, err := l.head(ctx, l.store)
	return t.size, err
}

// span narrows [from, to) to the records that are kept.
func (l *Log) span(ctx context.Context, from, to int64) (_, _ int64, err error) {
	size, err := l.Size(ctx)
	if err != nil {
		return 0, 0, err
	}
	if to <= 0 || to > size {
		to = size
	}
	pruned, err := l.pruned(ctx, l.store)
	return max(from, pruned.size), to, err
}

// A candidate is a block that may hold a match.
type candidate struct {
	start   int64
	summary *summary // nil for the last block
}

// blocks yields the blocks that hold part of [from, to) and that q cannot skip.
func (l *Log) blocks(ctx context.Context, q *query, from, to int64, newest bool) iter.Seq2[candidate, error] {
	return func(yield func(candidate, error) bool) {
		if from >= to {
			return
		}
		first, last := blockOf(from), blockOf(to-1)
		start, step := first, int64(blockSize)
		if newest {
			start, step = last, -blockSize
		}
		var summaries map[int64]*summary
		for n := 0; start >= first && start <= last; n, start = n+1, start+step {
			l.advance(int64(n)*blockSize, to-from)
			if n%summariesAtOnce == 0 {
				far := start + (summariesAtOnce-1)*step
				var err error
				if summaries, err = readSummaries(ctx, l.store, min(start, far), max(start, far)+1, len(q.terms)+len(q.resources) > 0); err != nil {
					yield(candidate{}, err)
					return
				}
			}
			if s := summaries[start]; !q.skips(s) && !yield(candidate{start, s}, nil) {
				return
			}
		}
	}
}

// Follow is Search, oldest first, that then waits for new records until ctx ends. Indexes are given out
// under the head's lock, so none is skipped or repeated.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for ctx.Err() == nil {
			size, err := l.Size(ctx)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if f.To = size; f.From < size {
				for e, err := range l.Search(ctx, f) {
					if !yield(e, err) || err != nil {
						return
					}
				}
				f.From = size
			}
			select {
			case <-ctx.Done():
			case <-time.After(200 * time.Millisecond):
			}
		}
	}
}
