package approvals

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/evidence"
)

func file(name any) string { return fmt.Sprintf(`{"path":"/srv/%v"}`, name) }

func TestThirtyEditsTakeOneConfirmation(t *testing.T) {
	r := start(t, `layers: [{name: desk, rules: [{id: keys, resources: ["files/srv/work/keys/**"], require: {confirm: true}}]}]`)
	me, h := r.enrolled("me"), r.ask(edit, file("work/0"))
	offer := me.review(h).Offer
	equal(t, fmt.Sprint(offer.Asked, offer.Others, offer.Subtrees),
		"[shop/edit@1] [shop/refund@1 shop/remove@1] [files/srv/work/0 files/srv/work files/srv files]")
	for _, wider := range []evidence.Standing{
		{Checkpoints: []string{edit}, Subtree: "files/etc"}, {Checkpoints: []string{edit}}, {Checkpoints: []string{edit, wipe}, Subtree: "files"},
	} {
		refused(t, me.give(consent(&wider, h)), "not on offer")
	}
	check(t, me.give(consent(&evidence.Standing{Checkpoints: []string{edit}, Subtree: "files/srv/work"}, h)))
	for i := range 30 {
		r.agent.Invoke(edit, file(fmt.Sprint("work/", i))).Want(http.StatusOK, "")
	}

	r.ask(edit, file("workshop/a"))
	r.ask(edit, file("WORK/a"))
	r.ask(edit, file("work/keys/a")) // a rule that the person was not shown
	r.ask(remove, file("work/a"))
	r.agent.Call("shop_edit", file("work/by-another-path")).WantCode("approval_required")
	r.Agent("me", "other").Invoke(edit, file("work/a")).Want(http.StatusAccepted, "approval_required")

	grant := me.grants()[0]
	equal(t, grant.Expires.Sub(grant.Created), evidence.Briefly)
	refused(t, r.enrolled("lead").revokeGrant(grant.ID), "not yours")
	check(t, me.revokeGrant(grant.ID))
	r.ask(edit, file("work/30"))
	r.shop.WantCalls(30)
	covered := 0
	for _, record := range r.records("invoke") {
		if record["outcome"] == "allowed" && record["grant"] == grant.ID && record["approval"] == h.approval && record["mode"] == "time-bound+session-bound" {
			covered++
		}
	}
	equal(t, covered, 29) // the first ran on its own approval
}

func TestBatchTakesOneAnswerAndIsAllOrNothing(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	var batch []held
	for i := range 31 {
		batch = append(batch, r.ask(edit, file(i)))
	}
	answer, err := me.answer(consent(nil, batch...))
	check(t, err)
	refused(t, me.finish(consent(nil, batch[1:]...), answer), "something else")
	check(t, me.reject(batch[30], ""))
	refused(t, me.finish(consent(nil, batch...), answer), "already rejected")
	me.inboxHolds(30)

	check(t, me.give(consent(&evidence.Standing{Checkpoints: []string{edit, remove}, Subtree: "files/srv", Session: true}, batch[:30]...)))
	for _, h := range batch[:30] {
		r.runs(h)
	}
	r.agent.Invoke(remove, file(0)).Want(http.StatusOK, "")
	r.resume(batch[30]).Want(http.StatusForbidden, "approval_rejected")
	equal(t, len(me.grants()), 1)
	equal(t, me.grants()[0].Expires.UnixMilli(), me.sessions()[0].Expires.UnixMilli())
	r.shop.WantCalls(31)
}

func TestModesHoldAllAtOnce(t *testing.T) {
	r := start(t, `layers:
  - name: desk
    rules:
      - {id: once, checkpoints: [shop/edit], resources: [files/srv/once], require: {confirm: true, mode: single-use}}
      - {id: never, checkpoints: [shop/edit], resources: [files/srv/never], require: {mode: deny}}
      - {id: brief, checkpoints: [shop/remove], require: {confirm: true, mode: [time-bound, session-bound], lifetime: 50ms}}
`)
	me, once, critical := r.enrolled("me"), r.ask(edit, file("once")), r.ask(wipe, `{}`)
	all := &evidence.Standing{Checkpoints: []string{edit, remove}, Subtree: "files", Session: true}
	refused(t, me.give(consent(all, once)), "not on offer")
	refused(t, me.give(consent(&evidence.Standing{Checkpoints: []string{wipe}, Subtree: "shop"}, critical)), "not on offer")

	check(t, me.give(consent(all, r.ask(remove, file("a")))))
	time.Sleep(50 * time.Millisecond)
	r.ask(edit, file("b")) // the session goes on, but the lifetime is over

	check(t, me.give(consent(all, r.ask(edit, file("b")))))
	r.waits(once)
	r.ask(remove, file("c"))
	r.agent.Invoke(edit, file("never")).Want(http.StatusForbidden, "denied")
	r.shop.WantCalls(0)
}

func TestStandingGrantIsWhatEveryApproverAgreedTo(t *testing.T) {
	r := start(t, require(`{approval: {by: ["group:finance"], quorum: 2}}`))
	lead, clerk, h := r.enrolled("lead"), r.enrolled("clerk"), r.ask(pay, ten)
	wide := &evidence.Standing{Checkpoints: []string{pay}, Subtree: "orders", Session: true}
	check(t, lead.give(consent(wide, h)))
	clerk.approve(h)
	h = r.ask(pay, `{"order":7,"amount":11}`)
	check(t, lead.give(consent(wide, h)))
	check(t, clerk.give(consent(&evidence.Standing{Checkpoints: []string{pay}, Subtree: "orders/7"}, h)))
	r.agent.Invoke(pay, `{"order":7,"amount":12}`).Want(http.StatusOK, "")
	r.ask(pay, `{"order":8}`)
	r.shop.WantCalls(1)
}

func TestFailureDoesNotRestoreAGrant(t *testing.T) {
	r := start(t, "")
	r.shop.Handle("tools/call", func(*kit.Call) string { return kit.Fault(-32000, "out of money") })
	h := r.ask(refund, ten)
	r.enrolled("me").approve(h)
	for range 2 {
		equal(t, r.resume(h).Get("status"), "failed")
	}
	if r.ask(refund, ten) == h {
		t.Fatal("the failed command waits again")
	}
	r.shop.WantCalls(1)
}
