package audit

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/store"
)

// A database is the store as someone sees it who can write to it and lacks the root key.
type database struct {
	t  *testing.T
	db *sql.DB
}

func (s *shop) database(t *testing.T) database {
	driver, source := "sqlite", s.Store+"?_pragma=busy_timeout(30000)"
	if store.IsPostgres(s.Store) {
		driver, source = "pgx", s.Store
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return database{t, db}
}

func (d database) exec(query string, args ...any) {
	d.t.Helper()
	if _, err := d.db.Exec(query, args...); err != nil {
		d.t.Fatal(err)
	}
}

func (d database) bytes(query string, args ...any) (value []byte) {
	d.t.Helper()
	if err := d.db.QueryRow(query, args...).Scan(&value); err != nil {
		d.t.Fatal(err)
	}
	return value
}

func TestTamperingIsFoundAndPlaced(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.Damaged = true
		s.Stop()
		d := s.database(t)
		last := s.size() - 1
		first := int(s.Audit("--command", s.command)[0]["index"].(float64))
		row := func(start int) []byte { return d.bytes(`SELECT records FROM audit_batches WHERE start = $1`, start) }
		put := func(start int, records []byte) {
			d.exec(`INSERT INTO audit_batches VALUES ($1, $2) ON CONFLICT (start) DO UPDATE SET records = $2`, start, records)
		}
		decision, outcome, denial := row(first), row(first+1), row(last)
		found := func(format string, args ...any) {
			t.Helper()
			s.Run("audit", "verify").Fails(fmt.Sprintf(format, args...))
			put(first, decision)
			put(first+1, outcome)
			put(last, denial)
		}
		for _, shown := range []string{"allowed", "coder", "customers/42", "shop/refund@1", trace} {
			put(first, bytes.Replace(decision, []byte(shown), []byte("other"), 1))
			found("record %d: edited", first)
		}
		put(last, bytes.Replace(denial, []byte("denied"), []byte("allowed"), 1))
		s.Run("audit", "list").Fails("DAMAGED")
		found("record %d: edited", last)

		put(first, outcome)
		put(first+1, decision)
		found("records %d to %d: reordered", first, first+1)
		d.exec(`DELETE FROM audit_batches WHERE start = $1`, first)
		found("record %d: deleted", first)
		end := s.size() - 1
		reading := row(end)
		d.exec(`DELETE FROM audit_batches WHERE start = $1`, end)
		found("record %d: deleted: the log was truncated", end)
		put(end, reading)
		s.Run("audit", "verify").OK("intact")

		d.exec(`DELETE FROM audit_batches`)
		s.Run("audit", "verify").Fails("the whole log was emptied")
		d.exec(`UPDATE head SET tree = NULL`)
		s.Run("audit", "verify").Fails("was changed or emptied")
		d.exec(`DELETE FROM keyring`)
		s.Run("audit", "verify").Fails("the store was deleted")
	})
}

func TestOnlyASavedHeadExposesARollback(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		d, size := s.database(t), s.size()
		tree := d.bytes(`SELECT tree FROM head`)
		s.refund(s.me, "1", 1).Want(http.StatusOK, "")
		head := kit.WriteFile(t, filepath.Join(s.Dir, "head"), s.Must("audit", "head"))
		s.Run("audit", "verify", "--head", head).OK("extends the saved head")
		s.Stop()
		d.exec(`DELETE FROM audit_batches WHERE start >= $1`, size)
		d.exec(`UPDATE head SET tree = $1`, tree)
		s.Run("audit", "verify").OK()
		s.Run("audit", "verify", "--head", head).Fails(fmt.Sprintf("records %d to %d: in the saved head but not in the log", size, size+1))
	})
}

func TestNothingRunsWithoutALog(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		d := s.database(t)
		tree := d.bytes(`SELECT tree FROM head`)
		refused := func() {
			t.Helper()
			s.refund(s.me, "1", 1).Want(http.StatusServiceUnavailable, "unavailable")
			s.target.WantCalls(2)
		}
		d.exec(`UPDATE head SET tree = NULL`)
		refused()
		d.exec(`UPDATE head SET tree = $1`, tree)
		d.exec(`ALTER TABLE audit_batches RENAME TO elsewhere`)
		refused()
		d.exec(`ALTER TABLE elsewhere RENAME TO audit_batches`)
		s.refund(s.me, "1", 1).Want(http.StatusOK, "")
		s.Run("audit", "verify").OK()

		if os.Remove(s.Store) == nil {
			s.Damaged = true
			s.refund(s.me, "2", 1).Want(http.StatusServiceUnavailable, "unavailable")
			s.target.WantCalls(3)
			s.Kill()
		}
	})
}
