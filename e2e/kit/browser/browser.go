// Package browser drives Chromium, with a virtual authenticator, for end-to-end
// tests. It is apart from kit so that other tests do not link its libraries.
//
//	b := browser.Start(t)
//	b.Enrol(g, "me")
//	b.Open(browser.Origin(g) + "/console/agents")
//	b.Await("coder")
//
// Methods fail the test themselves. One Browser is one person.
package browser

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// Browser is a Chromium of its own, with one tab.
type Browser struct {
	Context       context.Context // of the tab, for chromedp
	Authenticator webauthn.AuthenticatorID

	t        testing.TB
	mu       sync.Mutex
	problems []string
}

// Start starts Chromium, from POSTERN_TEST_CHROMIUM or the PATH, or skips the test.
func Start(t testing.TB, extra ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("POSTERN_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		testenv.Missing(t, "Chromium")
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WSURLReadTimeout(kit.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 800),
		// Whatever Chromium would fetch for itself, it finds no host but this one.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
	}
	for _, name := range []string{
		"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage",
		// On a busy machine Chromium would drop input to a page that it has yet to paint, and starve the tabs behind it.
		"allow-pre-commit-input", "disable-renderer-backgrounding", "disable-backgrounding-occluded-windows", "disable-background-timer-throttling",
	} {
		options = append(options, chromedp.Flag(name, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(options, extra...)...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	b := &Browser{Context: tab, t: t}
	go b.listen(chromedp.Console(tab))
	Call(b, webauthn.Enable, webauthn.EnableParams{})
	b.NewAuthenticator()
	return b
}

func (b *Browser) listen(messages func(func(chromedp.ConsoleMessage, error) bool)) {
	for message, err := range messages {
		if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
			b.mu.Lock()
			b.problems = append(b.problems, message.Text)
			b.mu.Unlock()
		}
	}
}

// Problems returns the uncaught exceptions and breaches of a content security policy so far.
func (b *Browser) Problems() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.problems, "\n")
}

// NewAuthenticator puts an empty authenticator, which verifies its user, in place of the present one.
func (b *Browser) NewAuthenticator() {
	b.t.Helper()
	if b.Authenticator != "" {
		Call(b, webauthn.RemoveVirtualAuthenticator, webauthn.RemoveVirtualAuthenticatorParams{AuthenticatorID: b.Authenticator})
	}
	b.Authenticator = Call(b, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}).AuthenticatorID
}

// Call sends any command of the DevTools protocol to the tab.
func Call[P, R any](b *Browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	return Run(b, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// Run runs any action of chromedp in the tab.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	if err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.Text())
	}
	return result
}

func try[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.Context, kit.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Eval returns the value of a script, or of the promise that it gives: a string as it is, and anything else as JSON.
func (b *Browser) Eval(script string) string {
	b.t.Helper()
	return kit.Get(string(Run(b, chromedp.Evaluate[jsontext.Value]("Promise.resolve("+script+").then(value => [value])", chromedp.EvalAwaitPromise))), "0")
}
