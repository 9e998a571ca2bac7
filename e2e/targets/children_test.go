//go:build unix

package targets

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

// wrapped reaches a target through a shell script, in which "$0" "$1" is the server.
func wrapped(shop *kit.Target, script, more string) string {
	command, arg := shop.Child()
	return fmt.Sprintf(`{command: sh, args: [-c, %s, %s, %s]%s}`, kit.Quote(script), kit.Quote(command), kit.Quote(arg), more)
}

func TestChildrenLeaked(t *testing.T) {
	for name, end := range map[string]func(*kit.Gateway){"stopped": (*kit.Gateway).Stop, "killed": (*kit.Gateway).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Every process of the service holds this pipe open, so its end shows that none is left.
			fifo := filepath.Join(t.TempDir(), "alive")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			pipe, err := syscall.Open(fifo, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = syscall.Close(pipe) }()
			noneLeft := func() bool { n, err := syscall.Read(pipe, make([]byte, 1)); return n == 0 && err == nil }
			shop := kit.NewTarget(t, get.With(func(c *kit.Call) string { <-c.Context.Done(); return kit.Hangup }))
			// The shell and its grandchild ignore both the end of their input and SIGTERM.
			script := `exec 9>` + fifo + `; trap "" TERM; sh -c "sleep 300; :" & "$0" "$1"; wait`
			g := kit.Serve(t, only(wrapped(shop, script, "")))

			agent := g.Agent("me", "coder")
			ctx, hangUp := context.WithCancel(t.Context())
			var callers sync.WaitGroup
			for range 10 {
				session := agent.Connect(kit.NewEra)
				callers.Go(func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "shop_get"}) })
			}
			kit.Eventually(t, "ten calls arrive", func() bool { return len(shop.Calls()) == 10 })
			hangUp()
			callers.Wait()
			kit.Eventually(t, "ten cancellations arrive", func() bool { return len(shop.Received("notifications/cancelled")) == 10 })

			if noneLeft() {
				t.Fatal("the service does not hold the pipe")
			}
			end(g)
			kit.Eventually(t, "no process is left", noneLeft)
		})
	}
}

func TestChildGetsOnlyWhatIsConfigured(t *testing.T) {
	const secret = "child-credential-4711"
	seen := filepath.Join(t.TempDir(), "seen")
	script := `{ env; pwd; } >` + seen + `; printf 'using %s \033[2J\n' "$GIVEN" >&2; exec "$0" "$1"`
	g := kit.Serve(t, only(wrapped(kit.NewTarget(t, get), script, `, env: {GIVEN: "${KEY}"}`)), "KEY="+secret, "UNRELATED=private")
	g.Agent("me", "coder").Invoke("shop/get@1", "{}").Want(200, "")

	environment := "\n" + kit.ReadFile(t, seen)
	kit.Contains(t, environment, "\nGIVEN="+secret, "\nPATH=")
	kit.Lacks(t, environment, "UNRELATED", "\nKEY=", "POSTERN_", "\n"+g.Dir+"\n", ".postern")
	kit.Eventually(t, "standard error is logged", func() bool { return strings.Contains(g.Log(), "using ") })
	kit.Lacks(t, g.Log(), secret, "\x1b")
}

func TestChildCannotFloodTheLog(t *testing.T) {
	script := `i=0; while [ $i -lt 20000 ]; do echo noise >&2; i=$((i+1)); done; sleep 1; echo finally >&2; exec "$0" "$1"`
	g := kit.Serve(t, only(wrapped(kit.NewTarget(t, get), script, "")))
	kit.Eventually(t, "the log tells of the gap", func() bool { return strings.Contains(g.Log(), "lines_left_out=") })
	if n := strings.Count(g.Log(), "noise"); n < 100 || n > 10_000 {
		t.Errorf("%d of 20,000 lines are in the log", n)
	}
}
