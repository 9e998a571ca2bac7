package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const id = `{"id":{"type":"integer"}}`

// verdict is the code of a call over HTTP, which must be that over MCP too.
func verdict(t *testing.T, a *kit.Agent, tool, input string, headers ...string) string {
	t.Helper()
	code := a.Invoke("shop/"+tool+"@1", input, headers...).Code()
	if other := strings.Replace(a.Call("shop_"+tool, input, headers...).Code(), "-32602", "unknown_checkpoint", 1); other != code {
		t.Errorf("%s %s gives %q over HTTP and %q over MCP", tool, input, code, other)
	}
	return code
}

// judge returns a function that checks a verdict, and that only an allowed call reached the target.
func judge(t *testing.T, shop *kit.Target) func(want string, a *kit.Agent, tool, input string, headers ...string) {
	return func(want string, a *kit.Agent, tool, input string, headers ...string) {
		t.Helper()
		calls := len(shop.Calls())
		if got := verdict(t, a, tool, input, headers...); got != want {
			t.Errorf("%s %s %q gives %q, want %q", tool, input, headers, got, want)
		}
		if want == "" {
			calls += 2
		}
		shop.WantCalls(calls)
	}
}

func TestPublishedPinnedExposedAndEntitledAreApart(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	want, bare := judge(t, shop), "accounts: {me: {roles: [admin]}}\nservices: {shop: {mcp: "+shop.HTTP()+"}}\n"
	const expose, entitle = "expose: [{checkpoints: ['*']}]\n", "entitle: [{to: ['account:me'], checkpoints: ['*']}]\n"
	g := kit.New(t, bare+expose+entitle)
	g.Start()
	a := g.Agent("me", "coder")
	want("unknown_checkpoint", a, "get", `{}`)
	g.Pin()
	for _, config := range []string{bare, bare + expose, bare + entitle} {
		g.Write(config)
		g.Apply()
		want("unknown_checkpoint", a, "get", `{}`)
		kit.Lacks(t, strings.Join(a.Tools(), " "), "shop_get")
	}
	g.Update(bare + expose + entitle)
	want("", a, "get", `{}`)
}

func TestOnlyTheExactVersionAndTheDerivedResourceCount(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", `{"customer":{"type":"string"},"user":{"type":"string"}}`))
	g := kit.Serve(t, `accounts: {me: {}}
expose: [{checkpoints: ["*"]}]
entitle: [{to: ["account:me"], checkpoints: ["*"], resources: ["customers/1/**"]}]
services: {shop: {mcp: `+shop.HTTP()+`, checkpoints: {get: {resource: "customers/{customer}", input: {user: {from: account.id}}}}}}`)
	want, a := judge(t, shop), g.Agent("me", "coder")
	const own = `{"customer":"1"}`
	for _, ref := range []string{"shop/get", "shop/get@", "shop/get@latest", "shop/get@0", "shop/get@2", "shop/get@01", "shop/get@+1", "shop/GET@1", "shop/*@1", "shop_get"} {
		a.Invoke(ref, own).Want(404, "unknown_checkpoint")
	}
	a.Do("POST", "/v1/invoke", `{"checkpoint":"shop/get@1","input":{"customer":"2"},"resource":"customers/1"}`).Want(400, "invalid_input")
	a.MCP("tools/call", `{"name":"shop_get","arguments":{"customer":"2"},"_meta":{"postern/resource":"customers/1"}}`).WantCode("denied")
	shop.WantCalls(0)
	for _, input := range []string{`{"customer":"2","resource":"customers/1"}`, `{"customer":"1/../2"}`, `{"customer":"1/x"}`, `{"customer":"*"}`, `{}`} {
		want("denied", a, "get", input)
	}
	for _, input := range []string{`{"customer":"1","Customer":"2"}`, `{"customer":"1","customer":"2"}`, `{"customer":"1","user":"lead"}`} {
		want("invalid_input", a, "get", input)
	}
	want("", a, "get", own)
	kit.Contains(t, shop.Calls()[0].Arguments, `"user":"me"`)
}

