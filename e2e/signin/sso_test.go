package signin

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

const clerk = "clerk@example.test"

func (r *rig) signIn(p *provider, subject, email string, groups ...string) *visitor.Person {
	r.t.Helper()
	p.seat(subject, email, groups...)
	person := visitor.New(r.t, r.Gateway)
	want(r.t, person.Act("/console/sso", nil), 200, "Inbox")
	return person
}

func signedOut(t *testing.T, person *visitor.Person) {
	t.Helper()
	want(t, person.Open("/console/agents"), 200, "/console/sign-in?next=")
}

// enrolFirst enrols a passkey on the strength of a second factor at the provider.
func enrolFirst(t *testing.T, p *provider, person *visitor.Person) {
	t.Helper()
	p.do(func() { p.forge = claims{"amr": []string{"pwd", "mfa"}} })
	page := want(t, person.Act("/console/sso/enrol", nil), 200)
	p.do(func() { p.forge = nil })
	want(t, person.Act("/console/enrol", url.Values{"code": regexp.MustCompile(`name="code" value="(.*?)"`).FindStringSubmatch(page.Body)[1:]}), 200)
}

func TestAccountsAreKeyedBySubject(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("claims: {roles: realm.roles, attributes: {tenant: org}}")+
		`layers: [{name: tenants, rules: [{id: own, checkpoints: [shop/get], when: 'account.tenant != "7"', deny: Another tenant.}]}]`)
	p.forge = claims{"realm": claims{"roles": []string{"auditor"}}, "org": 7}
	person := r.signIn(p, "1", clerk, "support")
	want(t, person.Open("/console/audit"), 200, "Audit")
	r.get(person.Register("editor").Connect()).WantCode("")
	r.recorded("action", "invoke", "account", clerk)

	p.do(func() { p.forge = nil })
	want(t, r.signIn(p, "1", "renamed@example.test").Open("/console/audit"), 403, clerk)
	r.signIn(p, "2", clerk)
	r.signIn(p, "3", "me")
	accounts := r.Must("account", "list")
	kit.Contains(t, accounts, "~"+clerk, "~me")
	kit.Lacks(t, accounts, "renamed")

	r.Write(strings.Replace(r.base, "me: {}", "me: {}, "+clerk+": {}", 1))
	r.Run("apply", "--yes").Fails("comes from single sign-on")
}

func TestAnErasedAccountDoesNotComeBackByItself(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config(""))
	person := r.signIn(p, "subject-one", clerk, "support")
	tokens := person.Register("editor").Connect()
	r.device(clerk, "their-laptop")
	r.Must("audit", "erase", "--account", clerk, "--yes")
	backup := filepath.Join(r.Dir, "backup")
	r.Must("backup", backup)
	kit.Lacks(t, kit.ReadFile(t, backup)+r.Must("account", "list"), clerk, "subject-one", "their-laptop")
	r.get(tokens).Want(401, refused)
	signedOut(t, person)
	want(t, person.Act("/console/sso", nil), 400, "disabled")

	r.signIn(p, "2", clerk)
	kit.Contains(t, r.Must("account", "list"), "~"+clerk)
	r.Must("account", "enable", clerk)
	r.signIn(p, "subject-one", clerk)
	r.shop.WantCalls(0)
}

func TestProvidersAnswerIsChecked(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config(""))
	p.seat("1", clerk, "support")
	person := visitor.New(t, r.Gateway)
	for _, forged := range []claims{
		{"iss": p.URL + "/other"}, {"aud": "other"}, {"nonce": "other"}, {"exp": time.Now().Add(-time.Hour).Unix()}, {"email_verified": false},
		{"email": "*"}, {"email": "../" + clerk}, {"groups": []any{claims{"id": 1}}}, {"groups": nil, "_claim_names": claims{"groups": "elsewhere"}},
	} {
		p.do(func() { p.forge = forged })
		want(t, person.Act("/console/sso", nil), 400)
	}
	p.do(func() { p.forge, p.issuer = nil, "/other" })
	want(t, person.Act("/console/sso", nil), 400, "another issuer")
	p.do(func() { p.issuer = "" })
	want(t, visitor.New(t, r.Gateway).Open(person.Post("/console/sso", nil).Get("next")), 400, "not started in this browser")
	signedOut(t, person)
	kit.Lacks(t, r.Must("account", "list"), clerk)
	kit.Lacks(t, r.Log(), clientSecret)
}

