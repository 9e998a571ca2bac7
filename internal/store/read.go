package store

import (
	"context"
	"database/sql"
	"time"
)

// A Querier reads rows: the Store itself, a Snapshot, or a Tx's Reader.
type Querier interface {
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRow(ctx context.Context, query string, args ...any) *sql.Row
}

// Query reads committed rows, outside the writer. The statement is kept prepared, so values belong in args.
func (s *Store) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx, answered := s.await(ctx)
	defer answered()
	if stmt := s.prepared(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return s.reads.QueryContext(ctx, query, args...)
}

// QueryRow is Query for at most one row.
func (s *Store) QueryRow(ctx context.Context, query string, args ...any) *sql.Row {
	ctx, answered := s.await(ctx)
	defer answered()
	if stmt := s.prepared(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	return s.reads.QueryRowContext(ctx, query, args...)
}

// prepared returns nil on PostgreSQL, whose driver keeps statements itself, and for a query that
// does not compile, whose error comes again when it is run unprepared.
func (s *Store) prepared(ctx context.Context, query string) *sql.Stmt {
	if s.file == nil {
		return nil
	}
	if stmt, ok := s.statements.Load(query); ok {
		return stmt.(*sql.Stmt)
	}
	stmt, err := s.reads.PrepareContext(ctx, query)
	if err != nil {
		return nil
	}
	kept, raced := s.statements.LoadOrStore(query, stmt)
	if raced {
		_ = stmt.Close()
	}
	return kept.(*sql.Stmt)
}

// await bounds the wait for a query's first answer, but not the time its caller takes over the rows.
func (s *Store) await(caller context.Context) (ctx context.Context, answered func()) {
	if caller.Err() != nil {
		return caller, func() {}
	}
	ctx = context.WithoutCancel(caller)
	if s.file != nil {
		return ctx, func() {} // readers of a WAL never wait, and watching a context costs two goroutines
	}
	limit := patience
	if s.writer != nil && s.writer.stalled.Load() {
		limit = patienceWhenDown
	}
	ctx, cancel := context.WithCancel(ctx)
	timer, unwatch := time.AfterFunc(limit, cancel), context.AfterFunc(caller, cancel)
	return ctx, func() {
		timer.Stop()
		unwatch()
	}
}

// Snapshot lets read see the store as of one moment, while writers carry on.
func (s *Store) Snapshot(ctx context.Context, read func(Querier) error) error {
	tx, err := s.reads.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return read(snapshot{tx})
}

type snapshot struct{ tx *sql.Tx }

func (s snapshot) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.tx.QueryContext(ctx, query, args...)
}

func (s snapshot) QueryRow(ctx context.Context, query string, args ...any) *sql.Row {
	return s.tx.QueryRowContext(ctx, query, args...)
}
