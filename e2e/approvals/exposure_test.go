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
	)
	r := serve(t, shop, kit.AllowAll+`services:
  shop:
    mcp: `+shop.HTTP()+`
    checkpoints:
      get: {resource: "customers/{id}", output: {email: alias, legal: approver}}
      mail: {resource: "customers/{id}", input: {to: {alias: email}}}
`)
	read := r.agent.Invoke("shop/get@1", `{"id":1}`).Want(http.StatusOK, "")
	h, me := r.ask("shop/mail@1", `{"id":1,"to":"`+kit.Get(read.Text(), "email")+`"}`), r.enrolled("me")

	review := me.review(h)
	kit.Contains(t, string(review.Input), address)
	equal(t, len(review.Known), 1)
	kit.Contains(t, string(review.Known[0].Value), legal)

	me.approve(h)
	kit.Lacks(t, read.Body+r.resume(h).Want(http.StatusOK, "").Body, address, legal)
	kit.Contains(t, shop.WantCalls(2)[1].Arguments, address)
}
