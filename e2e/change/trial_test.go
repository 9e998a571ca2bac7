package change

import (
	"fmt"
	"slices"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

const tried = `  - name: next
    trial: true
    only: [shop/get, shop/refund, shop/read, shop/find]
    rules:
      - {id: small, checkpoints: [shop/refund], when: input.amount > 10, require: {confirm: true}}
      - {id: broken, checkpoints: [shop/get], when: input.amount > 0, deny: Not that.}
      - {id: pace, checkpoints: [shop/read], limit: {calls: 1, per: 1h}}
      - {id: mask, checkpoints: [shop/find], output: {email: mask}}
`

func TestTrial(t *testing.T) {
	r := serve(t, rights+finance+tried)
	if !slices.Contains(r.agent.Tools(), "shop_fetch") {
		t.Error("the trial hid a tool")
	}
	r.call("refund", `{"id":1,"amount":5}`).Want(200, "")
	r.call("refund", `{"id":1,"amount":20}`).Want(200, "")
	r.call("get", `{"id":1}`).Want(200, "") // its condition cannot be evaluated
	r.call("fetch", `{"url":"https://a.example"}`).Want(200, "")
	r.call("read", `{"path":"/a"}`).Want(200, "")
	r.call("read", `{"path":"/b"}`).Want(200, "")
	kit.Contains(t, r.call("find", `{"email":"ann@a.example"}`).Want(200, "").Body, "ann@a.example")
	r.call("refund", `{"id":1,"amount":2000}`).Want(403, "denied") // the other layers still enforce
	r.shop.WantCalls(7)

	var noted []string
	for _, record := range r.Audit("--trial") {
		noted = append(noted, fmt.Sprint(record["outcome"], " ", record["trial"], " ", record["trial_rule"]))
	}
	if !slices.Equal(noted, []string{"allowed would_require next/small", "allowed would_refuse next/broken", "allowed would_refuse next/only",
		"allowed would_refuse next/pace", "allowed would_tighten next/mask"}) {
		t.Errorf("the log has %q", noted)
	}
	r.Run("audit", "list", "--trial").OK("(trial: would_refuse next/only)")
	r.Run("explain", "--account", "me", "--agent", "coder", "shop/fetch", `{"url":"https://a.example"}`).
		OK("would refuse", "Allowed.\nA layer on trial would refuse: next/only.")
	r.test(head + "  - {checkpoint: shop/refund, input: {id: 1, amount: 20}, expect: allowed, trial: would_require, rule: next/small}").OK()
	r.test(head + "  - {checkpoint: shop/refund, input: {id: 1, amount: 20}, expect: allowed, trial: none}").Fails("got would_require")
	page := visitor.Enrolled(t, r.Gateway, "me").Open("/console/audit?trial=1").Body
	kit.Contains(t, page, "A layer on trial would have refused it: next/only.")
	kit.Lacks(t, page, "finance/cap")

	r.Edit("    trial: true\n", "", "name: finance\n", "name: finance\n    trial: true\n")
	const widening = "Widens:\n  everyone: no longer denied: shop/refund when input.amount > 1000 (finance/cap, now only on trial)"
	r.Run("diff").OK(widening)
	kit.Contains(t, r.Apply(), widening, "Narrows:\n  everyone: now held to the only list of next")
	r.call("fetch", `{"url":"https://a.example"}`).Want(403, "denied")
	r.shop.WantCalls(7)
}
