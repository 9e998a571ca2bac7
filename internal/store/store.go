// Package store keeps Postern's state in SQLite or PostgreSQL. Each query is written once, with $1
// placeholders. All changes go through one writer per process, which lets concurrent callers share a commit.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

var (
	// ErrBusy means that the writer's queue is full. The job never ran.
	ErrBusy = errors.New("the store is overloaded")
	// ErrNotStored means that nothing of the job was stored.
	ErrNotStored = errors.New("the store could not be written")
	// ErrUnknown means that a commit failed and could not be read back: the job may have been stored.
	ErrUnknown = errors.New("the store did not say whether the change was written")
)

// patience is how long the database may leave one statement unanswered before it counts as down.
const patience = 5 * time.Second

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	file       *file // nil on PostgreSQL
	reads      *sql.DB
	writes     *sql.DB
	statements sync.Map // query text to *sql.Stmt, on reads
	writer     *writer
	close      func() error
}

// An Option adjusts how a store is opened.
type Option func(driver.Connector) driver.Connector

// IsPostgres reports whether location names a PostgreSQL database rather than a file.
func IsPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open opens the SQLite file or postgres:// URL at location and brings its tables up to date.
// Any number of processes may do so at once.
func Open(ctx context.Context, location string, options ...Option) (*Store, error) {
	s := &Store{}
	var reads, writes driver.Connector
	var err error
	if IsPostgres(location) {
		reads, writes, err = postgresConnectors(location)
	} else if s.file, err = createFile(location); err == nil {
		reads, writes, err = s.file.connectors()
	}
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	for _, wrap := range options {
		reads, writes = wrap(reads), wrap(writes)
	}
	s.reads, s.writes = sql.OpenDB(reads), sql.OpenDB(writes)
	s.reads.SetMaxOpenConns(12)
	s.reads.SetMaxIdleConns(12)
	s.reads.SetConnMaxIdleTime(time.Minute)
	s.writes.SetMaxIdleConns(0) // a connection that the writer gave up is never used again

	if err = s.migrate(ctx); err == nil && s.file != nil {
		err = s.file.hold(ctx, s.reads)
	}
	if err != nil {
		if s.file != nil {
			err = fmt.Errorf("%s: %w", location, err)
		}
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), s.disconnect())
	}
	s.writer = startWriter(s)
	s.close = sync.OnceValue(func() error { return errors.Join(s.writer.stop(), s.disconnect()) })
	return s, nil
}

// Close stores what is still queued and disconnects. It reports jobs given to Later that were lost.
func (s *Store) Close() error { return s.close() }

func (s *Store) disconnect() error {
	if s.file != nil && s.file.anchor != nil {
		_ = s.file.anchor.Close()
	}
	return errors.Join(s.writes.Close(), s.reads.Close())
}

// Postgres reports whether the store is PostgreSQL.
func (s *Store) Postgres() bool { return s.file == nil }

// Epoch returns the authority epoch as last committed by any process.
func (s *Store) Epoch(ctx context.Context) (epoch int64, err error) {
	if s.file != nil {
		if err := s.file.check(); err != nil {
			return 0, err
		}
	}
	err = s.QueryRow(ctx, `SELECT epoch FROM head WHERE id = 1`).Scan(&epoch)
	return epoch, err
}
