package tasks

import (
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func configure(shop *kit.Target, settings, rest string) string {
	return kit.AllowAll + "services: {shop: {mcp: " + shop.HTTP() + ", checkpoints: {get: " + settings + "}}}\n" +
		"tasks: {named: {tools: {get: shop/get@1}}, all: {checkpoints: [\"shop/*\"]}}\n" + rest
}

func TestBindingsMoveOnlyWhenTheOperatorSays(t *testing.T) {
	t.Parallel()
	first := kit.Read("get", id)
	shop := kit.NewTarget(t, first)
	g := kit.Serve(t, configure(shop, "{}", ""))
	a := g.Agent("me", "coder")

	shop.Publish(kit.Read("get", `{"number":{"type":"integer"}}`))
	behind := []string{"the task named is behind: it holds shop/get@1 (now @2)", "the task all is behind", "pin --move all"}
	kit.Contains(t, g.Pin(), behind...)
	g.Run("check").OK(behind...)
	g.Apply()
	kit.Lacks(t, list(a, "all").Body, `"number":`)
	call(a, "all", "shop_get", `{}`).WantCode("target_not_admitted")
	shop.WantCalls(0)

	shop.Publish(first) // as after a rollback
	kit.Eventually(t, "the old version serves", func() bool { return call(a, "named", "get", `{}`).Code() == "" })
	a.Invoke("shop/get@1", `{}`).Want(404, "unknown_checkpoint")
	shop.WantCalls(1)

	shop.Publish(kit.Read("get", `{"number":{"type":"integer"}}`))
	g.Run("pin", "--yes", "--move", "al").Fails(`no task "al"`)
	kit.Lacks(t, g.Run("pin", "--yes", "--move", "all").OK("The task all is bound to", "the task named is behind").Text(), "all is behind")
	kit.Contains(t, g.Apply(), "The task all gains", "shop/get@2")
	kit.Contains(t, list(a, "all").Body, `"number":`)
	kit.Eventually(t, "the new version serves", func() bool { return call(a, "all", "shop_get", `{}`).Code() == "" })
}

func TestAnOldBindingDodgesNoTightening(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", `{"id":{"type":"integer"},"user":{"type":"string"}}`).With(func(*kit.Call) string {
		return kit.Structured(`{"name":"Widget","cost":"4711","note":"internal"}`)
	}))
	g := kit.Serve(t, configure(shop, "{output: {name: show, cost: show}}", ""))
	a := g.Agent("me", "coder")
	reader := g.Agent("me", "reader", "--read-only")
	get := func(a *kit.Agent, input string) kit.Reply { return call(a, "named", "get", input) }
	kit.Contains(t, get(a, `{}`).Body, "4711")

	g.Update(configure(shop, `{output: {name: show, note: show}, resource: "items/{id}", input: {user: {from: account.id}}}`,
		"layers: [{name: l, rules: [{id: seven, resources: [items/7], deny: No.}]}]"))
	body := get(a, `{"id":1}`).WantCode("").Body
	kit.Contains(t, body, "Widget")
	kit.Lacks(t, body, "4711", "internal")
	kit.Contains(t, shop.WantCalls(2)[1].Arguments, `"user":"me"`)
	get(a, `{"id":7}`).WantCode("denied")
	get(a, `{"id":1,"user":"lead"}`).WantCode("invalid_input")

	g.Update(configure(shop, "{effect: write, risk: high}", ""))
	get(reader, `{}`).WantCode(unknownTool)
	get(a, `{}`).WantCode("approval_required")
	shop.WantCalls(2)

	g.Update(configure(shop, "{untrusted: true, private: true, sends: true}", ""))
	get(a, `{"id":2}`).WantCode("")
	get(a, `{"id":3}`).WantCode("approval_required")
	shop.WantCalls(3)
}

func TestAVersionThatCannotTakeTheCurrentSettingsIsNotCalled(t *testing.T) {
	t.Parallel()
	first := kit.Read("get", id)
	shop := kit.NewTarget(t, first)
	g := kit.Serve(t, configure(shop, "{}", ""))
	shop.Publish(kit.Read("get", `{"number":{"type":"integer"}}`))
	g.Write(configure(shop, `{resource: "items/{number}"}`, ""))
	g.Pin()
	shop.Publish(first)
	kit.Contains(t, g.Apply(), "no task can call it", "number")
	call(g.Agent("me", "coder"), "named", "get", `{"id":7,"number":1}`).WantCode(unknownTool)
	shop.WantCalls(0)
}
