package setup_test

import (
	"bufio"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Fatalf("%s holds %v (%v)", dir, entries, err)
	}
}

func TestDemoOnce(t *testing.T) {
	t.Parallel()
	g, scratch := kit.New(t, ""), kit.TempDir(t)
	g.Env = []string{"TMPDIR=" + scratch}
	g.Run("demo", "--once").OK(`"refunded":20`, "Refunds over 1000 go through the finance desk.", "never received", "finance/refund-cap", "Verified: all")
	wantEmpty(t, scratch)
	wantEmpty(t, g.Dir)
}

func TestDemoKeepsServing(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be interrupted")
	}
	g, scratch := kit.New(t, ""), kit.TempDir(t)
	g.Env = []string{"TMPDIR=" + scratch}
	cmd := g.Command("demo")
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill() }()
	printed := ""
	for lines := bufio.NewScanner(out); !strings.Contains(printed, "Still serving") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	kit.Contains(t, printed, "Still serving")
	g.URL = regexp.MustCompile(`"url": "(.*)/mcp"`).FindStringSubmatch(printed)[1]
	kit.Contains(t, g.With(tokenIn(t, printed)).Call("shop_get_customer", `{"id":43}`).WantCode("").Text(), "Customer 43")

	_ = cmd.Process.Signal(os.Interrupt)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	wantEmpty(t, scratch)
}
