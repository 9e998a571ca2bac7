package audit

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/store"
)

// A Subject is whom records are about: an account, or a resource with all below it, such as customers/42.
type Subject struct {
	Account  string
	Resource string
}

func (s Subject) filter() (Filter, error) {
	if (s.Account == "") == (s.Resource == "") {
		return Filter{}, errors.New("name either one account or one resource")
	}
	return Filter{Subject: s.Account, Resource: s.Resource}, nil
}

// recordAct logs an act on a subject under a keyed digest, since naming the subject would undo an erasure.
func (l *Log) recordAct(ctx context.Context, action string, s Subject, actor string) error {
	digest := l.ring.MAC("audit/subject", []byte(s.Account), []byte(subtree(s.Resource)))
	return l.store.Write(ctx, func(tx *store.Tx) error {
		Done(tx, &Record{Action: action, Actor: actor, Digest: b64.EncodeToString(digest[:])})
		return nil
	})
}

// Export records that a subject's records were handed out, and returns them.
func (l *Log) Export(ctx context.Context, s Subject, actor string) (iter.Seq2[Entry, error], error) {
	f, err := s.filter()
	if err != nil {
		return nil, err
	}
	return l.Search(ctx, f), l.recordAct(ctx, "audit.export", s, actor)
}

// Erase removes for good the personal fields of a subject's records, and returns how many records that was.
// The tree does not change. It is recorded first and done a block at a time, so after a crash it can be run again.
func (l *Log) Erase(ctx context.Context, s Subject, actor string) (count int64, err error) {
	f, err := s.filter()
	if err != nil {
		return 0, err
	}
	from, to, err := l.span(ctx, 0, 0)
	if err != nil {
		return 0, err
	}
	if err := l.recordAct(ctx, "audit.erase", s, actor); err != nil {
		return 0, err
	}
	q := f.compile(l.ring)
	var lines []line
	for b, err := range l.blocks(ctx, q, from, to, false) {
		if err == nil {
			lines, err = readBlock(ctx, l.store, b.start, lines)
		}
		var erased int64
		if err == nil && slices.ContainsFunc(lines, func(ln line) bool { return q.matches(&ln) }) {
			err = l.store.Write(ctx, func(tx *store.Tx) (err error) {
				erased, err = l.eraseBlock(ctx, tx, q, b.start, to)
				return err
			})
		}
		if err != nil {
			return count, err
		}
		count += erased
	}
	return count, l.store.Scrub(ctx)
}

func (l *Log) eraseBlock(ctx context.Context, tx *store.Tx, q *query, start, to int64) (count int64, err error) {
	batches, err := readBatches(ctx, tx.Reader(), start, min(to, start+blockSize))
	if err != nil {
		return 0, err
	}
	h, when := hasher{tags: l.tags}, strconv.FormatInt(tx.Now().UnixMilli(), 10)
	for _, b := range batches {
		var row []byte
		before := count
		for _, ln := range b.appendLines(nil) {
			if !q.matches(&ln) {
				row = append(append(row, ln.text...), '\n')
				continue
			}
			// An edited line keeps its tag, which still will not fit, so erasing hides no damage.
			row = ln.appendLeaf(append(row, ln.tag+"|"...))
			row = append(row, "|"+when+"|"+l.erasureMAC(ln.index, h.hash(&ln), when)+"\n"...)
			count++
		}
		if count > before {
			if _, err := tx.Exec(`UPDATE audit_batches SET records = $2 WHERE start = $1`, b.start, row); err != nil {
				return 0, err
			}
		}
	}
	return count, summarizeAgain(tx, start)
}
