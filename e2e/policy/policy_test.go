package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const rules = `accounts:
  me: {groups: [support], attributes: {tenant: acme}}
  lead: {groups: [support]}
expose: [{checkpoints: ["shop/*"]}]
entitle:
  - {to: [group:support], checkpoints: [shop/get], when: input.a == 1}
  - {to: [group:support], checkpoints: [shop/refund, shop/close]}
  - {to: [group:support], checkpoints: [shop/note], resources: ["tenants/{account.tenant}/**"]}
layers:
  - name: finance
    rules:
      - {id: cap, checkpoints: [shop/refund], when: input.amount > 1000, deny: Ask the finance desk.}
      - {id: never, checkpoints: [shop/close], deny: Closing is for people.}
  - name: browsers
    for: [via:http]
    only: [shop/get, shop/refund]
services:
  shop:
    checkpoints:
      note: {resource: "tenants/{tenant}", input: {by: {from: agent}}}
    mcp: `

func serve(t *testing.T) (*kit.Gateway, *kit.Target, string) {
	shop := kit.NewTarget(t, kit.Read("get", `{"a":{"type":"integer"}}`), kit.Write("refund", `{"amount":{"type":"number"}}`),
		kit.Write("note", `{"tenant":{"type":"string"},"by":{"type":"string"}}`), kit.Write("close", ""), kit.Read("secret", ""))
	return kit.Serve(t, rules+shop.HTTP()), shop, rules + shop.HTTP()
}

func TestListExplainAndInvokeAgree(t *testing.T) {
	t.Parallel()
	g, shop, _ := serve(t)
	agents := map[string]*kit.Agent{"me": g.Agent("me", "coder"), "lead": g.Agent("lead", "coder")}
	listed := slices.DeleteFunc(agents["me"].Tools(), func(name string) bool { return strings.HasPrefix(name, "postern_") })
	if slices.Sort(listed); !slices.Equal(listed, []string{"shop_get", "shop_note", "shop_refund"}) {
		t.Errorf("listed %v", listed)
	}
	ran := 0
	for _, c := range []struct{ account, via, tool, input, code, reason string }{
		{"me", "mcp", "get", `{"a":1}`, "", ""},
		{"me", "mcp", "get", `{"a":2}`, "denied", "not_entitled"},
		{"me", "mcp", "get", `{"a":"1"}`, "invalid_input", "invalid_input"},
		{"me", "http", "refund", `{"amount":1000}`, "", ""},
		{"me", "mcp", "refund", `{"amount":1000.0000000000000001}`, "denied", "rule"},
		{"me", "mcp", "refund", `{}`, "denied", "policy_error"},
		{"me", "mcp", "close", `{}`, "denied", "rule"},
		{"me", "mcp", "note", `{"tenant":"acme"}`, "", ""},
		{"me", "http", "note", `{"tenant":"acme"}`, "denied", "only"},
		{"me", "mcp", "note", `{"tenant":"other"}`, "denied", "not_entitled"},
		{"lead", "mcp", "note", `{"tenant":"acme"}`, "denied", "policy_error"},
		{"me", "http", "secret", `{}`, "unknown_checkpoint", "not_entitled"},
	} {
		var reply kit.Reply
		if c.via == "http" {
			reply = agents[c.account].Invoke("shop/"+c.tool+"@1", c.input)
		} else {
			reply = agents[c.account].Call("shop_"+c.tool, c.input)
		}
		explained := g.Must("explain", "--json", "--account", c.account, "--agent", "coder", "--via", c.via, "shop/"+c.tool, c.input)
		if reply.Code() != c.code || kit.Get(explained, "decision", "reason") != c.reason {
			t.Errorf("%v: the call gave %s, and explain %s", c, reply.JSON(), explained)
		}
		if c.code == "denied" {
			kit.Contains(t, reply.JSON(), kit.Get(explained, "decision", "message"))
		}
		if c.account == "me" && c.via == "mcp" && (kit.Get(explained, "listed") == "true") != slices.Contains(listed, "shop_"+c.tool) {
			t.Errorf("%v: explain and the list disagree: %s", c, explained)
		}
		if c.code == "" {
			ran++
		}
		shop.WantCalls(ran)
	}
}

func TestExplainTellsRevisionFromFiles(t *testing.T) {
	t.Parallel()
	g, shop, text := serve(t)
	explain := func(more ...string) kit.Output {
		return g.Run(append([]string{"explain", "--account", "me", "--agent", "coder", "shop_refund", `{"amount":2000}`}, more...)...)
	}
	t.Log(explain().OK("shop/refund@1 (listed)", "finance/cap", "postern.yaml:12", "Denied (finance/cap): Ask the finance desk.", "only for via:http").Text())
	explain("--read-only").OK("Hidden (out_of_scope)")
	explain("--account", "mee").Fails(`Did you mean "me"?`)

	g.Write(strings.Replace(text, "> 1000", "> 5000", 1))
	explain().OK("The files differ", "Denied")
	explain("--files").OK("Allowed.")

	g.Write(strings.Replace(text, "input.amount", "input.ammount", 1))
	g.Run("check").Fails("postern.yaml:12:47", `Did you mean "amount"?`)
	shop.WantCalls(0)
}
