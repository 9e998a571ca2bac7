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

// eachBatch visits the rows that start in [from, to).
func eachBatch(ctx context.Context, q store.Querier, from, to int64, visit func(batch)) error {
	var b batch
	return eachRow(ctx, q, []any{&b.start, &b.records}, func() { visit(b) },
		`SELECT start, records FROM audit_batches WHERE start >= $1 AND start < $2 ORDER BY start`, from, to)
}

func readBatches(ctx context.Context, q store.Querier, from, to int64) (batches []batch, err error) {
	err = eachBatch(ctx, q, from, to, func(b batch) { batches = append(batches, b) })
	return batches, err
}

func (b batch) appendLines(lines []line) []line {
	for f, index := fields(b.records), b.start; f != ""; index++ {
		lines = append(lines, splitLine(index, f.next('\n')))
	}
	return lines
}

// readBlock returns what is stored of the block that begins at start, reusing the space of lines.
func readBlock(ctx context.Context, q store.Querier, start int64, lines []line) ([]line, error) {
	lines = lines[:0]
	err := eachBatch(ctx, q, start, start+blockSize, func(b batch) { lines = b.appendLines(lines) })
	return lines, err
}

func eachRow(ctx context.Context, q store.Querier, into []any, visit func(), query string, args ...any) error {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("read the audit log: %w", err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return fmt.Errorf("read the audit log: %w", err)
		}
		visit()
	}
	return rows.Err()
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