func TestRevalidation(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("revalidate: 1s"))
	peer := r.Peer()
	person := r.signIn(p, "1", clerk, "support")
	static, tokens := peer.With(r.Token(clerk, "script")), person.Register("editor").Connect()
	static.Invoke("shop/get@1", `{}`).Want(200, "")

	p.seat("1", clerk, "sales")
	kit.Eventually(t, "the group is lost", func() bool { return static.Invoke("shop/get@1", `{}`).Status == 404 })
	p.seat("1", clerk, "support")
	kit.Eventually(t, "the group is back", func() bool { return static.Invoke("shop/get@1", `{}`).Status == 200 })

	p.do(func() { delete(p.people, "1") })
	kit.Eventually(t, "the person has left", func() bool { return static.Invoke("shop/get@1", `{}`).Status == 401 })
	calls := len(r.shop.Calls())
	kit.Contains(t, r.Must("account", "list"), "left")
	r.signIn(p, "1", clerk, "support") // coming back revives nothing
	static.Invoke("shop/get@1", `{}`).Want(401, "unauthenticated")
	r.get(tokens).Want(401, refused)
	signedOut(t, person)
	r.shop.WantCalls(calls)
	p.do(func() {
		if p.reuses > 0 || p.refreshes < 2 {
			t.Errorf("of %d refresh tokens, %d were sent twice", p.refreshes, p.reuses)
		}
	})
}

func TestStaleClaimsFailClosed(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("revalidate: 1s"))
	r.signIn(p, "1", clerk, "support")
	agent := r.Agent(clerk, "script")
	p.do(func() { p.down = true })
	r.Update(r.base + p.config("revalidate: 1s, max_age: 3s"))
	kit.Eventually(t, "the claims are stale", func() bool { return agent.Invoke("shop/get@1", `{}`).Status == 401 })
	kit.Contains(t, r.Must("account", "list"), "stale")
	p.do(func() { p.down = false })
	kit.Eventually(t, "an outage has ended nothing", func() bool { return agent.Invoke("shop/get@1", `{}`).Status == 200 })
	r.Update(r.base)
	agent.Invoke("shop/get@1", `{}`).Want(401, "unauthenticated")
}

// held makes a call that waits for people, and returns the approval's id and a way to resume it.
func held(agent *kit.Agent, input, code string) (string, func() kit.Reply) {
	reply := agent.Invoke("shop/put@1", input).Want(202, code)
	_, id, _ := strings.Cut(reply.Get("url"), "/approvals/")
	return id, func() kit.Reply { return agent.Do("POST", "/v1/commands/"+reply.Command()+"/resume", "") }
}

func putNeeds(require string) string {
	return "layers: [{name: desk, rules: [{id: put, checkpoints: [shop/put], require: " + require + "}]}]\n"
}

func TestDisabling(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("")+putNeeds(`{approval: {by: ["group:finance"]}}`))
	person, lead := r.signIn(p, "1", clerk, "support"), visitor.Enrolled(t, r.Gateway, "lead")
	mine, theirs := r.Agent("me", "script"), r.Peer().With(r.Token(clerk, "script"))
	myID, resumeMine := held(mine, `{"id":1}`, "approval_required")
	theirID, resumeTheirs := held(theirs, `{"id":2}`, "approval_required")
	want(t, lead.Act("/console/approve", url.Values{"id": {myID, theirID}}), 200)

	code := r.Must("account", "enrol", clerk)
	r.Run("account", "disable", "nobody").Fails("no account")
	r.Must("account", "disable", clerk)
	r.Must("account", "disable", "lead")
	want(t, person.Act("/console/sso", nil), 400, "disabled")
	want(t, lead.Act("/console/sign-in", nil), 400, "disabled")
	r.Run("token", "create", "--account", clerk, "--agent", "script").Fails("no account")
	resumeTheirs().Want(401, "unauthenticated")

	r.Must("account", "enable", clerk)
	r.Must("account", "enable", "lead")
	resumeTheirs().Want(401, "unauthenticated")
	resumeMine().Want(403, "approval_invalidated")
	signedOut(t, person)
	signedOut(t, lead)
	want(t, visitor.New(t, r.Gateway).Act("/console/enrol", url.Values{"code": {code}}), 400, "ask for a new one")
	r.shop.WantCalls(0)
	want(t, person.Act("/console/sso", nil), 200, "Inbox")
}

