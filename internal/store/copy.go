package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Copy replaces everything in to with the content of from as of one moment, in one transaction. At least one
// of the two is a file. Nothing else may be using to.
func Copy(ctx context.Context, from, to *Store) error {
	file := to
	if to.Postgres() {
		file = from
	}
	// In the order of their creation, which is the order that references need.
	tables, err := Collect(One[string])(file.Query(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid`))
	if err != nil {
		return err
	}
	tx, err := to.reads.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, table := range slices.Backward(tables) {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table); err != nil {
			return err
		}
	}
	err = from.Snapshot(ctx, func(snapshot Querier) error {
		for _, table := range tables {
			if err := copyTable(ctx, snapshot, tx, table); err != nil {
				return fmt.Errorf("copy %s: %w", table, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

func copyTable(ctx context.Context, from Querier, to *sql.Tx, table string) error {
	rows, err := from.Query(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	values, into, marks := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range columns {
		into[i], marks[i] = &values[i], fmt.Sprint("$", i+1)
	}
	insert, err := to.PrepareContext(ctx, `INSERT INTO `+table+` VALUES (`+strings.Join(marks, ", ")+`)`)
	if err != nil {
		return err
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for i, column := range columns {
			values[i] = portable(values[i], column.DatabaseTypeName())
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}

// portable undoes two habits of SQLite: a boolean is a number, and an empty blob reads as nil.
func portable(value any, columnType string) any {
	if number, ok := value.(int64); ok && columnType == "BOOLEAN" {
		return number != 0
	}
	if blob, ok := value.([]byte); ok && blob == nil {
		return []byte{}
	}
	return value
}
