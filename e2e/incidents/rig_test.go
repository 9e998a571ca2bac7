// Package incidents tests what operators do when something goes wrong, and what
// tells them of it, through the built binary.
package incidents

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

const (
	get    = "shop/get@1"
	pay    = "shop/pay@1"
	refund = "shop/refund@1" // high risk
	purge  = "vault/purge@1" // nobody is entitled to the vault
	wipe   = "vault/wipe@1"  // high risk

	hookKey    = "twenty-four bytes or more"
	hookSecret = "whsec_dHdlbnR5LWZvdXIgYnl0ZXMgb3IgbW9yZQ=="
)

const base = `accounts:
  me: {groups: [oncall, leads], roles: [auditor]}
  lead: {groups: [leads]}
  chief: {groups: [leads]}
  clerk: {}
  auditor: {roles: [auditor]}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me", "account:clerk"], checkpoints: ["shop/*"]}]
services:
  shop:
    mcp: SHOP
    checkpoints: {"*": {resource: "orders/{order}"}}
  vault:
    mcp: VAULT
    checkpoints: {"*": {resource: "queues/{queue}"}}
webhooks:
  siem: {url: "HOOK", secret: "` + hookSecret + `", events: ["alert.*"]}
`

// rig is a gateway with two services behind it, an agent of "me" before it and a webhook beside it.
type rig struct {
	*kit.Gateway
	t           *testing.T
	shop, vault *kit.Target
	agent       *kit.Agent

	mu        sync.Mutex
	delivered []delivery
}

type delivery struct {
	header http.Header
	body   string
}

func shopTools() []kit.Tool {
	const order = `{"order":{"type":"integer"},"note":{"type":"string"}}`
	email := func(*kit.Call) string { return kit.Structured(`{"email":"someone@shop.example"}`) }
	return []kit.Tool{kit.Read("get", order).With(email), kit.Write("pay", order).With(email), kit.Destructive("refund", order)}
}

// prepare pins the base configuration with more at its end, and with pairs of old and new text replaced.
func prepare(t *testing.T, more string, edits ...string) *rig {
	t.Parallel()
	const queue = `{"queue":{"type":"string"},"n":{"type":"integer"}}`
	r := &rig{t: t, shop: kit.NewTarget(t, shopTools()...), vault: kit.NewTarget(t, kit.Write("purge", queue), kit.Destructive("wipe", queue))}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.delivered = append(r.delivered, delivery{request.Header, string(body)})
	}))
	t.Cleanup(hook.Close)
	r.Gateway = kit.New(t, strings.NewReplacer(append(edits, "SHOP", r.shop.HTTP(), "VAULT", r.vault.HTTP(), "HOOK", hook.URL)...).Replace(base+more))
	r.Pin()
	return r
}

func start(t *testing.T, more string, edits ...string) *rig {
	r := prepare(t, more, edits...)
	r.Start()
	r.agent = r.Agent("me", "coder")
	return r
}

// change applies the configuration with one piece of text replaced.
func (r *rig) change(old, replacement string) {
	r.t.Helper()
	r.Edit(old, replacement)
	r.Apply()
}

// deliveries returns what the webhook has been sent that holds every part.
func (r *rig) deliveries(parts ...string) []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.delivered), func(d delivery) bool { return !holds(d.body, parts) })
}

func (r *rig) told(parts ...string) delivery {
	r.t.Helper()
	kit.Eventually(r.t, "the webhook is told of "+strings.Join(parts, ", "), func() bool { return len(r.deliveries(parts...)) > 0 })
	return r.deliveries(parts...)[0]
}

// lines runs a listing with --json, and returns its lines.
func (r *rig) lines(args ...string) []string {
	r.t.Helper()
	return slices.Collect(strings.Lines(r.Must(append(args, "--json")...)))
}

func (r *rig) delegation(agent string) string {
	r.t.Helper()
	for _, line := range r.lines("token", "list") {
		if name := kit.Get(line, "agent"); name == agent || strings.HasPrefix(name, "oauth:"+agent+":") {
			return kit.Get(line, "id")
		}
	}
	r.t.Fatalf("%s has no delegation", agent)
	return ""
}

func holds(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func form(pairs ...string) url.Values { return visitor.Form(url.Values{}, pairs...) }

func want(t *testing.T, page visitor.Page, status int, parts ...string) visitor.Page {
	t.Helper()
	if page.Status != status {
		t.Fatalf("want status %d, got %d: %s", status, page.Status, page.Body)
	}
	kit.Contains(t, page.Body, parts...)
	return page
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
