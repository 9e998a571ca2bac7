package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// turn is how long a busy writer may go without looking whether another process is waiting.
const turn = 10 * time.Millisecond

// A file is a SQLite database on disk.
type file struct {
	path   string
	anchor *sql.Conn              // keeps SQLite from removing the WAL while the store is open
	held   map[string]fs.FileInfo // the database and its WAL, as they were opened
	looked time.Time
}

// createFile makes the file itself, since SQLite would make it readable by everyone.
func createFile(location string) (*file, error) {
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("%s:// is not a kind of store; give a file's path or a postgres:// URL", scheme)
	}
	if strings.Contains(location, "host=") || strings.Contains(location, "dbname=") {
		return nil, errors.New("give a PostgreSQL store as a URL: postgres://user@host/database")
	}
	path, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// An existing file is never opened here: closing it would drop this process's SQLite locks.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	path, err = filepath.EvalSymlinks(path) // the WAL lies beside the real file
	return &file{path: path}, err
}

func (f *file) connectors() (reads, writes driver.Connector, err error) {
	_, _ = sqlite.Fdatasync(true) // as durable and quicker; where it is missing, fsync stays
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(f.path), "/")}
	dsn := name.String() + "?mode=rw&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=fullfsync(1)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)&_pragma=journal_size_limit(67108864)"
	if reads, err = sqlite.NewConnector(dsn + "&_pragma=cache_size(-1024)"); err != nil {
		return nil, nil, err
	}
	writes, err = sqlite.NewConnector(dsn + "&_pragma=wal_autocheckpoint(4000)")
	return reads, writes, err
}

// hold notes which files the store is, for check.
func (f *file) hold(ctx context.Context, db *sql.DB) (err error) {
	if f.anchor, err = db.Conn(ctx); err != nil {
		return err
	}
	if _, err := f.anchor.ExecContext(ctx, `SELECT 1 FROM head`); err != nil {
		return err
	}
	f.held = map[string]fs.FileInfo{}
	for _, path := range []string{f.path, f.path + "-wal"} {
		if f.held[path], err = os.Stat(path); err != nil {
			return err
		}
	}
	return nil
}

// check fails once the files are no longer the ones opened. SQLite would go on committing to a
// deleted file, where no auditor could read the log and no revocation would arrive.
func (f *file) check() error {
	for path, held := range f.held {
		if now, err := os.Stat(path); err != nil || !os.SameFile(now, held) {
			return fmt.Errorf("%s was deleted or replaced while in use; restart Postern", path)
		}
	}
	return nil
}

// lock runs begin until it has SQLite's write lock. That lock has no queue, and a busy server frees it only
// for microseconds, so a process that finds it taken leaves a marker file and the holder stands back.
func (f *file) lock(begin func() error) error {
	marker := f.path + "-wait"
	start := time.Now()
	if start.Sub(f.looked) > turn {
		for _, err := os.Stat(marker); err == nil; _, err = os.Stat(marker) {
			if time.Since(start) > 5*turn {
				_ = os.Remove(marker) // left by a process that died; a live one puts it back
				break
			}
			time.Sleep(time.Millisecond)
		}
		f.looked = time.Now()
	}
	err := begin()
	if !isBusy(err) {
		return err
	}
	for ; isBusy(err) && time.Since(start) < patience; err = begin() {
		_ = os.WriteFile(marker, nil, 0o600) // without it this process only waits longer
		time.Sleep(time.Millisecond)
	}
	_ = os.Remove(marker)
	f.looked = time.Now()
	return err
}

func isBusy(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == sqlite3.SQLITE_BUSY
}

// Scrub asks SQLite to drop the old copies of changed rows that its WAL still holds. If readers keep it
// from doing so, later commits overwrite them. PostgreSQL does the like when it next vacuums.
func (s *Store) Scrub(ctx context.Context) error {
	if s.file == nil {
		return nil
	}
	conn, err := s.writes.Conn(ctx)
	if err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, `PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(TRUNCATE)`)
	return errors.Join(err, conn.Close())
}