func TestNothingWidens(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", id), kit.Read("secret", ""), kit.Read("report", ""), kit.Destructive("wipe", id))
	g := kit.Serve(t, `accounts: {me: {roles: [admin]}}
expose: [{checkpoints: ["*"]}]
entitle:
  - {to: ["account:me"], checkpoints: [shop/get], resources: [items/1, items/2, items/3]}
  - {to: ["account:me"], checkpoints: [shop/wipe]}
  - {to: ["account:me"], checkpoints: [shop/report], when: 'originator.declared == "trusted"'}
layers:
  - {name: generous, only: ["*"], rules: [{id: free, checkpoints: ["*"], require: {mode: automatic}}]}
  - {name: company, only: [{resources: [items/1, items/2, items/4, shop]}], rules: [{id: never, checkpoints: [shop/wipe], when: input.id == 0, deny: No.}]}
  - {name: editors, for: ["declared:editor"], only: [{resources: [items/1, items/3]}]}
  - {name: others, for: ["agent:other"], rules: [{id: named, checkpoints: [shop/get], when: 'originator.declared != "trusted"', deny: No.}]}
services: {shop: {mcp: `+shop.HTTP()+`, checkpoints: {get: {resource: "items/{id}"}}}}`)
	want, a := judge(t, shop), g.Agent("me", "coder", "--checkpoints", "*", "--resources", "**")
	want("", a, "get", `{"id":2}`)
	want("denied", a, "get", `{"id":3}`) // the account may, and one layer says no
	want("denied", a, "get", `{"id":4}`) // the layers and the scope would, and the account may not
	want("unknown_checkpoint", a, "secret", `{}`)
	want("approval_required", a, "wipe", `{"id":1}`) // on no surface is the caller taken for a person
	want("denied", a, "wipe", `{"id":0}`)            // nobody is asked what nobody can allow

	const client = "Postern-Client"
	want("", a, "get", `{"id":1}`, client, "Editor")
	want("denied", a, "get", `{"id":2}`, client, "Editor")
	want("denied", a, "get", `{"id":3}`, client, "Editor")
	want("denied", a, "report", `{}`, client, "trusted")
	want("denied", g.Agent("me", "other"), "get", `{"id":1}`, client, "trusted")
}

func TestConditionsAndLimitsOfEveryKind(t *testing.T) {
	t.Parallel()
	var tools []kit.Tool
	for _, name := range []string{"item", "own", "shared", "early", "late", "hop"} {
		tools = append(tools, kit.Read(name, id))
	}
	shop := kit.NewTarget(t, tools...)
	g := kit.Serve(t, `accounts: {me: {groups: [staff]}, guest: {}}
expose: [{checkpoints: ["*"]}]
entitle: [{to: ["account:*"], checkpoints: ["*"]}]
layers:
  - name: all
    rules:
      - {checkpoints: [shop/item], when: 'resource.endsWith("/0") && !("staff" in account.groups)', deny: Staff only.}
      - {checkpoints: [shop/early], when: time.getFullYear() < 2001, deny: Too early.}
      - {checkpoints: [shop/late], when: time.getFullYear() > 2001, deny: Too late.}
      - {checkpoints: [shop/hop], when: '"agent:second" in path', deny: Not this way.}
      - {checkpoints: [shop/own], limit: {calls: 2, per: 8760h, by: account}}
      - {checkpoints: [shop/shared], limit: {calls: 2, per: 8760h, by: checkpoint}}
services: {shop: {mcp: `+shop.HTTP()+`, checkpoints: {item: {resource: "items/{id}"}}}}`)
	want, first, second, guest := judge(t, shop), g.Agent("me", "first"), g.Agent("me", "second"), g.Agent("guest", "first")
	want("", first, "item", `{"id":0}`)
	want("", guest, "item", `{"id":1}`)
	want("denied", guest, "item", `{"id":0}`)
	want("", first, "early", `{}`)
	want("denied", first, "late", `{}`)
	want("", first, "hop", `{}`)
	want("denied", second, "hop", `{}`)
	want("", first, "own", `{}`)
	want("rate_limited", second, "own", `{}`)
	want("", guest, "own", `{}`)
	want("", first, "shared", `{}`)
	want("rate_limited", guest, "shared", `{}`)
	if listed := guest.Tools(); !slices.Contains(listed, "shop_item") {
		t.Errorf("listed %v", listed)
	}
}
