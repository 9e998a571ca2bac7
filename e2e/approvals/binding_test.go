package approvals

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/evidence"
)

func TestNewVersionInvalidates(t *testing.T) {
	r := start(t, "")
	me, approved, pending := r.enrolled("me"), r.ask(refund, ten), r.ask(refund, `{"order":8}`)
	me.approve(approved)
	r.change("Refund {amount}", "Give back {amount}")
	r.resume(approved).Want(http.StatusNotFound, "unknown_checkpoint")
	equal(t, me.review(approved).State, evidence.Invalidated)
	me.cannot(pending, "already invalidated")
	r.agent.Invoke(refund, `{"order":9}`).Want(http.StatusNotFound, "unknown_checkpoint")
	r.ask("shop/refund@2", ten)
	r.shop.WantCalls(0)
}

func TestMovedLinkInvalidates(t *testing.T) {
	t.Parallel()
	shop, dir := newShop(t), kit.TempDir(t)
	link := filepath.Join(dir, "link")
	if err := os.Symlink(kit.WriteFile(t, filepath.Join(dir, "notes"), ""), link); err != nil {
		t.Skip("no symbolic links:", err)
	}
	r := serve(t, shop, strings.Replace(base, "TARGET", shop.Stdio(), 1))
	h := r.ask(edit, `{"path":`+kit.Quote(link)+`}`)
	r.enrolled("me").approve(h)
	check(t, os.Remove(link))
	check(t, os.Symlink(kit.WriteFile(t, filepath.Join(dir, "keys"), ""), link))
	r.invalid(h, "resource changed")
	shop.WantCalls(0)
}

func TestOtherPathInvalidates(t *testing.T) {
	r := start(t, "")
	surface, target, repeated, paced := r.ask(refund, `{"order":1}`), r.ask(refund, `{"order":2}`), r.ask(refund, `{"order":3}`), r.ask(refund, `{"order":4}`)
	r.enrolled("me").approve(surface, target, repeated, paced)
	r.agent.Call("postern_resume", `{"command":"`+surface.command+`"}`).WantCode("approval_invalidated")
	r.invalid(surface, "path changed")

	r.change("  shop:\n", "  shop:\n    timeout: 2m\n")
	r.runs(paced)

	elsewhere := newShop(t)
	r.change(r.shop.HTTP(), elsewhere.HTTP())
	kit.Eventually(t, "the new target is reached", func() bool { return r.agent.Invoke("shop/get@1", `{}`).Status == http.StatusOK })
	r.invalid(target, "path changed")
	if r.ask(refund, `{"order":3}`) == repeated {
		t.Fatal("a repeated call joined an approval that no longer holds")
	}
	r.invalid(repeated, "path changed")
	r.shop.WantCalls(1)
	elsewhere.WantCalls(1)
}

func TestOtherCredentialForTheServiceInvalidates(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	r := serve(t, shop, strings.Replace(base, "TARGET", `{url: `+kit.Quote(shop.URL())+`, headers: {Authorization: "${SHOP}"}}`, 1), "SHOP=for-the-test-shop")
	h := r.ask(refund, ten)
	r.enrolled("me").approve(h)
	r.keepSecret("SHOP", "for-the-live-shop")
	kit.Eventually(t, "the service is back", func() bool { return r.agent.Invoke("shop/get@1", `{}`).Status == http.StatusOK })
	r.invalid(h, "path changed")
	shop.WantCalls(1)
}

func TestPolicyIsDecidedAgain(t *testing.T) {
	r := start(t, require("{confirm: true}"))
	me, denied, stricter, relaxed := r.enrolled("me"), r.ask(pay, `{"order":1}`), r.ask(pay, `{"order":2}`), r.ask(pay, `{"order":3}`)
	me.approve(denied, stricter)

	r.change("require: {confirm: true}", "deny: Closed today.")
	kit.Contains(t, r.resume(denied).Want(http.StatusForbidden, "denied").Body, "Closed today.")
	r.change("deny: Closed today.", `require: {confirm: true, approval: {by: ["group:finance"]}}`)
	r.invalid(stricter, "policy asks more")
	r.change(`{confirm: true, approval: {by: ["group:finance"]}}`, "{confirm: true}")
	r.invalid(denied, "call refused")
	r.invalid(stricter, "policy asks more")
	r.shop.WantCalls(0)

	r.change(require("{confirm: true}"), "")
	r.runs(relaxed)
	me.inboxHolds(0)
	r.shop.WantCalls(1)
}

func TestDeniedRepeatEndsTheApproval(t *testing.T) {
	const asks, denies = "require: {confirm: true}", `require: {confirm: true}}, {checkpoints: [shop/pay], when: 'via == "VIA"', deny: Closed.`
	r := start(t, require("{confirm: true}"))
	h, other := r.ask(pay, ten), r.ask(pay, `{"order":8}`)
	r.enrolled("me").approve(h, other)

	r.change(asks, strings.Replace(denies, "VIA", "mcp", 1))
	r.agent.Call("shop_pay", `{"order":8}`).WantCode("denied") // on another path, so it is not the approved call
	r.change(`"mcp"'`, `"http"'`)
	r.agent.Invoke(pay, ten).Want(http.StatusForbidden, "denied")
	r.change(strings.Replace(denies, "VIA", "http", 1), asks)
	r.invalid(h, "call refused")
	r.shop.WantCalls(0)
	r.runs(other)
}

