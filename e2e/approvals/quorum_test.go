package approvals

import (
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/evidence"
)

func TestQuorumCountsOthersOnceEach(t *testing.T) {
	r := start(t, require(`{approval: {by: ["group:fin*"], quorum: 2}}`))
	me, lead, clerk, h := r.enrolled("me"), r.enrolled("lead"), r.enrolled("clerk"), r.ask(pay, ten)
	me.inboxHolds(0)
	me.cannot(h, "someone else must approve")
	r.enrolled("admin").cannot(h, "waiting for someone else")
	auditor := r.enrolled("auditor")
	auditor.cannot(h, "not yours to see")
	refused(t, auditor.reject(h, ""), "not yours to see")

	lead.inboxHolds(1)
	lead.approve(h)
	lead.inboxHolds(0)
	lead.cannot(h, "counted twice")
	r.waits(h)
	r.shop.WantCalls(0)
	clerk.inboxHolds(1)
	clerk.approve(h)
	r.runs(h)
	r.shop.WantCalls(1)
}

func TestStagesGoInOrderAndConfirmationIsNeededToo(t *testing.T) {
	r := start(t, require(`{confirm: true, stages: [{by: ["group:finance"]}, {by: ["group:security"]}]}`))
	chief, guard, h := r.enrolled("chief"), r.enrolled("guard"), r.ask(pay, ten)
	guard.inboxHolds(0)
	guard.cannot(h, "waiting for someone else")
	chief.approve(h)
	chief.inboxHolds(0)
	chief.cannot(h, "counted twice")
	guard.inboxHolds(1)
	guard.approve(h)
	r.waits(h)
	r.shop.WantCalls(0)
	r.enrolled("me").approve(h)
	r.runs(h)
}

func TestApproverMustStillBeEligibleWhenTheCallRuns(t *testing.T) {
	r := start(t, require(`{approval: {by: ["group:finance"]}}`))
	moved, recovered := r.ask(pay, `{"order":1}`), r.ask(pay, `{"order":2}`)
	check(t, r.enrolled("lead").give(consent(&evidence.Standing{Checkpoints: []string{pay}, Subtree: "orders"}, moved)))
	r.enrolled("clerk").approve(recovered)
	r.change("lead: {groups: [finance]}", "lead: {}")
	r.ask(pay, `{"order":3}`) // nor does their standing grant hold
	r.invalid(moved, "approver not eligible")
	r.Must("account", "recover", "--yes", "clerk")
	r.invalid(recovered, "passkey removed")
	r.shop.WantCalls(0)
}

func TestRequesterStepsUpForOneSession(t *testing.T) {
	r := start(t, require(`{requester: {strength: mfa, max_age: 1h}}`))
	stepUp := func(a *kit.Agent, input string) held {
		return heldBy(a.Invoke(pay, input).Want(http.StatusAccepted, "authentication_required"))
	}
	me := r.enrolled("me") // signing in is no step-up
	first, second := stepUp(r.agent, `{"order":1}`), stepUp(r.agent, `{"order":2}`)
	equal(t, me.review(first).Act, evidence.Authenticate)
	r.shop.WantCalls(0)
	me.approve(first)
	r.runs(first)
	r.runs(second)
	r.agent.Invoke(pay, `{"order":3}`).Want(http.StatusOK, "")
	stepUp(r.Agent("me", "other"), `{"order":4}`)

	r.change("max_age: 1h}", "max_age: 1h}, mode: single-use")
	once := stepUp(r.agent, `{"order":5}`)
	me.approve(once)
	stepUp(r.agent, `{"order":6}`)
	r.runs(once)
	r.change("mode: single-use", "lifetime: 1ms")
	stepUp(r.agent, `{"order":7}`)
	r.change("max_age: 1h}, lifetime: 1ms", "max_age: 1ms}")
	stepUp(r.agent, `{"order":8}`)
	r.change("max_age: 1ms", "acr: [gold]")
	me.cannot(stepUp(r.agent, `{"order":9}`), "stronger proof")
	r.shop.WantCalls(4)
}

func TestRequesterAndApproverAreJudgedApart(t *testing.T) {
	r := start(t, require(`{approval: {by: ["group:finance"]}, requester: {max_age: 50ms}}`))
	me, lead, h := r.enrolled("me"), r.enrolled("lead"), r.ask(pay, ten)
	me.approve(h)
	lead.approve(h)
	time.Sleep(50 * time.Millisecond)
	r.resume(h).Want(http.StatusAccepted, "authentication_required")
	me.inboxHolds(1)
	r.change("max_age: 50ms", "max_age: 1h")
	r.runs(h) // the approval was kept meanwhile

	r.change("requester: {max_age: 1h}", "approver: {acr: [gold]}")
	lead.cannot(r.ask(pay, `{"order":8}`), "stronger proof")
	r.shop.WantCalls(1)
}