func TestRequesterStepsUp(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("")+putNeeds(`{requester: {strength: mfa, max_age: 10m, acr: [gold]}}`))
	person := r.signIn(p, "1", clerk, "support")
	agent := r.Agent(clerk, "script")
	id, resume := held(agent, `{"id":1}`, "authentication_required")
	want(t, person.Open("/console/approvals/"+id), 200, "step-up")
	mfa := []string{"mfa"}
	for _, weak := range []claims{
		{"acr": "gold"}, {"amr": mfa, "acr": "silver"}, {"amr": mfa, "acr": "gold", "auth_time": time.Now().Add(-5 * time.Minute).Unix()},
		{"amr": mfa, "acr": "gold", "auth_time": nil}, {"amr": mfa, "acr": "gold", "sub": "2"},
	} {
		p.do(func() { p.forge = weak })
		want(t, person.Act("/console/approvals/"+id+"/step-up", nil), 400)
		resume().Want(202, "authentication_required")
	}
	r.shop.WantCalls(0)
	p.do(func() { p.forge = claims{"amr": mfa, "acr": "gold"} })
	want(t, person.Act("/console/approvals/"+id+"/step-up", nil), 200)
	p.do(func() { kit.Contains(t, p.asked.Encode(), "acr_values=gold", "max_age=0") })
	resume().Want(200, "")
	agent.Invoke("shop/put@1", `{"id":2}`).Want(200, "")
}

func TestApproverStepsUpAndStillNeedsAPasskey(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("")+putNeeds(`{approval: {by: ["group:finance"]}, approver: {max_age: 10m, acr: [gold]}}`))
	approver := r.signIn(p, "1", clerk, "finance")
	want(t, approver.Act("/console/sso/enrol", nil), 400, "second factor")
	enrolFirst(t, p, approver)
	p.do(func() { p.forge = claims{"amr": []string{"mfa"}} })
	want(t, approver.Act("/console/sso/enrol", nil), 400, "Only a first passkey")

	id, resume := held(r.Agent("me", "script"), `{"id":1}`, "approval_required")
	approve := url.Values{"id": {id}}
	want(t, approver.Act("/console/approve", approve), 400, "stronger proof")
	p.do(func() { p.forge = claims{"acr": "gold", "auth_time": time.Now().Add(-time.Hour).Unix()} })
	want(t, approver.Act("/console/sso", nil), 200)
	want(t, approver.Act("/console/approve", approve), 400, "stronger proof")
	p.do(func() { p.forge = claims{"acr": "gold", "amr": []string{"mfa"}} })
	want(t, approver.Act("/console/approvals/"+id+"/step-up", nil), 200)
	resume().Want(202, "approval_required")
	r.shop.WantCalls(0)
	want(t, approver.Act("/console/approve", approve), 200)
	resume().Want(200, "")
}

func TestWorkload(t *testing.T) {
	p, stranger := newProvider(t), newProvider(t)
	trust := "workloads: {ci: {issuer: " + p.URL + `, subject: "repo:shop/*", claims: {ref: main}, account: me}}`
	r := start(t, trust)
	good := claims{"sub": "repo:shop/web", "ref": "main", "aud": visitor.Origin(r.Gateway)}
	trade := func(jwt string) visitor.Page {
		return visitor.New(t, r.Gateway).Post(tokenPath, url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {jwt}})
	}
	hour := int64(time.Hour.Seconds())
	for _, jwt := range []string{
		p.sign(good, claims{"aud": "other"}), p.sign(good, claims{"sub": "repo:other/web"}), p.sign(good, claims{"ref": nil}), p.sign(good, claims{"exp": nil}),
		p.sign(good, claims{"exp": time.Now().Unix() - hour}), p.sign(good, claims{"nbf": time.Now().Unix() + hour}),
		stranger.sign(good), stranger.sign(good, claims{"iss": p.URL}), "a.b.c",
	} {
		want(t, trade(jwt), 400, "invalid_grant")
	}
	first, second := want(t, trade(p.sign(good)), 200), want(t, trade(p.sign(good)), 200)
	r.get(first).WantCode("")
	r.With(second.Get("access_token")).Invoke("shop/get@1", `{}`).Want(200, "")
	r.recorded("action", "invoke", "account", "me", "agent", "ci")
	if list := r.Must("token", "list"); strings.Count(list, "dlg_") != 1 {
		t.Errorf("a workload's tokens do not share a delegation:\n%s", list)
	}
	r.Must("narrow", "--agent", "ci", "--resources", "nothing")
	elsewhere := want(t, visitor.New(t, r.Gateway).Post(tokenPath, url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {p.sign(good)}, "resource": {visitor.Origin(r.Gateway) + "/mcp"},
	}), 200)
	if list := r.Must("token", "list"); strings.Count(list, "nothing") != 2 || r.get(elsewhere).Code() == "" {
		t.Errorf("another audience undid a narrowing:\n%s", list)
	}
	r.Update(r.base + strings.Replace(trust, "main", "release", 1))
	r.get(first).Want(401, refused)
	r.shop.WantCalls(2)
}
