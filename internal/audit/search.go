package audit

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
)

// summariesAtOnce is how many blocks' summaries a search reads in one query.
const summariesAtOnce = 64

// A Filter selects the records that match all of its fields that are set.
type Filter struct {
	Kind       Kind
	Action     string
	Outcome    string
	Account    string
	Agent      string // verified
	Checkpoint string // shop/refund for every version, or shop/refund@3
	Resource   string // and its descendants
	Command    string
	Trace      string
	Since      time.Time // inclusive
	Until      time.Time // exclusive

	// From and To keep to the indexes in [From, To); a zero To is the end. To go on after an entry,
	// set From to its index plus one, or when reading newest first, To to its index (0 was the last).
	From, To int64
	Newest   bool // newest first
	Limit    int  // zero for all
}

// A query is a Filter in the form that stored lines have.
type query struct {
	facets                        facets
	ref, command, trace, resource string
	since, until                  int64
	terms                         []term
}

func (f *Filter) compile() *query {
	text := func(s string) string { return string(appendText(nil, s, maxText)) }
	q := &query{command: text(f.Command), trace: text(f.Trace), since: math.MinInt64, until: math.MaxInt64}
	id, _, versioned := strings.Cut(text(f.Checkpoint), "@")
	if versioned {
		q.ref = text(f.Checkpoint)
	}
	q.facets = facets{text(string(f.Kind)), text(f.Action), text(f.Outcome), text(f.Account), text(f.Agent), id}
	q.resource = string(appendText(nil, subtree(f.Resource), maxLongText))
	q.terms = appendResourceTerms(q.facets.appendTerms(nil), q.resource)
	for of, value := range map[int]string{termRef: q.ref, termCommand: q.command, termTrace: q.trace} {
		if value != "" {
			q.terms = append(q.terms, newTerm(of, value))
		}
	}
	if !f.Since.IsZero() {
		q.since = f.Since.UnixMilli()
	}
	if !f.Until.IsZero() {
		q.until = f.Until.UnixMilli()
	}
	return q
}

// subtree reads "a/b/" and "a/b/**" as "a/b".
func subtree(resource string) string {
	if root := strings.TrimSuffix(strings.TrimSuffix(resource, "/**"), "/"); root != "" {
		return root
	}
	return resource
}

func within(resource, root string) bool {
	rest, ok := strings.CutPrefix(resource, root)
	return ok && (rest == "" || rest[0] == '/')
}

// skips reports whether a block is sure to hold no match. The last block has no summary yet.
func (q *query) skips(s *summary) bool {
	return s != nil && (s.latest < q.since || s.earliest >= q.until || !s.terms.mayHold(q.terms))
}

func (q *query) matches(v *view) bool {
	differs := func(want, have string) bool { return want != "" && want != have }
	if v.time < q.since || v.time >= q.until || differs(q.ref, v.public[fieldCheckpoint]) ||
		differs(q.command, v.public[fieldCommand]) || differs(q.trace, v.public[fieldTrace]) {
		return false
	}
	for i, have := range v.facets() {
		if differs(q.facets[i], have) {
			return false
		}
	}
	for f := fields(v.resources); f != "" && q.resource != ""; {
		if within(f.next(','), q.resource) {
			return true
		}
	}
	return q.resource == ""
}

// Search yields the records that match, among those there when it starts. It holds no connection while the caller
// works. A matching record that is not as Postern wrote it is yielded with Damaged set.
func (l *Log) Search(ctx context.Context, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		q, h, found := f.compile(), hasher{tags: l.tags}, 0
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
				if v := ln.view(); ln.index < from || ln.index >= to || !q.matches(&v) {
					continue
				}
				e := ln.entry()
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
			if n%summariesAtOnce == 0 {
				far := start + (summariesAtOnce-1)*step
				var err error
				if summaries, err = readSummaries(ctx, l.store, min(start, far), max(start, far)+1, len(q.terms) > 0); err != nil {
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
