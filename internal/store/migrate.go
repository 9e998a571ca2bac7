package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A dialect is how the one text of a migration is read by each database.
var (
	sqliteDialect   = strings.NewReplacer("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY", "BYTEA", "BLOB")
	postgresDialect = strings.NewReplacer("\n-- postgres: ", "\n")
)

// migrate applies all missing migrations in one transaction, under a lock that processes starting together
// queue for. A crash leaves the store as it was. A store that is up to date is only read.
func (s *Store) migrate(ctx context.Context) error {
	var conn *sql.Conn
	connect := func() (err error) {
		conn, err = s.reads.Conn(ctx)
		return err
	}
	// SQLite does not wait its turn to switch a new file to WAL.
	err := connect()
	for start := time.Now(); isBusy(err) && time.Since(start) < 6*patience; err = connect() {
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if pending, err := pendingMigrations(ctx, conn); err == nil && len(pending) == 0 {
		return nil
	}

	lock, dialect := `BEGIN IMMEDIATE`, sqliteDialect
	if s.file == nil {
		lock, dialect = beginPostgres+`; SELECT pg_advisory_xact_lock(7420)`, postgresDialect
	}
	// On failure the caller closes the pool, which rolls back.
	if _, err := conn.ExecContext(ctx, lock+`; CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)`); err != nil {
		return err
	}
	pending, err := pendingMigrations(ctx, conn)
	if err != nil {
		return err
	}
	for _, name := range pending {
		text, err := migrations.ReadFile(path.Join("migrations", name))
		if err == nil {
			_, err = conn.ExecContext(ctx, dialect.Replace(string(text)))
		}
		if err == nil {
			_, err = conn.ExecContext(ctx, `INSERT INTO migrations (name) VALUES ($1)`, name)
		}
		if err != nil {
			return fmt.Errorf("migration %s: %w", name, err)
		}
	}
	_, err = conn.ExecContext(ctx, `COMMIT`)
	return err
}

func pendingMigrations(ctx context.Context, conn *sql.Conn) ([]string, error) {
	files, err := fs.ReadDir(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	var pending []string
	for _, f := range files {
		pending = append(pending, f.Name())
	}
	rows, err := conn.QueryContext(ctx, `SELECT name FROM migrations`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		i := slices.Index(pending, name)
		if i < 0 {
			return nil, fmt.Errorf("a newer Postern has used this store (migration %q); upgrade this one", name)
		}
		pending = slices.Delete(pending, i, i+1)
	}
	return pending, rows.Err()
}
