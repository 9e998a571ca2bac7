package surfaces

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestListExplainAndInvokeAgree(t *testing.T) {
	t.Parallel()
	var tools []kit.Tool
	for _, name := range []string{"open", "when", "capped", "barred", "unexposed", "unentitled", "unscoped", "web"} {
		tools = append(tools, kit.Read(name, `{"a":{"type":"integer"}}`))
	}
	target := kit.NewTarget(t, tools...)
	g := kit.Serve(t, `
accounts: {me: {}}
services: {shop: {mcp: `+target.HTTP()+`}}
expose:
  - {checkpoints: [shop/open, shop/when, shop/capped, shop/barred, shop/unentitled, shop/unscoped], via: [mcp, http]}
  - {checkpoints: [shop/web], via: [http]}
entitle:
  - {to: ["account:me"], checkpoints: [shop/open, shop/capped, shop/barred, shop/unexposed, shop/unscoped, shop/web]}
  - {to: ["account:me"], checkpoints: [shop/when], when: input.a == 1}
layers:
  - name: desk
    rules:
      - {id: cap, checkpoints: [shop/capped], when: input.a > 1, deny: Go through the desk.}
      - {id: never, checkpoints: [shop/barred], deny: Not here.}
`)
	a := g.Agent("me", "coder")
	listed := map[string]string{"mcp": strings.Join(a.Tools(), " "), "http": a.Do("GET", "/v1/checkpoints", "").Body}
	ran := 0
	for _, row := range []struct {
		tool, via string
		listed    bool
		allowed   []int
	}{
		{"open", "mcp", true, []int{1, 2}}, {"when", "mcp", true, []int{1}}, {"when", "http", true, []int{1}},
		{"capped", "mcp", true, []int{1}}, {"barred", "mcp", false, nil}, {"unexposed", "http", false, nil},
		{"unentitled", "mcp", false, nil}, {"web", "mcp", false, nil}, {"web", "http", true, []int{1, 2}},
	} {
		equal(t, strings.Contains(listed[row.via], "shop_"+row.tool), row.listed)
		for _, n := range []int{1, 2} {
			input, allowed := fmt.Sprintf(`{"a":%d}`, n), slices.Contains(row.allowed, n)
			var reply kit.Reply
			if row.via == "mcp" {
				reply = a.Call("shop_"+row.tool, input)
			} else {
				reply = a.Invoke("shop/"+row.tool+"@1", input)
			}
			if allowed {
				ran++
			} else if row.listed {
				equal(t, reply.Code(), "denied")
			}
			equal(t, reply.Code() == "", allowed)
			target.WantCalls(ran)
			equal(t, explainAllows(t, g, "shop/"+row.tool+"@1", row.via, input), allowed)
		}
	}

	denied := a.Call("shop_capped", `{"a":2}`).WantCode("denied")
	kit.Contains(t, denied.Text(), "denied", "Go through the desk.", "did not run")
	equal(t, denied.Get("result", "isError")+denied.Get("result", "structuredContent"), "true")
	equal(t, decisions(g, "command", denied.Command(), "rule", "desk/cap"), 1)
	kit.Contains(t, a.Invoke("shop/capped@1", `{"a":2}`).Want(403, "denied").Get("detail"), "Go through the desk.")

	// Input that a visible tool would refuse must not give a hidden one away.
	scoped := g.Agent("me", "narrow", "--checkpoints", "shop/open")
	whole := func(reply kit.Reply) string {
		reply.Header.Del("Date")
		return fmt.Sprint(reply.Status, reply.Header, reply.Body)
	}
	for _, tool := range []string{"unexposed", "unentitled", "unscoped"} {
		equal(t, whole(modernCall(scoped, "shop_"+tool, `{"a":"x"}`)), whole(modernCall(scoped, "shop_absent", `{"a":"x"}`).WantCode("-32602")))
		equal(t, whole(scoped.Invoke("shop/"+tool+"@1", `{"a":"x"}`)), whole(scoped.Invoke("shop/absent@1", `{"a":"x"}`).Want(404, "unknown_checkpoint")))
	}
	equal(t, decisions(g, "agent", "narrow", "reason", "out_of_scope"), 2)
	target.WantCalls(ran)
}