func TestDeadlinesEndAnApproval(t *testing.T) {
	r := start(t, `layers:
  - name: desk
    rules:
      - {id: wait, checkpoints: [shop/refund], require: {confirm: true, wait: 50ms}}
      - {id: lifetime, checkpoints: [shop/pay], resources: [orders/1], require: {confirm: true, mode: time-bound, lifetime: 50ms}}
      - {id: fresh, checkpoints: [shop/pay], resources: [orders/2], require: {approval: {by: ["group:finance"]}, approver: {max_age: 50ms}}}
`)
	me, unanswered, brief, stale := r.enrolled("me"), r.ask(refund, ten), r.ask(pay, `{"order":1}`), r.ask(pay, `{"order":2}`)
	me.approve(brief)
	r.enrolled("lead").approve(stale)
	time.Sleep(50 * time.Millisecond)
	me.inboxHolds(0)
	me.cannot(unanswered, "already expired")
	r.resume(unanswered).Want(http.StatusForbidden, "expired")
	r.resume(stale).Want(http.StatusForbidden, "expired")
	if r.ask(pay, `{"order":1}`) == brief {
		t.Fatal("a repeated call joined an approval that has expired")
	}
	r.resume(brief).Want(http.StatusForbidden, "expired")
	r.shop.WantCalls(0)
}

func TestApprovalWaitsFourHoursUnlessSetOtherwise(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	page := me.review(r.ask(refund, ten))
	equal(t, page.Expires.Sub(page.Created), 4*time.Hour)
	equal(t, me.sessions()[0].Expires.Sub(me.sessions()[0].Started), 12*time.Hour)
	r.change("services:", "limits: {approval_wait: 2h}\nservices:")
	page = me.review(r.ask(refund, `{"order":8}`))
	equal(t, page.Expires.Sub(page.Created), 2*time.Hour)
}

func TestEndedSessionOrDelegationInvalidates(t *testing.T) {
	r := start(t, "")
	me, peer, h := r.enrolled("me"), r.Peer().With(r.agent.Token), r.ask(refund, ten)
	peer.Invoke("shop/get@1", `{}`).Want(http.StatusOK, "")
	check(t, me.give(consent(&evidence.Standing{Checkpoints: []string{refund}, Subtree: "orders", Session: true}, h)))
	first := me.sessions()[0].ID
	refused(t, r.enrolled("lead").endSession(first), "not yours")
	check(t, me.endSession(first))
	equal(t, len(me.grants()), 0)
	next := heldBy(peer.Invoke(refund, `{"order":8}`).Want(http.StatusAccepted, "approval_required"))
	r.invalid(h, "session ended")
	if me.review(next).Session == first {
		t.Fatal("a node went on with an ended session")
	}

	me.approve(next)
	resume(r.Agent("me", "coder"), next, "").Want(http.StatusForbidden, "approval_invalidated")
	r.ask(refund, `{"order":9}`)
	me.inboxHolds(1)
	r.Must("revoke", "--agent", "coder")
	me.inboxHolds(0)
	equal(t, len(me.sessions()), 0)
	r.shop.WantCalls(1)
}

func TestSessionEndsWhenIdleUnlessAnApprovalWaits(t *testing.T) {
	r := start(t, "limits: {session_idle: 50ms}\n")
	me := r.enrolled("me")
	session := func() string {
		r.agent.Invoke("shop/get@1", `{}`).Want(http.StatusOK, "")
		return me.sessions()[0].ID
	}
	h := r.ask(refund, ten)
	first := session()
	time.Sleep(60 * time.Millisecond)
	equal(t, session(), first)
	check(t, me.give(consent(&evidence.Standing{Checkpoints: []string{refund}, Subtree: "orders", Session: true}, h)))
	time.Sleep(60 * time.Millisecond)
	r.runs(h)
	time.Sleep(60 * time.Millisecond)
	r.ask(refund, `{"order":8}`) // the grant ended with the session
	equal(t, r.records("session.end")[0]["reason"], "session_idle")
	equal(t, r.records("session.end")[0]["session"], any(first))
}

func TestCallsThatNeedNobodyLeaveTheSessionAlone(t *testing.T) {
	r := start(t, "limits: {session_idle: 300h}\n")
	for range 20 {
		r.agent.Invoke("shop/get@1", `{}`).Want(http.StatusOK, "")
	}
	session := r.enrolled("me").sessions()[0]
	equal(t, session.Seen, session.Started)
	for _, record := range r.records("invoke") {
		equal(t, record["session"], any(session.ID))
	}
}

func TestSessionDeadlineHoldsEvenWhileAnApprovalWaits(t *testing.T) {
	r := start(t, "limits: {session_lifetime: 50ms}\n")
	h := r.ask(refund, ten)
	time.Sleep(50 * time.Millisecond)
	r.resume(h).Want(http.StatusForbidden, "expired")
	equal(t, r.records("session.end")[0]["reason"], "session_deadline")
	r.shop.WantCalls(0)
}

func TestRestoreBringsBackNoAuthority(t *testing.T) {
	r := start(t, "")
	me, h := r.enrolled("me"), r.ask(refund, ten)
	check(t, me.give(consent(&evidence.Standing{Checkpoints: []string{refund}, Subtree: "orders"}, h)))
	code, backup := r.Must("account", "enrol", "lead"), filepath.Join(r.Dir, "backup")
	r.Must("backup", backup)
	r.Stop()
	r.Store, r.desk = filepath.Join(r.Dir, "restored.db"), nil
	r.Must("restore", backup)
	r.Must("resume")
	r.Restart()

	equal(t, me.signedIn(), false)
	refused(t, r.stranger().enrol(code), "code")
	check(t, me.signIn(me.signInAnswer()))
	equal(t, len(me.grants())+len(me.sessions()), 0)
	r.agent = r.Agent("me", "coder")
	r.resume(h).Want(http.StatusGatewayTimeout, "indeterminate") // it may have run after the backup
	r.ask(refund, `{"order":8}`)
	r.shop.WantCalls(0)
}
