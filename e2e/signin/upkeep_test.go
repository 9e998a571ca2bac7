package signin

import (
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/testenv"
)

func TestKeyRotationKeepsSignInsAndRestoreDoesNot(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config("revalidate: 1s"))
	refreshes := func() (n int) {
		p.do(func() { n = p.refreshes })
		return n
	}
	person := r.signIn(p, "1", clerk, "support")
	client := person.Register("editor")
	tokens := client.Connect()
	r.Must("key", "rotate")
	r.Stop()
	before := refreshes()
	r.Restart()
	kit.Eventually(t, "the provider is asked again", func() bool { return refreshes() > before })
	tokens = want(t, person.Post(tokenPath, client.Refreshing(tokens)), 200)
	r.get(tokens).WantCode("")

	code, file := client.Code(client.Ask()), filepath.Join(t.TempDir(), "backup.db")
	r.Must("backup", file)
	before = refreshes()
	kit.Eventually(t, "the backup's refresh token is spent", func() bool { return refreshes() > before+1 })
	r.Stop()
	r.Store = testenv.Store(t)
	r.Must("restore", file)
	r.Must("resume")
	r.Restart()
	kit.Contains(t, r.Must("account", "list"), "stale")
	r.Run("token", "create", "--account", clerk, "--agent", "script").Fails("no account")
	r.get(tokens).Want(401, refused)
	want(t, person.Post(tokenPath, client.Refreshing(tokens)), 400, "invalid_grant")
	want(t, person.Post(tokenPath, client.Redeeming(code)), 400, "invalid_grant")
	signedOut(t, person)
	r.shop.WantCalls(1)

	want(t, person.Act("/console/sso", nil), 200, "Inbox")
	r.get(client.Connect()).WantCode("")
	p.do(func() {
		if p.reuses > 0 {
			t.Error("a spent refresh token was sent to the provider")
		}
	})
}

func TestUnclearGroupsLeaveNoRights(t *testing.T) {
	for name, terse := range map[string]bool{"no ID token": true, "too many": false} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t)
			p.terse = terse
			r := start(t, p.config("revalidate: 1s"))
			r.signIn(p, "1", clerk, "guests")
			p.do(func() { p.forge = claims{"groups": nil, "_claim_names": claims{"groups": "elsewhere"}} })
			kit.Eventually(t, "the account is stale", func() bool { return strings.Contains(r.Must("account", "list"), "stale") })
			kit.Contains(t, r.Must("account", "list"), "guests")
			r.recorded("action", "account.stale", "account", clerk)
		})
	}
}

func TestRemovedAccountLeavesNoDevice(t *testing.T) {
	r := start(t, "")
	r.device("lead", "office")
	r.device("me", "laptop")
	r.Update(strings.Replace(r.base, ", lead: {groups: [finance]}", "", 1))
	r.Update(r.base)
	r.Run("token", "create", "--account", "lead", "--agent", "coder", "--device", "office").Fails("no device")
	r.Token("me", "coder", "--device", "laptop")
}

func TestTripTooLargeForItsCookie(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config(""))
	want(t, visitor.New(t, r.Gateway).Act("/console/sso", url.Values{"next": {"/console/consent?request=" + strings.Repeat("a", 3000)}}), 400, "too much")
}

func TestTokensAreGivenAtAPace(t *testing.T) {
	p := newProvider(t)
	r := start(t, "workloads: {ci: {issuer: "+p.URL+", subject: ci, account: me}, other: {issuer: "+p.URL+", subject: other, account: me}}")
	stranger := visitor.New(t, r.Gateway)
	form := func(subject string) url.Values {
		jwt := p.sign(claims{"sub": subject, "aud": visitor.Origin(r.Gateway)})
		return url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {jwt}}
	}
	var (
		jobs   sync.WaitGroup
		slowed atomic.Bool
		greedy = form("ci")
	)
	for range 100 {
		jobs.Go(func() {
			for i := 0; i < 20 && !slowed.Load(); i++ {
				slowed.CompareAndSwap(false, stranger.Post(tokenPath, greedy).Status == 429)
			}
		})
	}
	if jobs.Wait(); !slowed.Load() {
		t.Error("2,000 tokens were given at once")
	}
	want(t, stranger.Post(tokenPath, form("other")), 200)
}

func TestPinAndApplyTellWhatPeopleFromTheProviderGain(t *testing.T) {
	r := start(t, "")
	sso := newProvider(t).config("")
	r.Write(r.base + sso)
	kit.Contains(t, r.Apply(), "Becomes reachable by group:support from single sign-on (via http, mcp):\n    depot/get@1")
	r.Write(strings.Replace(r.base, `"account:me", `, "", 1) + sso)
	kit.Lacks(t, r.Apply(), "single sign-on")
	kit.Contains(t, kit.New(t, kit.ReadFile(t, r.Config)).Pin(), "by group:support from single sign-on")
}
