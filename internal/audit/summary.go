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

func newSummary(start int64, hash []byte, lines []line) summary {
	s := summary{start: start, hash: hash, earliest: math.MaxInt64, latest: math.MinInt64}
	counts := map[string]int{}
	terms := termSet{terms: make([]term, 0, 4*len(lines)), seen: map[facets]bool{}}
	for i := range lines {
		v := lines[i].view()
		s.earliest, s.latest = min(s.earliest, v.time), max(s.latest, v.time)
		counts[v.public[fieldOutcome]]++
		terms.add(&v)
	}
	var outcomes strings.Builder
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&outcomes, "%s,%d,", outcome, counts[outcome])
	}
	s.outcomes, s.terms = outcomes.String(), newBloom(terms.terms)
	return s
}

// summarize writes a block's summary from its stored lines, some of which other nodes may have written.
func summarize(tx *store.Tx, start int64, hash []byte) error {
	lines, err := readBlock(context.Background(), tx.Reader(), start, make([]line, 0, blockSize))
	if err != nil {
		return err
	}
	s := newSummary(start, hash, lines)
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
	all, err := collect(ctx, q, func(s *summary) []any {
		return []any{&s.start, &s.earliest, &s.latest, &s.outcomes, &s.hash, (*[]byte)(&s.terms)}
	}, `SELECT start, earliest, latest, outcomes, hash, `+terms+` FROM audit_blocks WHERE start >= $1 AND start < $2`, from, to)
	byStart := make(map[int64]*summary, len(all))
	for i := range all {
		byStart[all[i].start] = &all[i]
	}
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
