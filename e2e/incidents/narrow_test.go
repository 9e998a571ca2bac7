package incidents

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

func TestNarrowing(t *testing.T) {
	r := start(t, "")
	peer, me := r.Peer(), visitor.Enrolled(t, r.Gateway, "me")
	sent := 0
	runs := func(a *kit.Agent, ref, input string) {
		t.Helper()
		a.Invoke(ref, input).Want(200, "")
		sent++
	}

	t.Run("holds on every node, and never widens", func(t *testing.T) {
		there := peer.With(r.agent.Token)
		runs(there, pay, `{"order":1}`)
		r.Run("narrow", "--agent", "coder", "--checkpoints", "shop/get", "--checkpoints", "shop/pay", "--resources", "orders/1*").OK("shop/get")
		there.Invoke(pay, `{"order":2}`).Want(403, "denied")
		runs(there, pay, `{"order":10}`)
		r.Run("narrow", "--token", r.agent.Token, "--checkpoints", "*", "--resources", "orders/*2").OK("of that only")
		there.Invoke(refund, `{"order":12}`).Want(404, "unknown_checkpoint")
		there.Invoke(get, `{"order":2}`).Want(403, "denied")
		there.Invoke(get, `{"order":10}`).Want(403, "denied")
		r.Run("narrow", "--agent", "coder", "--read-only").OK()
		there.Invoke(pay, `{"order":12}`).Want(404, "unknown_checkpoint")
		runs(there, get, `{"order":12}`)
		equal(t, strings.Join(r.agent.Tools(), " "), strings.Join(there.Tools(), " "))
		kit.Lacks(t, strings.Join(there.Tools(), " "), "pay", "refund")
		records := r.Audit("--action", "narrow")
		equal(t, len(records), 3)
		kit.Contains(t, fmt.Sprint(records[0]), "actor:host", "agent:coder", "orders/1*")
	})

	t.Run("refuses a mistake", func(t *testing.T) {
		r.Run("narrow", "--agent", "coder").Fails("read-only")
		r.Run("narrow", "--agent", "coder", "--read-only=false").Fails("say what to leave")
		r.Run("narrow", "--agent", "codr", "--read-only").Fails("no such delegation")
		r.Run("narrow", "--agent", "coder", "--checkpoints", "shop/gett").Fails("matches no pinned")
		r.Run("narrow", "--agent", "coder", "--resources", "").Fails()
		runs(r.agent, get, `{"order":12}`)
	})

	t.Run("ends approvals and grants", func(t *testing.T) {
		a := r.Agent("me", "refunder")
		approved := a.Invoke(refund, `{"order":7}`).Want(202, "approval_required")
		want(t, me.Act("/console/approve", form("id", path.Base(approved.Get("url")), "grant", "session", "checkpoint", refund, "subtree", "orders")), 200)
		runs(a, refund, `{"order":8}`)
		r.Must("narrow", "--agent", "refunder", "--resources", "orders/8")
		a.Do("POST", "/v1/commands/"+approved.Command()+"/resume", "").Want(403, "denied")
		a.Invoke(refund, `{"order":8,"note":"again"}`).Want(202, "approval_required")
		equal(t, r.Audit("--action", "approval.invalidated")[0]["reason"], "scope_narrowed")
	})

	t.Run("an OAuth delegation, in the console, across a refresh", func(t *testing.T) {
		client := me.Register("editor")
		tokens := client.Connect("agent", "editor")
		r.With(tokens.Get("access_token")).Call("shop_pay", `{"order":30}`).WantCode("")
		sent++
		address := "/console/delegations/" + r.delegation("editor") + "/narrow"
		want(t, visitor.Enrolled(t, r.Gateway, "clerk").Act(address, form("read_only", "on")), 404)
		want(t, me.Act(address, form()), 400, "Say what to leave")
		want(t, me.Act(address, form("read_only", "on", "resources", " orders/31\r\n\r\norders/32\r\n")), 200, "Reads only", "orders/31, orders/32")
		refreshed := want(t, me.Post("/oauth/token", client.Refreshing(tokens)), 200)
		for _, token := range []visitor.Page{tokens, refreshed} {
			a := r.With(token.Get("access_token"))
			kit.Contains(t, a.Call("shop_pay", `{"order":31}`).Body, `"error"`)
			a.Call("shop_get", `{"order":30}`).WantCode("denied")
			a.Call("shop_get", `{"order":32}`).WantCode("")
			sent++
		}
	})
	r.shop.WantCalls(sent)
}
