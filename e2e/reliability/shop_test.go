// Package reliability tests that a write is never sent twice and an outcome is never lost.
package reliability

import (
	"fmt"
	"sync"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const (
	properties = `{"n":{"type":"integer"},"mode":{"type":"string"}}`
	key        = "Idempotency-Key"
	put        = "shop/put@1"
)

// shop is a target whose calls wait for release if their mode is "slow", and get no answer if it is "drop".
type shop struct {
	*kit.Target
	release func()
}

func newShop(t *testing.T) shop {
	gate := make(chan struct{})
	handle := func(c *kit.Call) string {
		switch kit.Get(c.Arguments, "mode") {
		case "slow":
			select {
			case <-gate:
			case <-c.Context.Done():
			}
		case "drop":
			return kit.Hangup
		}
		return kit.Text("receipt for " + kit.Raw(c.Arguments, "n"))
	}
	set := kit.Tool{JSON: `{"name":"set","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false,"idempotentHint":true}}`}
	target := kit.NewTarget(t, kit.Write("put", properties).With(handle), kit.Read("get", properties).With(handle), set)
	return shop{target, sync.OnceFunc(func() { close(gate) })}
}

func (s shop) yaml() string { return kit.AllowAll + "services: {shop: {mcp: " + s.HTTP() + "}}\n" }

func (s shop) awaitCalls(t *testing.T, n int) {
	t.Helper()
	kit.Eventually(t, fmt.Sprint(n, " calls arrive"), func() bool { return len(s.Calls()) >= n })
}

func start(t *testing.T) (shop, *kit.Gateway, *kit.Agent) {
	t.Parallel()
	s := newShop(t)
	g := kit.Serve(t, s.yaml())
	return s, g, g.Agent("me", "coder")
}

func input(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }

func byKey(a *kit.Agent, name string) kit.Reply { return a.Do("GET", "/v1/commands?key="+name, "") }

func wantStatus(t *testing.T, r kit.Reply, status, code string) {
	t.Helper()
	if r.Status != 200 || r.Get("status") != status || r.Get("code") != code {
		t.Fatalf("want a command that is %s (%s), got %d %s %v", status, code, r.Status, r.Body, r.Err)
	}
}

func awaitStatus(t *testing.T, a *kit.Agent, name, status string) kit.Reply {
	t.Helper()
	var r kit.Reply
	kit.Eventually(t, name+" is "+status, func() bool {
		r = byKey(a, name)
		return r.Get("status") == status
	})
	return r
}

// later makes a call in the background.
func later(call func() kit.Reply) <-chan kit.Reply {
	reply := make(chan kit.Reply, 1)
	go func() { reply <- call() }()
	return reply
}

func count(g *kit.Gateway, action string, flags ...string) (n int) {
	for _, record := range g.Audit(flags...) {
		if record["action"] == action {
			n++
		}
	}
	return n
}
