package store_test

import (
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/storetest"
	"github.com/postern/postern/internal/testenv"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestEachStatementFailsBothWays(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		s, faults := openFaulty(t, location)
		n := 0
		for _, match := range []string{"BEGIN", "FROM head", "INSERT INTO things", "UPDATE head", "COMMIT"} {
			for _, stored := range []bool{false, true} {
				for _, down := range []bool{false, true} {
					n++
					faults.Inject(storetest.Fault{Match: match, Stored: stored, Down: down})
					err := s.Write(t.Context(), insert(n))
					faults.Down(false)

					want, rows := store.ErrNotStored, 0
					switch {
					case down && (match == "COMMIT" || match == "UPDATE head"):
						want = store.ErrUnknown
					case !down && (match == "BEGIN" || match == "FROM head" || match == "COMMIT" && stored):
						want = nil
					}
					if want == nil || match == "COMMIT" && stored {
						rows = 1
					}
					if !errors.Is(err, want) || count(t, s, n) != rows {
						t.Errorf("%s, stored %v, down %v: %v and %d rows; want %v and %d", match, stored, down, err, count(t, s, n), want, rows)
					}
					must(t, s.Write(t.Context(), insert(0)))
				}
			}
		}
	})
}

func TestLaterIsStoredOnceThroughAnUnknownCommit(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		s, faults := openFaulty(t, location)
		other := open(t, location)
		for n, stored := range map[int]bool{1: false, 2: true} {
			faults.Inject(storetest.Fault{Match: "COMMIT", Stored: stored, Down: true})
			s.Later(insert(n))
			eventually(t, "the store is down", func() bool { _, err := s.Epoch(t.Context()); return err != nil })
			if err := s.Write(t.Context(), insert(0)); !errors.Is(err, store.ErrNotStored) {
				t.Fatalf("while down: %v", err)
			}
			must(t, other.Write(t.Context(), insert(0))) // another node's commit must not be taken for the answer
			faults.Down(false)
			eventually(t, "the job is stored unprompted", func() bool { return count(t, other, n) > 0 })
		}
		s.Later(insert(3))
		must(t, s.Close())
		for n := 1; n <= 3; n++ {
			if count(t, other, n) != 1 {
				t.Errorf("job %d was stored %d times", n, count(t, other, n))
			}
		}
	})
}

func TestCloseReportsWhatItCouldNotStore(t *testing.T) {
	s, faults := openFaulty(t, testenv.Store(t))
	faults.Down(true)
	s.Later(insert(1))
	if err := s.Close(); !errors.Is(err, store.ErrNotStored) {
		t.Fatalf("Close: %v", err)
	}
	if err := s.Write(t.Context(), insert(1)); !errors.Is(err, store.ErrNotStored) {
		t.Fatalf("Write after Close: %v", err)
	}
}

func TestFullQueueRefuses(t *testing.T) {
	s := open(t, testenv.File(t))
	running, release := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() { _ = s.Write(t.Context(), func(*store.Tx) error { close(running); <-release; return nil }) })
	<-running
	var busy, stored atomic.Int32
	for range 5000 {
		wg.Go(func() {
			if err := s.Write(t.Context(), insert(1)); err == nil {
				stored.Add(1)
			} else if errors.Is(err, store.ErrBusy) {
				busy.Add(1)
			}
		})
	}
	eventually(t, "a caller is refused", func() bool { return busy.Load() > 0 })
	close(release)
	wg.Wait()
	if count(t, s, 1) != int(stored.Load()) {
		t.Fatalf("%d rows for %d acknowledged writes", count(t, s, 1), stored.Load())
	}
}

func TestFullDisk(t *testing.T) {
	s := open(t, testenv.File(t))
	must(t, s.Write(t.Context(), exec(`CREATE TABLE big (b BLOB)`)))
	grow := exec(`INSERT INTO big VALUES (zeroblob(1000000))`)
	must(t, s.Write(t.Context(), exec(`PRAGMA max_page_count = 1`)))
	if err := s.Write(t.Context(), grow); !errors.Is(err, store.ErrNotStored) || !strings.Contains(err.Error(), "full") {
		t.Fatalf("on a full disk: %v", err)
	}
	must(t, s.Write(t.Context(), exec(`PRAGMA max_page_count = 100000`)))
	must(t, s.Write(t.Context(), grow))
}

