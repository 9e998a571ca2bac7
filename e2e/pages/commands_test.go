package pages

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

// start runs a command until stop is called or the test ends. Until returns what it prints next, up to some words.
func start(t *testing.T, cmd *exec.Cmd) (until func(words string) string, stop func() (gently bool)) {
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() bool {
		gently := cmd.Process.Signal(os.Interrupt) == nil
		if !gently {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
		return gently
	}
	t.Cleanup(func() { stop() })
	lines := bufio.NewScanner(out)
	return func(words string) (printed string) {
		for !strings.Contains(printed, words) && lines.Scan() {
			printed += lines.Text() + "\n"
		}
		return printed
	}, stop
}

func find(text, pattern string) string {
	return regexp.MustCompile(pattern).FindStringSubmatch(text)[1]
}

// signInWindow opens the connect window of a gateway where a click stands for a passkey.
func signInWindow(b *browser.Browser) *browser.Browser {
	window := connectWindow(b)
	window.Submit("[value=me] + button")
	window.Until(`document.querySelector("#connect button:enabled")`)
	return window
}

func TestDevPinsAgainAsThePageChanges(t *testing.T) {
	t.Parallel()
	g, scratch := kit.New(t, ""), kit.TempDir(t)
	g.Env = []string{"TMPDIR=" + scratch}
	g.Run("dev", "https://app.example").Fails("not a page on this machine")
	g.Run("tag", "postern.example").Fails("https://postern.example")
	b := browser.Start(t)
	mux, origin := site(t)
	manifest := filepath.Join(kit.TempDir(t), "manifest.json")
	until, stop := start(t, g.Command("dev", origin+"/", "--listen", "127.0.0.1:0", "--manifest", manifest, "--service", "app"))
	printed := until("Ctrl-C")
	g.URL = find(printed, `"url": "(.*)/mcp"`)
	agent := g.With(find(printed, `(pst_\w+)`))
	serve(mux, "/", find(printed, `(<script.*)`)+find(kit.ReadFile(t, filepath.Join(kit.Root(t), "docs", "pages.md")), "(?s)```html(.*?)```"))
	b.Open(origin)
	signInWindow(b).Click("#connect button")
	awaitTools(t, agent, "app_describe app_solve")
	kit.Contains(t, agent.Call("app_solve", `{"ticket":1}`).Text(), `"status":"solved"`, `"email":"alias_`)

	b.Eval(`void postern.offer({name: "solve", description: "Now it only reads.", effect: "read"}, () => 7)`)
	kit.Eventually(t, "the new definition is pinned", func() bool {
		return agent.Call("app_solve", `{}`).Get("result", "structuredContent", "result", "value") == "7"
	})
	b.Eval(`postern.declare({records: {tickets: {id: "show", email: "show"}}})`)
	kit.Eventually(t, "the new fields are pinned", func() bool { return strings.Contains(agent.Call("app_describe", `{}`).Text(), "someone@") })
	kit.Eventually(t, "the manifest is written", func() bool { return strings.Contains(kit.ReadFile(t, manifest), "Now it only reads.") })
	if stop() {
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Fatalf("left behind: %v", left)
		}
	}
}

func TestDemosAgentWorksInTheDesk(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	until, _ := start(t, kit.New(t, "").Command("demo", "--no-passkey"))
	b.Open(find(until("Still serving"), `support desk at (\S+)`))
	b.Submit("button[value=me]")
	window := signInWindow(b)
	window.Eval(`[...document.querySelectorAll("option")].find(option => option.text.startsWith("support-agent")).selected = true`)
	window.Click("#connect button")
	b.Await("Ticket 2 is now solved.")
	kit.Contains(t, until("desk_set_status"), "Charged twice")
}
