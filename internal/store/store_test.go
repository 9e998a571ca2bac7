package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/storetest"
	"github.com/postern/postern/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, location string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	must(t, s.Write(t.Context(), createTable))
	return s
}

func openFaulty(t *testing.T, location string) (*store.Store, *storetest.Faults) {
	s, faults := storetest.Open(t, location)
	must(t, s.Write(t.Context(), createTable))
	return s, faults
}

func exec(query string, args ...any) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	}
}

var createTable = exec(`CREATE TABLE IF NOT EXISTS things (n BIGINT NOT NULL CHECK (n >= 0))`)

func insert(n int) func(*store.Tx) error { return exec(`INSERT INTO things (n) VALUES ($1)`, n) }

func count(t testing.TB, s *store.Store, n int) (rows int) {
	t.Helper()
	must(t, s.QueryRow(t.Context(), `SELECT count(*) FROM things WHERE n = $1`, n).Scan(&rows))
	return rows
}

func TestStartingTogether(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				s, err := store.Open(t.Context(), location)
				if err == nil {
					err = errors.Join(s.Write(t.Context(), func(tx *store.Tx) error { tx.Bump(); return nil }), s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if epoch, err := open(t, location).Epoch(t.Context()); epoch != 7 || err != nil {
			t.Fatalf("epoch %d, %v; want 7", epoch, err)
		}
	})
}

func TestHundredRaceForOneUpdate(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		nodes := []*store.Store{open(t, location), open(t, location), open(t, location)}
		var winners atomic.Int32
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				var rows int
				err := nodes[i%3].Write(t.Context(), func(tx *store.Tx) error {
					if err := tx.QueryRow(`SELECT count(*) FROM things`).Scan(&rows); err != nil || rows > 0 {
						return err
					}
					return insert(1)(tx)
				})
				if err != nil {
					t.Error(err)
				} else if rows == 0 {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		if winners.Load() != 1 || count(t, nodes[0], 1) != 1 {
			t.Fatalf("%d winners and %d rows; want one", winners.Load(), count(t, nodes[0], 1))
		}
	})
}

func TestFailedJobLeavesNothingAndHarmsNobody(t *testing.T) {
	refused := errors.New("refused")
	failures := []func(*store.Tx) error{
		func(tx *store.Tx) error { tx.Bump(); return refused },
		func(tx *store.Tx) error { tx.Bump(); return errors.Join(insert(2)(tx), refused) },
		func(tx *store.Tx) error { _, _ = insert(2)(tx), insert(-1)(tx); return nil },
		func(tx *store.Tx) error { _ = insert(2)(tx); panic("bug") },
		func(tx *store.Tx) error { return tx.QueryRow(`SELECT nonsense`).Scan() },
		func(tx *store.Tx) error {
			var n int
			return errors.Join(tx.QueryRow(`INSERT INTO things (n) VALUES (2) RETURNING n`).Scan(&n), refused)
		},
	}
	testenv.EachStore(t, func(t *testing.T, location string) {
		s := open(t, location)
		var wg sync.WaitGroup
		for i := range 30 {
			wg.Go(func() {
				if err := s.Write(t.Context(), insert(1)); err != nil {
					t.Error(err)
				}
			})
			wg.Go(func() {
				if s.Write(t.Context(), failures[i%len(failures)]) == nil {
					t.Errorf("failure %d was not reported", i%len(failures))
				}
			})
		}
		wg.Wait()
		epoch, err := s.Epoch(t.Context())
		if good, bad := count(t, s, 1), count(t, s, 2); good != 30 || bad != 0 || epoch != 1 || err != nil {
			t.Fatalf("%d good rows, %d bad, epoch %d, %v; want 30, 0, 1", good, bad, epoch, err)
		}
	})
}

func TestWhatIsNotAStoreIsRefused(t *testing.T) {
	text, newer := testenv.File(t), testenv.File(t)
	must(t, os.WriteFile(text, []byte(strings.Repeat("accounts: {}\n", 100)), 0o600))
	must(t, open(t, newer).Write(t.Context(), exec(`INSERT INTO migrations (name) VALUES ('999_future.sql')`)))
	for location, want := range map[string]string{
		text:                             "not a database",
		newer:                            "a newer Postern",
		"mysql://me:hunter2@db/postern":  "not a kind of store",
		"host=db password=hunter2":       "as a URL",
		"postgres://me:hunter2@db:port/": "port",
	} {
		if _, err := store.Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestAnyFileNameWorks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my 100% é", "#1.db")
	must(t, open(t, path).Write(t.Context(), insert(1)))
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		t.Fatalf("%v, %v", info, err)
	}
}

func TestStoreThatLostCommitsIsRefused(t *testing.T) {
	s := open(t, testenv.Store(t))
	rows, err := s.Query(t.Context(), `UPDATE head SET commits = NULL RETURNING id`)
	must(t, err)
	must(t, rows.Close())
	if err := s.Write(t.Context(), insert(1)); err == nil || !strings.Contains(err.Error(), "lost commits") || count(t, s, 1) != 0 {
		t.Fatalf("Write: %v", err)
	}
}

// A node that slept through a restore must not take the other history for its own, however long that has grown.
func TestStoreWithAnotherHistoryIsRefused(t *testing.T) {
	location := testenv.Store(t)
	stale := open(t, location)
	var older []byte
	must(t, stale.QueryRow(t.Context(), `SELECT commits FROM head`).Scan(&older))
	must(t, stale.Write(t.Context(), insert(1)))
	rows, err := stale.Query(t.Context(), `UPDATE head SET commits = $1 RETURNING id`, older)
	must(t, err)
	must(t, rows.Close())
	for range 20 {
		other := open(t, location)
		must(t, errors.Join(other.Write(t.Context(), insert(2)), other.Close()))
		if err := stale.Write(t.Context(), insert(3)); err == nil || !strings.Contains(err.Error(), "lost commits") {
			t.Fatalf("Write: %v", err)
		}
	}
}
