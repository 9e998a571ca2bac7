package upstream

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/e2e/kit/visitor"
)

const team = `accounts: {me: {}, lead: {}, auditor: {}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:*"], checkpoints: ["*"]}]
`

// unlinked serves a service that cannot be pinned before someone has signed in at it.
func unlinked(t *testing.T) (*provider, *kit.Gateway) {
	p := newProvider(t)
	g := kit.New(t, team+"services: {shop: {mcp: {url: "+p.url+"/mcp}, oauth: authorization_code}}")
	g.Start()
	return p, g
}

func (p *provider) link(person *visitor.Person, user string) visitor.Page {
	p.with(func() { p.user = user })
	return person.Act("/console/connections/shop", nil)
}

func linked(t *testing.T) (*provider, *kit.Gateway, *visitor.Person) {
	p, g := unlinked(t)
	me := visitor.Enrolled(t, g, "me")
	g.Run("pin", "--yes").Fails("--as ACCOUNT")
	g.Run("pin", "--yes", "--as", "me").Fails("has not signed in")
	kit.Contains(t, p.link(me, "first").Body, "Disconnect")
	g.Must("pin", "--yes", "--as", "me")
	g.Apply()
	return p, g, me
}

func TestCredentialsAreNotShared(t *testing.T) {
	t.Parallel()
	p, g, me := linked(t)
	mine, theirs := g.Agent("me", "coder"), g.Agent("lead", "coder")
	kit.Contains(t, theirs.Invoke("shop/put@1", `{}`, "Idempotency-Key", "k").Want(202, "authentication_required").Body, visitor.Origin(g)+"/console/connections")
	p.WantCalls(0)
	p.link(visitor.Enrolled(t, g, "lead"), "second")
	theirs.Invoke("shop/put@1", `{}`, "Idempotency-Key", "k").Want(200, "")
	for range 3 {
		kit.Contains(t, mine.Call("shop_whoami", `{}`).Text(), "first with Bearer [postern-redacted:")
		kit.Contains(t, theirs.Call("shop_whoami", `{}`).Text(), "second with Bearer [postern-redacted:")
	}

	// Signing in as somebody else starts another session, and leaving holds at once on every node.
	peer := g.Peer().With(mine.Token)
	peer.Call("shop_whoami", `{}`).WantCode("")
	p.link(me, "third")
	kit.Contains(t, peer.Call("shop_whoami", `{}`).Text(), "third with")
	kit.Contains(t, me.Act("/console/connections/shop/end", nil).Body, "not connected")
	calls := len(p.Calls())
	peer.Call("shop_whoami", `{}`).WantCode("authentication_required")
	mine.Call("shop_whoami", `{}`).WantCode("authentication_required")
	p.WantCalls(calls)

	seen := g.Log() + g.Must("audit", "list", "--json")
	kit.Contains(t, seen, "link.connect", "link.disconnect")
	files, _ := filepath.Glob(g.Store + "*")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		seen += string(content)
	}
	p.with(func() {
		if kit.Lacks(t, seen, p.issued...); p.refresh[p.issued[len(p.issued)-1]] != "" {
			t.Error("the refresh token was not revoked")
		}
	})

	// A token never follows its service to another address.
	other := newProvider(t)
	g.Write(team + "services: {shop: {mcp: {url: " + other.url + "/mcp}, oauth: authorization_code}}")
	g.Apply()
	theirs.Call("shop_whoami", `{}`).WantCode("authentication_required")
	other.with(func() {
		if len(other.sessions)+len(other.counts) > 0 {
			t.Error("the new address was called")
		}
	})
}

