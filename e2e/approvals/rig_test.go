// Package approvals tests calls that wait for people. Agents and people reach
// the built binary, and people answer with a passkey made in software.
package approvals

import (
	"log/slog"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/review"
)

const (
	refund = "shop/refund@1" // high risk
	pay    = "shop/pay@1"    // medium risk, so only rules hold it
	wipe   = "shop/wipe@1"   // critical risk
	edit   = "shop/edit@1"
	remove = "shop/remove@1"
	ten    = `{"order":7,"amount":10}`
)

const base = `accounts:
  me: {groups: [finance]}
  lead: {groups: [finance]}
  clerk: {groups: [finance]}
  chief: {groups: [finance, security]}
  guard: {groups: [security]}
  auditor: {roles: [auditor]}
  admin: {roles: [admin]}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me"], checkpoints: ["*"]}]
services:
  shop:
    mcp: TARGET
    checkpoints:
      refund: {resource: "orders/{order}", summary: "Refund {amount} on order {order}: {note}"}
      pay: {resource: "orders/{order}"}
      wipe: {risk: critical}
      edit: {resource: "files/{path:path}"}
      remove: {resource: "files/{path:path}"}
`

// rig is a gateway with a shop behind it and an agent of the account "me" before it.
type rig struct {
	*kit.Gateway
	t     *testing.T
	shop  *kit.Target
	agent *kit.Agent
	desk  *review.Desk
}

func newShop(t *testing.T) *kit.Target {
	const order, file = `{"order":{"type":"integer"},"amount":{"type":"number"},"note":{"type":"string"}}`, `{"path":{"type":["string","array"]}}`
	return kit.NewTarget(t, kit.Read("get", order), kit.Destructive("refund", order), kit.Write("pay", order),
		kit.Destructive("wipe", ""), kit.Destructive("edit", file), kit.Destructive("remove", file))
}

// start serves the base configuration with more at its end.
func start(t *testing.T, more string) *rig {
	t.Parallel()
	shop := newShop(t)
	return serve(t, shop, strings.Replace(base, "TARGET", shop.HTTP(), 1)+more)
}

func serve(t *testing.T, shop *kit.Target, yaml string, env ...string) *rig {
	r := &rig{Gateway: kit.Serve(t, yaml, env...), t: t, shop: shop}
	r.agent = r.Agent("me", "coder")
	return r
}

// require is a layer whose one rule asks this of shop/pay.
func require(block string) string {
	return "layers: [{name: desk, rules: [{id: review, checkpoints: [shop/pay], require: " + block + "}]}]\n"
}

// change applies the configuration with one piece of text replaced.
func (r *rig) change(old, replacement string) {
	r.t.Helper()
	r.Edit(old, replacement)
	r.Pin()
	r.Apply()
}

func (r *rig) keepSecret(name, value string) {
	r.t.Helper()
	set := r.Command("secret", "set", name)
	set.Stdin = strings.NewReader(value)
	kit.Run(r.t, set).OK()
}

// held is a command that waits, as its agent was told.
type held struct{ command, approval string }

func heldBy(reply kit.Reply) held { return held{reply.Command(), path.Base(reply.Get("url"))} }

func (r *rig) ask(ref, input string, headers ...string) held {
	r.t.Helper()
	return heldBy(r.agent.Invoke(ref, input, headers...).Want(http.StatusAccepted, "approval_required"))
}

func (r *rig) resume(h held) kit.Reply { return resume(r.agent, h, "") }

func resume(a *kit.Agent, h held, query string) kit.Reply {
	return a.Do(http.MethodPost, "/v1/commands/"+h.command+"/resume"+query, "")
}

func (r *rig) waits(h held) {
	r.t.Helper()
	r.resume(h).Want(http.StatusAccepted, "approval_required")
}

func (r *rig) runs(h held) { r.t.Helper(); r.resume(h).Want(http.StatusOK, "") }

// invalid shows that a command is refused for good, for this reason.
func (r *rig) invalid(h held, reason string) {
	r.t.Helper()
	for range 2 {
		kit.Contains(r.t, r.resume(h).Want(http.StatusForbidden, "approval_invalidated").Body, reason)
	}
}

// inspect opens the installation as one more node, to look at what pages are made from.
func (r *rig) inspect() *review.Desk {
	r.t.Helper()
	if r.desk == nil {
		h, err := home.Open(r.t.Context(), home.Options{Config: r.Config, Store: r.Store})
		check(r.t, err)
		g, err := gate.Open(r.t.Context(), h, slog.New(slog.DiscardHandler))
		check(r.t, err)
		r.t.Cleanup(func() { _, _ = g.Close(), h.Close() })
		r.desk = review.New(h, g, false)
	}
	return r.desk
}

func (r *rig) records(action string) []map[string]any { return r.Audit("--action", action) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("want a refusal with %q, got %v", part, err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
