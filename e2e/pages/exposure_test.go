package pages

import (
	"net/url"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/tab"
)

// The tab here is not the library, and sends whatever it likes.
func TestPosternFiltersWhatATabSends(t *testing.T) {
	t.Parallel()
	const card = "4000123412349876"
	g := gateway(t, origin, notes, kit.AllowAll+`layers: [{name: desk, for: ["agent:coder"], rules: [{checkpoints: [app/edit], output: {said: mask}}]}]`)
	agent, me := g.Agent("me", "coder"), tab.Enrol(t, g, "me")
	joined := tab.Join(t, g, origin, me.Connect(origin, tab.Delegation(g, "me"), "write").Get("ticket"), notes, shown)
	answered := func(input, body string) string {
		done := make(chan kit.Reply, 1)
		go func() { done <- agent.Invoke("app/edit@1", input) }()
		call, err := joined.Await("call")
		if err != nil {
			t.Fatal(err)
		}
		_ = joined.Send(`{"type":"answer","id":` + kit.Raw(call, "id") + `,"body":` + body + `}`)
		reply := <-done
		stored := agent.Do("GET", "/v1/commands/"+reply.Command(), "")
		kit.Lacks(t, reply.Body+stored.Body, card, "unlisted-4711")
		return reply.Body
	}
	kit.Contains(t, answered(`{"id":2,"text":"a"}`, `{"result":{"said":"`+card+`","more":"unlisted-4711"}}`), `"said":"****9876"`)
	kit.Contains(t, answered(`{"id":2,"text":"b"}`, `{"failed":true,"error":{"message":"no `+card+`","more":"unlisted-4711"}}`), "result_withheld")
	kit.Contains(t, answered(`{"id":2,"text":"c"}`, `{"result":{"said":{"card":"`+card+`"}}}`), `"said":"****"`)
}

func TestConnectingAPageTakesAPasskey(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	agent, me := g.Agent("me", "coder"), tab.Enrol(t, g, "me")
	form := url.Values{"origin": {origin}, "delegation": {tab.Delegation(g, "me")}, "scope": {"write"}, "lifetime": {"1h"}}
	kit.Lacks(t, me.Post("connect", form).Want(200, "").Body, `"ticket"`)
	form.Set("answer", "null")
	kit.Lacks(t, me.Post("connect", form).Body, `"ticket"`)
	kit.Lacks(t, me.Post("connect/rejoin", form).Body, `"ticket"`)
	agent.Invoke("app/describe@1", `{}`).Want(502, "target_unavailable")
	kit.Contains(t, me.Connect(origin, tab.Delegation(g, "me"), "write").Body, `"ticket"`)
}
