package approvals

import (
	"net/http"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestApproverSeesWhatTheAgentDoesNot(t *testing.T) {
	t.Parallel()
	const address, legal = "customer@mail.example", "Legal Name Ltd"
	shop := kit.NewTarget(t,
		kit.Read("get", `{"id":{"type":"integer"}}`).With(func(*kit.Call) string {
			return kit.Structured(`{"email":"` + address + `","legal":"` + legal + `"}`)
		}),
		kit.Destructive("mail", `{"id":{"type":"integer"},"to":{"type":"string"}}`),
		kit.Destructive("close", `{"id":{"type":"integer"}}`),
	)
	r := serve(t, shop, kit.AllowAll+`services:
  shop:
    mcp: `+shop.HTTP()+`
    checkpoints:
      get: {resource: "customers/{id}", output: {email: alias, legal: approver}}
      mail: {resource: "customers/{id}", input: {to: {alias: email}}}
      close: {resource: "customers/{id}"}
`)
	read := r.agent.Invoke("shop/get@1", `{"id":1}`).Want(http.StatusOK, "")
	h, me := r.ask("shop/mail@1", `{"id":1,"to":"`+kit.Get(read.Text(), "email")+`"}`), r.enrolled("me")

	page := func(h held) string {
		reply, err := me.send(http.MethodGet, "approvals/"+h.approval, nil)
		check(t, err)
		return reply.Body
	}
	kit.Contains(t, page(h), address, "legal of customers/1", legal)
	kit.Lacks(t, page(r.ask("shop/close@1", `{"id":2}`)), legal)

	me.approve(h)
	kit.Lacks(t, page(h), legal) // only while there is something to decide
	kit.Lacks(t, read.Body+r.resume(h).Want(http.StatusOK, "").Body, address, legal)
	kit.Contains(t, shop.WantCalls(2)[1].Arguments, address)
}
