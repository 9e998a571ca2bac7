package exposure_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestReceiptWithoutSeeingTheAddress(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	g := kit.Serve(t, configuration(shop, settings))
	agent := g.Agent("me", "support")

	read := agent.Call("shop_get_customer", `{"id":1}`).WantCode("")
	alias, phone := kit.Get(read.Text(), "email"), kit.Get(read.Text(), "phone")
	kit.Contains(t, read.Text(), `"card":"****1111"`, `"home":{"zip":12345}`, "Wrote from "+alias)
	kit.Lacks(t, read.Body, email("1"), card, legal, "Hidden Lane", "gold")

	g.Kill()
	g.Restart()
	peer := g.Peer().With(agent.Token)
	sent := peer.Invoke("shop/send_receipt@1", `{"id":1,"to":"`+alias+`"}`).Want(200, "")
	if to := kit.Get(shop.WantCalls(2)[1].Arguments, "to"); to != email("1") {
		t.Errorf("the receipt went to %s", to)
	}
	kit.Contains(t, sent.Text(), alias)
	stored := agent.Do("GET", "/v1/commands/"+sent.Command(), "").Want(200, "")
	kit.Contains(t, stored.Body, alias)
	kit.Lacks(t, sent.Body+stored.Body, email("1"))

	for reason, call := range map[string]struct {
		by    *kit.Agent
		input string
	}{
		"alias_record":    {agent, `{"id":2,"to":"` + alias + `"}`},
		"alias_field":     {agent, `{"id":1,"to":"` + phone + `"}`},
		"alias_unknown":   {g.Agent("lead", "support"), `{"id":1,"to":"` + alias + `"}`},
		"alias_expected":  {agent, `{"id":1,"to":"someone@elsewhere.example"}`},
		"alias_misplaced": {agent, `{"id":1,"to":"` + alias + `","text":"Write to \u0061` + alias[1:] + `."}`},
	} {
		refused := call.by.Invoke("shop/send_receipt@1", call.input).Want(400, "invalid_input")
		kit.Contains(t, refused.Body, "did not run")
		kit.Lacks(t, refused.Body, email("1"))
		kit.Contains(t, g.Must("audit", "list", "--json", "--outcome", "denied"), reason)
	}
	for _, input := range []string{`{"id":1,"to":"` + alias + `","to":"a@b"}`, `{"id":1,"To":"a@b"}`, `{"to":"` + alias + `"}`, `{"id":1,"to":{"a":1}}`} {
		agent.Invoke("shop/send_receipt@1", input).Want(400, "invalid_input")
	}
	shop.WantCalls(2)

	// Text that only looks like an alias is text.
	agent.Invoke("shop/send_receipt@1", `{"id":1,"to":"`+alias+`","text":"alias_configurationset"}`).Want(200, "")
	nowhere(t, g, email("1"), card, legal)
}

func TestEachElementIsItsOwnRecord(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	g := kit.Serve(t, configuration(shop, settings))
	agent := g.Agent("me", "support")
	list := agent.Call("shop_list_customers", `{}`).WantCode("")
	kit.Lacks(t, list.Body, "@mail.example")
	alias := kit.Get(list.Text(), "customers", "999", "email")
	if direct := kit.Get(agent.Call("shop_get_customer", `{"id":1000}`).Text(), "email"); direct != alias {
		t.Errorf("one address has the aliases %s and %s", alias, direct)
	}
	agent.Call("shop_send_receipt", `{"id":999,"to":"`+alias+`"}`).WantCode("invalid_input")
	shop.WantCalls(2)
	agent.Call("shop_send_receipt", `{"id":1000,"to":"`+alias+`"}`).WantCode("")
	kit.Contains(t, shop.WantCalls(3)[2].Arguments, email("1000"))
}

func TestWaitingCallKeepsTheValueSealed(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	g := kit.Serve(t, configuration(shop, settings+`        summary: "Mail a receipt to {to}"
layers: [{name: mail, rules: [{checkpoints: [shop/send_receipt], when: 'input.to.endsWith("@mail.example")', require: {confirm: true}}]}]
`))
	agent := g.Agent("me", "support")
	alias := kit.Get(agent.Call("shop_get_customer", `{"id":1}`).Text(), "email")
	waiting := agent.Invoke("shop/send_receipt@1", `{"id":1,"to":"`+alias+`"}`).Want(202, "approval_required")
	kit.Lacks(t, waiting.Body+agent.Do("GET", "/v1/commands/"+waiting.Command(), "").Body, email("1"))
	shop.WantCalls(1)
	nowhere(t, g, email("1"))
}

func TestAliasStaysWithItsService(t *testing.T) {
	t.Parallel()
	shop, other := newShop(t), newShop(t)
	g := kit.Serve(t, configuration(shop, settings)+"  other:\n    mcp: "+other.HTTP()+settings)
	agent := g.Agent("me", "support")
	alias := kit.Get(agent.Call("shop_get_customer", `{"id":1}`).Text(), "email")
	agent.Call("other_send_receipt", `{"id":1,"to":"`+alias+`"}`).WantCode("invalid_input")
	other.WantCalls(0)
}

func TestSensitiveResourceIsKeyedInAudit(t *testing.T) {
	t.Parallel()
	crm := kit.NewTarget(t, kit.Read("find", `{"email":{"type":"string"}}`), kit.Write("forget", `{"email":{"type":"string"}}`), kit.Read("case", `{"number":{"type":"string"}}`))
	g := kit.Serve(t, configuration(crm, `
    checkpoints:
      find: {resource: "people/{email}/profile", output: {email: mask}}
      forget: {resource: "people/{email}"}
      case: {resource: "cases/{number}", input: {number: {sensitive: true}}}
layers: [{name: keep, rules: [{resources: ["people/*"], effect: write, deny: Nobody is forgotten here.}]}]
`))
	agent := g.Agent("me", "support")
	for id := range 2 {
		agent.Invoke("shop/find@1", fmt.Sprintf(`{"email":%q}`, email(fmt.Sprint(id)))).Want(200, "")
	}
	agent.Invoke("shop/case@1", `{"number":"CASE-77"}`).Want(200, "")
	kit.Lacks(t, agent.Invoke("shop/forget@1", `{"email":"`+email("1")+`"}`).Want(403, "denied").Body, email("1"))
	explained := g.Must("explain", "--account", "me", "--agent", "support", "shop/forget", `{"email":"`+email("1")+`"}`)
	kit.Contains(t, explained, "people/[sensitive]")
	kit.Lacks(t, explained, email("1"))
	nowhere(t, g, email("0"), email("1"), "CASE-77")

	for resource, want := range map[string]int{"people/" + email("1"): 2, "people/" + email("1") + "/profile": 1, "people": 3, "people/" + email("2"): 0, "cases/CASE-77": 1} {
		found := g.Must("audit", "list", "--json", "--resource", resource)
		if got := strings.Count(found, `"allowed"`) + strings.Count(found, `"outcome":"denied"`); got != want {
			t.Errorf("%s has %d decisions, want %d:\n%s", resource, got, want, found)
		}
	}
}
