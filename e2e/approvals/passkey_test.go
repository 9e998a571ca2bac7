package approvals

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
)

func TestOnlyAVerifiedAnswerForThisScopeApproves(t *testing.T) {
	r := start(t, "")
	me, h, other := r.enrolled("me"), r.ask(refund, ten), r.ask(refund, `{"order":7,"amount":11}`)
	c := consent(nil, h)
	answer := func(p *person, h held) string {
		answer, err := p.answer(consent(nil, h))
		check(t, err)
		return answer
	}

	refused(t, me.finish(c, answer(me, other)), "something else")
	refused(t, me.finish(c, me.signInAnswer()), "something else")
	refused(t, me.finish(consent(&evidence.Standing{Checkpoints: []string{refund}, Subtree: "orders"}, h), answer(me, h)), "something else")
	refused(t, me.finish(c, "null"), "not accepted")

	me.key.Unverified = true
	me.cannot(h, "not accepted")
	me.key.Unverified, me.key.Origin = false, "http://localhost:1"
	me.cannot(h, "not accepted")
	me.key.Origin = origin(r.Gateway)

	thief := &person{r, r.Gateway, r.stranger().key, me.cookie}
	thief.cannot(h, "not enrolled")
	thief.key = r.enrolled("lead").key
	thief.cannot(h, "another account")

	good := answer(me, h)
	refused(t, me.finish(c, good, "Origin", "https://elsewhere.example", "Sec-Fetch-Site", "cross-site"), "403")
	refused(t, me.finish(c, good, "Origin", "http://localhost:1", "Sec-Fetch-Site", "same-site"), "403")
	refused(t, me.finish(c, good, "Cookie", "", "Authorization", "Bearer "+r.agent.Token), "401")

	r.waits(h)
	r.waits(other)
	r.shop.WantCalls(0)
	equal(t, len(r.records("approval.approve")), 8) // each refusal that reached a sign-in
	check(t, me.finish(c, good))
	refused(t, me.finish(c, good), "already approved")
}

// The approval is open for the same act twice, so only the challenge's own record can stop the replay.
func TestAnswerIsUsedOnce(t *testing.T) {
	r := start(t, require(`{requester: {max_age: 1ms}}`))
	me, h := r.enrolled("me"), heldBy(r.agent.Invoke(pay, ten))
	answer, err := me.answer(consent(nil, h))
	check(t, err)
	check(t, me.finish(consent(nil, h), answer))
	r.Restart()
	equal(t, r.resume(h).Code(), "authentication_required")
	refused(t, me.finish(consent(nil, h), answer), "already used")

	answer = me.signInAnswer()
	check(t, me.signIn(answer))
	refused(t, r.stranger().signIn(answer), "already used")

	me.key.Counter = 5
	check(t, me.signIn(me.signInAnswer()))
	me.key.Counter = 2
	refused(t, me.signIn(me.signInAnswer()), "copied")
	r.shop.WantCalls(0)
}

func TestEnrolmentRules(t *testing.T) {
	r := start(t, "")
	r.Run("account", "enrol", "nobody").Fails("no account")
	replaced := r.Must("account", "enrol", "me")
	printed := r.Run("account", "enrol", "me").OK("/console/enrol", "ssh -L", "security key", "phone")
	code := strings.TrimSpace(printed.Stdout)
	kit.Lacks(t, printed.Stderr+r.Must("audit", "list", "--json"), code)
	me := r.stranger()
	refused(t, me.enrol(replaced), "code")
	me.key.Unverified = true
	refused(t, me.enrol(code), "not accepted")
	me.key.Unverified, me.key.Synced = false, true
	check(t, me.enrol(" "+strings.ToLower(strings.ReplaceAll(code, "-", " "))))
	refused(t, r.stranger().enrol(code), "code")
	r.Run("account", "enrol", "me").Fails("account recover me")

	_, err := r.enrolled("lead").changeKeys(passkey.Change{Account: "me"})
	refused(t, err, "not yours")
	firstKey := kit.Get(strings.Split(r.Must("account", "list", "--json"), "\n")[6], "passkeys", "0", "id")
	_, err = me.changeKeys(passkey.Change{Account: "me", Remove: firstKey})
	refused(t, err, "only passkey")

	var added *person
	for _, voucher := range []*person{me, r.enrolled("admin")} {
		code, err := voucher.changeKeys(passkey.Change{Account: "me"})
		check(t, err)
		added = r.stranger()
		check(t, added.enrol(code))
		equal(t, added.who().ID, "me")
	}

	// All that a removed passkey did falls with it.
	h := r.ask(refund, ten)
	me.approve(h)
	code, err = me.changeKeys(passkey.Change{Account: "me"})
	check(t, err)
	_, err = added.changeKeys(passkey.Change{Account: "me", Remove: firstKey})
	check(t, err)
	equal(t, me.signedIn(), false)
	refused(t, me.signIn(me.signInAnswer()), "removed")
	refused(t, r.stranger().enrol(code), "code")
	r.invalid(h, "passkey removed")
	r.shop.WantCalls(0)
	equal(t, len(r.records("passkey.add")), 5)
}

func TestUnattendedInitPointsToEnrolmentAndPrintsNoCode(t *testing.T) {
	t.Parallel()
	g := kit.New(t, "")
	servers := kit.WriteFile(t, filepath.Join(g.Dir, "client.json"), `{"mcpServers":{"shop":{"url":`+kit.Quote(newShop(t).URL())+`}}}`)
	g.Run("init", "--yes", "--from", servers).OK("postern account enrol me")
	equal(t, len(g.Audit("--action", "account.enrol")), 0)
	g.Must("account", "enrol", "me")
	equal(t, len(g.Audit("--action", "account.enrol")), 1)
}

func TestRecoveryIsLoudAndEndsEverything(t *testing.T) {
	r := start(t, "")
	me, h := r.enrolled("me"), r.ask(refund, ten)
	me.approve(h)
	r.Run("account", "recover", "me").Fails("--yes")
	equal(t, me.signedIn(), true)

	code := r.Must("account", "recover", "me", "--yes")
	equal(t, me.signedIn(), false)
	refused(t, me.signIn(me.signInAnswer()), "removed")
	r.invalid(h, "account recovered")
	r.Run("account", "enrol", "me").Fails("account recover")
	check(t, r.stranger().enrol(code))
	page, err := r.enrolled("guard").send(http.MethodGet, "", nil)
	check(t, err)
	kit.Contains(t, page.Body, "recovered")
	equal(t, len(r.records("account.recover")), 1)
	r.shop.WantCalls(0)
}

func TestNameGivenAgainRevivesNoPasskey(t *testing.T) {
	r := start(t, "")
	guard := r.enrolled("guard")
	r.change("  guard:", "  watch:")
	r.change("  watch:", "  guard:")
	equal(t, guard.signedIn(), false)
	refused(t, guard.signIn(guard.signInAnswer()), "removed")
}

func TestSignOutAndNoSignInWithoutAPasskey(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	check(t, me.post("sign-out", nil))
	equal(t, me.signedIn(), false)
	refused(t, me.post("sign-in", url.Values{"account": {"me"}}), "takes a passkey")
	r.Run("serve", "--no-passkey").Fails("unknown flag")
}
