package console

import (
	"bufio"
	"os"
	"path"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

func TestUnattendedDemoLeavesItsCallPaused(t *testing.T) {
	t.Parallel()
	out := kit.New(t, "").Run("demo", "--once").OK("approval_required", "/console/approvals/", "without --once")
	kit.Lacks(t, out.Text(), `"refunded":300`)
}

func TestDemoGoesOnOnceApproved(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be interrupted")
	}
	for _, flag := range []string{"--no-passkey=false", "--no-passkey"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			b, cmd := browser.Start(t), kit.New(t, "").Command("demo", flag)
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = cmd.Process.Signal(os.Interrupt); _ = cmd.Wait() }()
			lines := bufio.NewScanner(out)
			read := func() (printed string) {
				for !strings.Contains(printed, "Still serving") && lines.Scan() {
					printed += lines.Text() + "\n"
				}
				return printed
			}
			tour := read()
			if enrol := regexp.MustCompile(`Open (\S+) and type the code (\S+)`).FindStringSubmatch(tour); enrol != nil {
				b.Open(enrol[1])
				b.Fill("[name=code]", enrol[2])
				b.Submit("main button")
				b.Submit(`a.body[href$="` + path.Base(reviewAddress.FindString(tour)) + `"]`) // the hijacked agent waits too
				kit.Lacks(t, b.Text(), "Demo without passkeys")
			} else {
				b.Open(reviewAddress.FindString(tour))
				b.Submit("[value=me] + button")
				kit.Contains(t, b.Text(), "Demo without passkeys")
			}
			b.Submit("#approve button")
			kit.Contains(t, read(), `"refunded":300`, "reached the shop: 1")
		})
	}
}
