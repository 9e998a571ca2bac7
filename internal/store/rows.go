package store

import "database/sql"

// A Row is a *sql.Row, or the current row of a *sql.Rows.
type Row interface{ Scan(dest ...any) error }

// Collect returns a function that takes a query's results as they are returned, scans every row and closes them:
//
//	names, err := store.Collect(store.One[string])(tx.Query(`SELECT name FROM secrets`))
func Collect[T any](scan func(Row) (T, error)) func(*sql.Rows, error) ([]T, error) {
	return func(rows *sql.Rows, err error) ([]T, error) {
		if err != nil {
			return nil, err
		}
		defer func() { _ = rows.Close() }()
		var all []T
		for rows.Next() {
			item, err := scan(rows)
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		return all, rows.Err()
	}
}

// One scans a row of one column.
func One[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}
