package upstream

import (
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

// Another Postern is a real authorization server, built on a library that the client's side does not use.
func TestConnectingToAnotherPostern(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	inner := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	outer := kit.New(t, team+"services: {inner: {mcp: {url: "+visitor.Origin(inner)+"/mcp}, oauth: authorization_code}}")
	outer.Start()
	here, there := visitor.Enrolled(t, outer, "me"), visitor.Enrolled(t, inner, "me")

	// Each visitor has the cookies of one gateway, and stops at the other's sign-in page.
	consent := there.Open(here.Act("/console/connections/inner", nil).URL.Query().Get("next"))
	back := there.Act("/console/consent", visitor.Allowing(consent))
	kit.Contains(t, here.Open(back.URL.Query().Get("next")).Body, "Disconnect")
	outer.Must("pin", "--yes", "--as", "me")
	outer.Apply()
	agent := outer.Agent("me", "coder")
	agent.Call("inner_shop_get", `{}`).WantCode("")

	here.Act("/console/connections/inner/end", nil)
	agent.Call("inner_shop_get", `{}`).WantCode("authentication_required")
	kit.Contains(t, inner.Must("audit", "list", "--json"), `"action":"revoke"`)
	shop.WantCalls(1)
}
