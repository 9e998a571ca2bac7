package pages

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

// site serves whatever pages a test gives it, on an origin of its own.
func site(t *testing.T) (*http.ServeMux, string) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return mux, server.URL
}

func serve(mux *http.ServeMux, path, body string) {
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<!doctype html><title>Page</title><body>"+body)
	})
}

// gateway serves one page service, "app", from a manifest.
func gateway(t *testing.T, origin, manifest, rest string) *kit.Gateway {
	g := kit.New(t, fmt.Sprintf("%s\nservices: {app: {page: {origins: [%q], manifest: manifest.json}}}\n", rest, origin))
	kit.WriteFile(t, filepath.Join(g.Dir, "manifest.json"), manifest)
	g.Pin()
	g.Start()
	return g
}

const (
	indicator = `document.querySelector("postern-indicator")?.shadowRoot`
	connected = `window.postern?.status.state === "connected"`
)

// press clicks the indicator's button with the mouse.
func press(b *browser.Browser) { b.ClickOn(indicator + `.querySelector("button")`) }

func connectWindow(b *browser.Browser) *browser.Browser {
	window := b.Popup(func() { press(b) })
	window.Until(`document.querySelector("main button:enabled")`)
	return window
}

// connect does all that a signed-in person does, in a tab that holds their passkey.
func connect(b *browser.Browser) {
	window := connectWindow(b)
	window.Borrow(b)
	window.Click("main button")
	b.Until(connected)
}

// rejoin is the one click of a tab whose site is connected.
func rejoin(b *browser.Browser) {
	press(b)
	b.Until(connected)
}

func pageTools(a *kit.Agent) string {
	return strings.Join(slices.DeleteFunc(a.Tools(), func(name string) bool { return strings.HasPrefix(name, "postern_") }), " ")
}

func awaitTools(t *testing.T, a *kit.Agent, want string) {
	t.Helper()
	kit.Eventually(t, "the agent's tools are: "+want, func() bool { return pageTools(a) == want })
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

// picture keeps a screenshot if POSTERN_TEST_SCREENSHOTS names a folder.
func picture(b *browser.Browser, name string) {
	if dir := os.Getenv("POSTERN_TEST_SCREENSHOTS"); dir != "" {
		b.Screenshot(filepath.Join(dir, name+".png"))
	}
}
