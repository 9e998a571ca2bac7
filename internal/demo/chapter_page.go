package demo

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/examples/support-desk/desk"
	"github.com/postern/postern/internal/target/page"
	"github.com/postern/postern/web"
)

func unconnectedPage(ctx context.Context, t *tour) error {
	t.say("   A support desk's page offers its tickets to agents. No agent reaches it until a person connects their tab.\n")
	_, err := t.call(ctx, "desk_describe", `{}`, "target_unavailable")
	return err
}

func (t *tour) writeManifest() error {
	manifest, err := desk.Files.ReadFile("manifest.json")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.home.Dir(), "desk.json"), manifest, 0o600)
}

// openDesk serves the support desk until stop is called.
func (t *tour) openDesk(ctx context.Context, listener net.Listener, postern string) (stop func()) {
	t.say("To watch an agent work in a page, open the support desk at %s", t.desk)
	t.say("   Continue as \"me\", press Connect an agent, and choose support-agent, or your-agent for your own client.\n")
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: desk.New(postern, web.Integrity()), ReadHeaderTimeout: time.Minute}
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) }) // it ends at stop
	running.Go(func() { t.workInPage(ctx) })
	return func() {
		cancel()
		_ = server.Close()
		running.Wait()
	}
}

// workInPage has the scripted agent solve a ticket once its person has connected it.
func (t *tour) workInPage(ctx context.Context) {
	for tick := time.Tick(page.LookEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		open, _ := page.Connections(ctx, t.home.Store, "me") // an error is tried again
		if _, _, err := page.Capture(ctx, t.home.Store, t.home.Keys, "desk"); err == nil &&
			slices.ContainsFunc(open, func(c *page.Connection) bool { return c.Agent == "support-agent" }) {
			break
		}
	}
	for _, call := range [][2]string{{"desk_describe", `{"limit":2}`}, {"desk_set_status", `{"ticket":2,"status":"solved"}`}} {
		t.say("\n   agent   > %s %s", call[0], call[1])
		got, err := t.agent.call(ctx, call[0], call[1])
		if err != nil {
			got.text = err.Error()
		}
		t.show(got)
	}
}