func TestLostFileStopsTheWriter(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be deleted")
	}
	for name, lose := range map[string]func(path string) error{
		"deleted":     os.Remove,
		"WAL deleted": func(path string) error { return os.Remove(path + "-wal") },
		"replaced":    func(path string) error { return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			path := testenv.File(t)
			s := open(t, path)
			if info, err := os.Stat(path + "-wal"); err != nil || info.Mode().Perm() != 0o600 {
				t.Fatalf("the WAL is not private: %v, %v", info, err)
			}
			must(t, lose(path))
			for range 2 {
				if err := s.Write(t.Context(), insert(1)); !errors.Is(err, store.ErrNotStored) || !strings.Contains(err.Error(), "deleted or replaced") {
					t.Fatalf("Write: %v", err)
				}
			}
			if _, err := s.Epoch(t.Context()); err == nil {
				t.Fatal("the epoch of a lost file was trusted")
			}
		})
	}
}

func TestBusyServerLetsAnotherProcessWrite(t *testing.T) {
	path := testenv.File(t)
	server, cli := open(t, path), open(t, path)
	var done atomic.Bool
	var batches atomic.Int32
	var hog func(*store.Tx) error
	hog = func(*store.Tx) error { // each batch queues the next, so the lock is free only for an instant
		if batches.Add(1); !done.Load() {
			go func() { _ = server.Write(t.Context(), hog) }()
		}
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	server.Later(hog)
	defer done.Store(true)
	var waits []int32
	for range 11 {
		before := batches.Load()
		eventually(t, "the server has the lock again", func() bool { return batches.Load() > before })
		before = batches.Load()
		var waited int32
		must(t, cli.Write(t.Context(), func(*store.Tx) error { waited = batches.Load() - before; return nil }))
		waits = append(waits, waited)
	}
	if slices.Sort(waits); waits[len(waits)/2] > 1 {
		t.Fatalf("writes waited for so many of the server's batches: %v", waits)
	}
}

func TestPostgresStopsAndReturns(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	server.Stop()
	s.Later(insert(1))
	if err := s.Write(t.Context(), insert(2)); !errors.Is(err, store.ErrNotStored) {
		t.Fatalf("while stopped: %v", err)
	}
	server.Start()
	eventually(t, "writes work again", func() bool { return s.Write(t.Context(), insert(3)) == nil })
	if a, b := count(t, s, 1), count(t, s, 2); a != 1 || b != 0 {
		t.Fatalf("the deferred job has %d rows and the refused one %d", a, b)
	}
}

// A relay stands between a store and the test's PostgreSQL, and shows each reply to a hook that may drop the connection.
func relay(t *testing.T, location string, pass func(reply []byte) bool) string {
	u, err := url.Parse(location)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer func() { _ = client.Close() }()
				upstream, err := net.Dial("tcp", server)
				if err != nil {
					return
				}
				go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
				buf := make([]byte, 64<<10)
				for n, err := upstream.Read(buf); err == nil && pass(buf[:n]); n, err = upstream.Read(buf) {
					_, _ = client.Write(buf[:n])
				}
			}()
		}
	}()
	u.Host = listener.Addr().String()
	return u.String()
}

func TestPostgresCommitsAndDropsTheConnection(t *testing.T) {
	var drop atomic.Bool
	s := open(t, relay(t, testenv.Database(t), func(reply []byte) bool {
		return !strings.Contains(string(reply), "COMMIT") || !drop.Swap(false)
	}))
	drop.Store(true)
	must(t, s.Write(t.Context(), insert(1)))
	if drop.Load() || count(t, s, 1) != 1 {
		t.Fatalf("dropped: %v; %d rows", !drop.Load(), count(t, s, 1))
	}
}

func TestPostgresSyncsWhateverItsDefault(t *testing.T) {
	s := open(t, testenv.Database(t)+"&synchronous_commit=off&default_transaction_isolation=serializable")
	var synchronous, isolation string
	must(t, s.Write(t.Context(), func(tx *store.Tx) error {
		return tx.QueryRow(`SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')`).Scan(&synchronous, &isolation)
	}))
	if synchronous != "on" || isolation != "read committed" {
		t.Fatalf("synchronous_commit is %s, and the isolation %s", synchronous, isolation)
	}
}

func TestPostgresHangs(t *testing.T) {
	t.Parallel()
	var hang sync.RWMutex
	s := open(t, relay(t, testenv.Database(t), func([]byte) bool { hang.RLock(); defer hang.RUnlock(); return true }))
	hang.Lock()
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() {
			if err := s.Write(t.Context(), insert(1)); !errors.Is(err, store.ErrNotStored) {
				t.Errorf("Write: %v", err)
			}
		})
	}
	if _, err := s.Epoch(t.Context()); err == nil {
		t.Error("a read succeeded")
	}
	wg.Wait()
	hang.Unlock()
	eventually(t, "writes work again", func() bool { return s.Write(t.Context(), insert(2)) == nil })
	if count(t, s, 1) != 0 {
		t.Fatal("a refused write was stored")
	}
}
