package audit

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/postern/postern/internal/store"
)

// A summary stands for a full block. It takes the place of indexes, whose cost on every commit would grow with
// the log. It follows from the block's lines alone, so Verify checks it by making it again.
type summary struct {
	start            int64
	earliest, latest int64
	outcomes         string // "allowed,512,denied,3,"
	hash             []byte
	terms            bloom
}

// A summarizer makes a summary from one line at a time.
type summarizer struct {
	earliest, latest int64
	counts           map[string]*int
	terms            termSet
}

func newSummarizer() *summarizer {
	return &summarizer{earliest: math.MaxInt64, latest: math.MinInt64, counts: map[string]*int{}}
}

func (d *summarizer) add(lines []line) {
	for i := range lines {
		v := lines[i].view()
		d.earliest, d.latest = min(d.earliest, v.time), max(d.latest, v.time)
		count := d.counts[v.public[fieldOutcome]]
		if count == nil {
			count = new(int)
			d.counts[strings.Clone(v.public[fieldOutcome])] = count
		}
		*count++
		d.terms.add(&v)
	}
}

func (d *summarizer) summary(start int64, hash []byte) summary {
	var outcomes strings.Builder
	for _, outcome := range slices.Sorted(maps.Keys(d.counts)) {
		fmt.Fprintf(&outcomes, "%s,%d,", outcome, *d.counts[outcome])
	}
	return summary{start, d.earliest, d.latest, outcomes.String(), hash, d.terms.bloom()}
}

// summarize writes a block's summary from its stored lines, some of which other nodes may have written.
func summarize(tx *store.Tx, start int64, hash []byte) error {
	d := newSummarizer()
	var lines []line
	err := eachBatch(context.Background(), tx.Reader(), start, start+blockSize, func(b batch) {
		lines = b.appendLines(lines[:0])
		d.add(lines)
	})
	if err != nil {
		return err
	}
	s := d.summary(start, hash)
	_, err = tx.Exec(`INSERT INTO audit_blocks (start, earliest, latest, outcomes, hash, terms) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (start) DO UPDATE SET earliest = $2, latest = $3, outcomes = $4, hash = $5, terms = $6`,
		s.start, s.earliest, s.latest, s.outcomes, s.hash, []byte(s.terms))
	return err
}

// readSummaries returns those of the blocks that start in [from, to), by start.
func readSummaries(ctx context.Context, q store.Querier, from, to int64, withTerms bool) (map[int64]*summary, error) {
	terms := "NULL"
	if withTerms {
		terms = "terms"
	}
	var s summary
	byStart := map[int64]*summary{}
	into := []any{&s.start, &s.earliest, &s.latest, &s.outcomes, &s.hash, (*[]byte)(&s.terms)}
	err := eachRow(ctx, q, into, func() { byStart[s.start] = new(s) },
		`SELECT start, earliest, latest, outcomes, hash, `+terms+` FROM audit_blocks WHERE start >= $1 AND start < $2`, from, to)
	return byStart, err
}

// summarizeAgain brings a block's summary, if it has one, in line with records that were erased or pruned.
func summarizeAgain(tx *store.Tx, start int64) error {
	summaries, err := readSummaries(context.Background(), tx.Reader(), start, start+1, false)
	if err != nil || summaries[start] == nil {
		return err
	}
	return summarize(tx, start, summaries[start].hash)
}