func TestRefreshRaced(t *testing.T) {
	t.Parallel()
	p, g, _ := linked(t)
	agent := g.Agent("me", "coder")
	nodes := []*kit.Agent{agent, g.Peer().With(agent.Token)}
	expire := func() { p.with(func() { clear(p.access) }) }
	for round := range 4 {
		var calls sync.WaitGroup
		for i := range 16 {
			calls.Go(func() {
				if reply := nodes[i%2].Call("shop_whoami", `{}`); !strings.HasPrefix(reply.Text(), "first with") {
					t.Errorf("signed out: %s", reply.Body)
				}
			})
		}
		if calls.Wait(); p.count("refresh_token") != round {
			t.Fatalf("%d refreshes after %d expiries", p.count("refresh_token"), round)
		}
		expire()
	}

	// A write that met a 401 arrived, so it is not sent again. The next one has a new token.
	before, calls := p.count("calls turned away"), len(p.Calls())
	agent.Invoke("shop/put@1", `{"n":1}`).Want(502, "target_unavailable")
	if p.WantCalls(calls); p.count("calls turned away") != before+1 {
		t.Errorf("the write was sent %d times", p.count("calls turned away")-before)
	}
	agent.Invoke("shop/put@1", `{"n":1}`).Want(200, "")

	p.with(func() { clear(p.refresh) })
	expire()
	for _, node := range nodes {
		kit.Contains(t, node.Call("shop_whoami", `{}`).WantCode("authentication_required").Text(), "/console/connections")
	}
}

func TestConnectingIsGuarded(t *testing.T) {
	t.Parallel()
	p, g := unlinked(t)
	me, lead := visitor.Enrolled(t, g, "me"), visitor.Enrolled(t, g, "lead")
	if page := visitor.New(t, g).Post("/console/connections/shop", nil); page.Status != 401 {
		t.Errorf("a stranger got %d", page.Status)
	}
	if page := me.Post("/console/connections/shop", nil); page.Get("next") != "" {
		t.Error("no passkey was asked for")
	}
	options := kit.Raw(me.Post("/console/connections/shop", nil).Body, "options")
	begun := me.Post("/console/connections/shop", map[string][]string{"answer": {string(me.Key.Get([]byte(options)))}}).Get("next")
	kit.Contains(t, lead.Open(begun).Body, "not started in this browser")
	kit.Contains(t, me.Open("/console/connections/shop/return?code=x&state=y").Body, "not started in this browser")
	p.with(func() { p.answersAs = p.url + "/other" })
	kit.Contains(t, p.link(me, "first").Body, "another authorization server")
	p.with(func() { p.claims = p.url + "/elsewhere" })
	kit.Contains(t, p.link(me, "first").Body, "another resource")
	if p.count("authorization_code") > 0 {
		t.Error("a code was redeemed")
	}
}

func TestConnectingInABrowser(t *testing.T) {
	t.Parallel()
	b := browser.Start(t)
	p, g := unlinked(t)
	p.with(func() { p.user = "first" })
	b.Enrol(g, "me")
	b.Open(browser.Origin(g) + "/console/connections")
	b.Click(`[aria-label="Connect shop"]`)
	b.Await("Disconnect")
	b.Accessible()
	b.Click(`[aria-label="Disconnect shop"]`)
	b.Await("not connected")
}

func TestUnattendedGrants(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	service := func(grant string) string {
		return "{mcp: {url: " + p.url + "/mcp}, oauth: {grant: " + grant + ", client_id: postern, client_secret: '${SECRET}', issuer: " + p.url + "/auth}}"
	}
	g := kit.Serve(t, team+"services: {shared: "+service("client_credentials")+"}", "SECRET="+clientSecret)
	keys := keysOf(t, g)
	p.with(func() {
		p.exchange = func(subject string) string {
			var claims jwt.Claims
			parsed, err := jwt.ParseSigned(subject, []jose.SignatureAlgorithm{jose.EdDSA})
			if err != nil || parsed.Claims(keys, &claims) != nil || claims.Validate(jwt.Expected{AnyAudience: jwt.Audience{p.url + "/auth"}}) != nil {
				return ""
			}
			return claims.Subject
		}
	})
	g.Write(team + "services: {shared: " + service("client_credentials") + ", own: " + service("token_exchange") + "}")
	g.Must("pin", "--yes", "--as", "me")
	g.Apply()
	for _, account := range []string{"me", "lead", "me"} {
		agent := g.Agent(account, "coder")
		kit.Contains(t, agent.Call("shared_whoami", `{}`).Text(), "machine with Bearer [postern-redacted:")
		kit.Contains(t, agent.Call("own_whoami", `{}`).Text(), account+" with Bearer [postern-redacted:")
		p.with(func() { clear(p.access) })
	}
}
