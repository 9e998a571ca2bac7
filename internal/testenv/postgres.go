package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// A Server is a PostgreSQL server on loopback that a test started.
type Server struct {
	URL string // of an empty database

	dir      string
	commands io.WriteCloser
	guardian *exec.Cmd
}

// guardian runs the server and takes commands on its standard input. That closes when the test process
// ends, however it ends, so no server or folder is left behind.
const guardian = `
trap '' INT HUP TERM PIPE
cd "$DIR" || exit
start() {
	"$BIN/postgres" -D data -p "$PORT" -k '' -c listen_addresses=127.0.0.1 -c shared_buffers=32MB \
		-c max_connections=300 -c dynamic_shared_memory_type=mmap -c fsync="$FSYNC" >>log 2>&1 </dev/null &
	pid=$!
}
stop() { [ -z "$pid" ] || { kill -QUIT "$pid"; wait "$pid"; pid=; }; }
"$BIN/initdb" -D data -U postern --pwfile=password -A password -E UTF8 --locale=C --no-sync >log 2>&1 && start || touch failed
while read -r command; do "$command"; touch "$command.done"; done
stop
cd / && rm -rf "$DIR"
`

var errNoPostgres = errors.New("PostgreSQL (initdb and postgres on PATH, or in /usr/lib/postgresql)")

// Postgres starts a server for this test alone, which may stop and start it. Its commits are synced.
func Postgres(t testing.TB) *Server {
	t.Helper()
	s, err := startPostgres("on")
	checkPostgres(t, err)
	t.Cleanup(s.close)
	return s
}

var shared = sync.OnceValues(func() (*Server, error) { return startPostgres("off") })

// Database returns the URL of an empty database, on a server that the tests of this process share.
// It is a schema of its own, which is far quicker to make. Its commits are not synced.
func Database(t testing.TB) string {
	t.Helper()
	s, err := shared()
	checkPostgres(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	check(t, s.exec("CREATE SCHEMA "+schema))
	return s.URL + "&search_path=" + schema
}

func checkPostgres(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNoPostgres) {
		Missing(t, err.Error())
	}
	check(t, err)
}

func startPostgres(fsync string) (*Server, error) {
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debian) > 0 {
		initdb, err = debian[len(debian)-1], nil
	}
	if err != nil || runtime.GOOS == "windows" {
		return nil, errNoPostgres
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	password := rand.Text()
	s := &Server{URL: fmt.Sprintf("postgres://postern:%s@127.0.0.1:%d/postgres?sslmode=disable", password, port)}
	if s.dir, err = os.MkdirTemp("", "postern-postgres-"); err != nil {
		return nil, err
	}
	s.guardian = exec.Command("sh", "-c", guardian)
	s.guardian.Dir = s.dir
	s.guardian.Env = append(os.Environ(), "DIR="+s.dir, "BIN="+filepath.Dir(initdb), fmt.Sprint("PORT=", port), "FSYNC="+fsync)
	if s.commands, err = s.guardian.StdinPipe(); err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(s.dir, "password"), []byte(password), 0o644), detach(s.guardian)); err != nil {
		return nil, err
	}
	if err := s.guardian.Start(); err != nil {
		return nil, err
	}
	if err := s.await(s.ready); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// Stop ends the server at once, as a crash would.
func (s *Server) Stop() { s.command("stop", func() bool { return true }) }

// Start brings a stopped server back, and returns when it takes queries.
func (s *Server) Start() { s.command("start", s.ready) }

func (s *Server) command(name string, finished func() bool) {
	_, err := fmt.Fprintln(s.commands, name)
	if err == nil {
		err = s.await(func() bool { return os.Remove(filepath.Join(s.dir, name+".done")) == nil })
	}
	if err == nil {
		err = s.await(finished)
	}
	if err != nil {
		panic(err) // it may be called from any goroutine, where a test cannot be failed
	}
}

func (s *Server) ready() bool { return s.exec("SELECT 1") == nil }

func (s *Server) await(done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(25 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(s.dir, "failed")); err == nil || time.Since(start) > 2*time.Minute {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			return fmt.Errorf("the test's PostgreSQL does not respond:\n%s", log)
		}
	}
	return nil
}

func (s *Server) exec(query string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, query)
	return errors.Join(err, conn.Close(ctx))
}

func (s *Server) close() {
	_ = s.commands.Close()
	_ = s.guardian.Wait()
}