func explainAllows(t *testing.T, g *kit.Gateway, checkpoint, via, input string) bool {
	t.Helper()
	out := g.Run("explain", checkpoint, input, "--account", "me", "--agent", "coder", "--via", via, "--json")
	verdict := kit.Get(out.Stdout, "decision", "allowed")
	if verdict == "" {
		t.Fatalf("no verdict in: %s", out.Text())
	}
	return verdict == "true"
}

func TestTokenScope(t *testing.T) {
	t.Parallel()
	target := kit.NewTarget(t, kit.Read("get", `{"id":{"type":"integer"}}`), kit.Write("pay", ""))
	g := kit.Serve(t, kit.AllowAll+`services: {shop: {mcp: `+target.HTTP()+`, checkpoints: {get: {resource: "customers/{id}"}}}}`)
	reader, narrow := g.Agent("me", "reader", "--read-only"), g.Agent("me", "narrow", "--resources", "customers/1/**")
	equal(t, slices.Contains(reader.Tools(), "shop_pay"), false)
	reader.Call("shop_pay", `{}`).WantCode("-32602")
	narrow.Invoke("shop/get@1", `{"id":11}`).Want(403, "denied")
	target.WantCalls(0)
	reader.Call("shop_get", `{"id":11}`).WantCode("")
	narrow.Invoke("shop/get@1", `{"id":1}`).Want(200, "")
}

func TestExpiryWarnsAndRenewalKeepsTheToken(t *testing.T) {
	g, lasting, target := shop(t, "", kit.Read("get", ""))
	plain := lasting.Call("shop_get", `{}`)
	kit.Lacks(t, plain.Body+plain.Header.Get("Postern-Warning"), "expires")

	a := g.Agent("me", "brief", "--expires", "1h")
	warned := a.Call("shop_get", `{}`)
	equal(t, warned.Raw("result", "content"), plain.Raw("result", "content"))
	pipe := startPipe(t, g, a.Token)
	pipe.ask(modernRequest(1, "server/discover", ""))
	for _, warning := range []string{
		warned.Get("result", "_meta", "postern/warning"), a.Invoke("shop/get@1", `{}`).Header.Get("Postern-Warning"),
		a.MCP("initialize", initialize).Get("result", "instructions"), next(t, pipe.log),
	} {
		kit.Contains(t, warning, "postern token renew")
	}

	g.Must("token", "renew", "--agent", "brief", "--expires", "1s")
	kit.Eventually(t, "the token expires", func() bool { return a.MCP("ping", `{}`).Status == 401 })
	kit.Contains(t, a.Invoke("shop/get@1", `{}`).Want(401, "unauthenticated").Get("detail"), "expired", "renew")
	target.WantCalls(3)
	g.Must("token", "renew", "--agent", "brief", "--expires", "30d")
	equal(t, a.Call("shop_get", `{}`).Raw("result"), plain.Raw("result"))
}

func TestRevokePauseAndApplyTakeEffectAtOnce(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	for _, scope := range [][]string{nil, {"shop"}} {
		g.Must(append([]string{"pause"}, scope...)...)
		a.Call("shop_get", `{}`).WantCode("paused")
		a.Invoke("shop/get@1", `{}`).Want(503, "paused")
		g.Must(append([]string{"resume"}, scope...)...)
		a.Call("shop_get", `{}`).WantCode("")
	}
	target.WantCalls(2)

	g.Write(shopConfig(target, `layers: [{name: stop, rules: [{id: all, checkpoints: ["*"], deny: Closed.}]}]`))
	a.Call("shop_get", `{}`).WantCode("")
	g.Restart()
	kit.Contains(t, g.Log(), "apply")
	a.Call("shop_get", `{}`).WantCode("")
	g.Apply()
	a.Call("shop_get", `{}`).WantCode("denied")
	target.WantCalls(4)
	g.Write(shopConfig(target, ""))
	g.Apply()

	second, third := g.Agent("me", "second"), g.Agent("me", "third")
	for _, step := range []struct {
		agent *kit.Agent
		flags []string
	}{{a, []string{"--token", a.Token}}, {second, []string{"--agent", "second"}}, {third, []string{"--account", "me"}}} {
		step.agent.Call("shop_get", `{}`).WantCode("")
		g.Must(append([]string{"revoke"}, step.flags...)...)
		step.agent.Call("shop_get", `{}`).Want(401, "-31000")
		step.agent.MCP("tools/list", `{}`).Want(401, "-31000")
		step.agent.Invoke("shop/get@1", `{}`).Want(401, "unauthenticated")
	}
	target.WantCalls(7)
}
