package audit

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Bucket counts the records of one stretch of time by outcome.
type Bucket struct {
	Start    time.Time      `json:"start"`
	Outcomes map[string]int `json:"outcomes"`
}

// Activity counts records in n buckets of the given width, the first starting at since.
// It reads only the blocks that straddle two buckets.
func (l *Log) Activity(ctx context.Context, since time.Time, width time.Duration, n int) ([]Bucket, error) {
	if width < time.Millisecond || n < 1 || n > 10_000 {
		return nil, fmt.Errorf("cannot count activity in %d buckets of %v", n, width)
	}
	buckets := make([]Bucket, n)
	for i := range buckets {
		buckets[i] = Bucket{Start: since.Add(time.Duration(i) * width), Outcomes: map[string]int{}}
	}
	q := &query{since: since.UnixMilli(), until: since.UnixMilli() + int64(n)*width.Milliseconds()}
	bucket := func(when int64) int64 {
		if when < q.since || when >= q.until {
			return -1
		}
		return (when - q.since) / width.Milliseconds()
	}
	from, to, err := l.span(ctx, 0, 0)
	if err != nil {
		return nil, err
	}
	var lines []line
	for b, err := range l.blocks(ctx, q, from, to, false) {
		if err != nil {
			return nil, err
		}
		if s := b.summary; s != nil && bucket(s.earliest) >= 0 && bucket(s.earliest) == bucket(s.latest) {
			for f := fields(s.outcomes); f != ""; {
				outcome := unescape(f.next(','))
				count, _ := strconv.Atoi(f.next(','))
				buckets[bucket(s.earliest)].Outcomes[outcome] += count
			}
			continue
		}
		if lines, err = readBlock(ctx, l.store, b.start, lines); err != nil {
			return nil, err
		}
		for i := range lines {
			if v := lines[i].view(); bucket(v.time) >= 0 {
				buckets[bucket(v.time)].Outcomes[strings.Clone(unescape(v.public[fieldOutcome]))]++
			}
		}
	}
	return buckets, nil
}
