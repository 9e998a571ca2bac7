package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

const prunedPurpose = "audit/pruned"

var errPruned = errors.New("the mark of where the audit log was pruned was changed; run `postern audit verify`")

// A batch is one stored row of lines.
type batch struct {
	start   int64
	records string
}

// readBatches returns the rows that start in [from, to).
func readBatches(ctx context.Context, q store.Querier, from, to int64) ([]batch, error) {
	return collect(ctx, q, func(b *batch) []any { return []any{&b.start, &b.records} },
		`SELECT start, records FROM audit_batches WHERE start >= $1 AND start < $2 ORDER BY start`, from, to)
}

func (b batch) appendLines(lines []line) []line {
	for f, index := fields(b.records), b.start; f != ""; index++ {
		lines = append(lines, splitLine(index, f.next('\n')))
	}
	return lines
}

// readBlock returns what is stored of the block that begins at start, reusing the space of lines.
func readBlock(ctx context.Context, q store.Querier, start int64, lines []line) ([]line, error) {
	batches, err := readBatches(ctx, q, start, start+blockSize)
	lines = lines[:0]
	for _, b := range batches {
		lines = b.appendLines(lines)
	}
	return lines, err
}

func collect[T any](ctx context.Context, q store.Querier, into func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	defer func() { _ = rows.Close() }()
	var all []T
	var one T
	for targets := into(&one); rows.Next(); all = append(all, one) {
		if err := rows.Scan(targets...); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
	}
	return all, rows.Err()
}

// head returns the tree of all records.
func (l *Log) head(ctx context.Context, q store.Querier) (tree, error) {
	var stamped []byte
	if err := q.QueryRow(ctx, `SELECT tree FROM head WHERE id = 1`).Scan(&stamped); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return tree{}, err
	}
	t, err := unstampTree(l.ring, keyring.TreePurpose, stamped)
	if err != nil {
		return t, errHead
	}
	return t, nil
}

// pruned returns the tree of the records that are no longer kept.
func (l *Log) pruned(ctx context.Context, q store.Querier) (tree, error) {
	var stamped []byte
	if err := q.QueryRow(ctx, `SELECT tree FROM audit_pruned WHERE id = 1`).Scan(&stamped); errors.Is(err, sql.ErrNoRows) {
		return tree{}, nil
	} else if err != nil {
		return tree{}, err
	}
	t, err := unstampTree(l.ring, prunedPurpose, stamped)
	if err != nil {
		return t, errPruned
	}
	return t, nil
}
