package signin

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

func TestDiscovery(t *testing.T) {
	r := start(t, "")
	stranger := r.With("")
	for _, path := range []string{"/mcp", "/mcp/triage"} {
		metadata := stranger.Do("GET", "/.well-known/oauth-protected-resource"+path, "").Want(200, "")
		kit.Contains(t, metadata.Body, `"resource":"`+r.URL+path+`"`, `"authorization_servers":["`+visitor.Origin(r.Gateway)+`"]`)
	}
	kit.Contains(t, r.With("pst_none").Call("shop_get", `{}`).Want(401, refused).Header.Get("WWW-Authenticate"),
		`resource_metadata="`+r.URL+`/.well-known/oauth-protected-resource/mcp"`, "invalid_token")
	kit.Contains(t, stranger.Do("GET", "/.well-known/oauth-authorization-server", "").Body, `"code_challenge_methods_supported":["S256"]`)
	kit.Lacks(t, r.Log(), "registered route")
}

func TestConsentOnlyNarrows(t *testing.T) {
	r := start(t, "")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("<b>Editor</b>")
	asked := want(t, client.Ask(), 200, "&lt;b&gt;Editor&lt;/b&gt;", "unverified", `value="shop"`, `value="depot"`)
	kit.Lacks(t, asked.Body, "vault")
	for _, change := range [][]string{{"service", "vault"}, {"service", "*"}, {"service", ""}, {"lifetime", "31d"}, {"agent", "a:b"}, {"device", "none"}} {
		want(t, me.Act("/console/consent", visitor.Allowing(asked, change...)), 400)
	}
	want(t, me.Act("/console/consent/decline", visitor.Allowing(asked)), 303, "error=access_denied", "state=s 1", "iss="+visitor.Origin(r.Gateway))

	// The cookie alone allows nothing, and a passkey's answer only what it was asked.
	want(t, me.Post("/console/consent", visitor.Allowing(asked, "answer", "null")), 400)
	options := kit.Raw(me.Post("/console/consent", visitor.Allowing(asked, "access", "read")).Body, "options")
	want(t, me.Post("/console/consent", visitor.Allowing(asked, "answer", string(me.Key.Get([]byte(options))))), 400, "something else")
	kit.Lacks(t, r.Must("token", "list"), "dlg_")

	askedToRead := want(t, me.Post(tokenPath, client.Redeeming(client.Code(client.Ask("scope", "read")))), 200, `"scope":"read"`)
	for _, tokens := range []visitor.Page{client.Connect("access", "read"), askedToRead} {
		agent := r.With(tokens.Get("access_token"))
		kit.Lacks(t, strings.Join(agent.Tools(), " "), "shop_put", "depot", "vault")
		agent.Call("shop_put", `{}`).WantCode("-32602")
		agent.Call("shop_get", `{}`).WantCode("")
	}
	r.shop.WantCalls(2)
}

func TestClientCannotPoseAsAnotherAgent(t *testing.T) {
	r := start(t, `layers:
  - {name: by-name, for: ["agent:coder"], rules: [{id: no-get, checkpoints: [shop/get], deny: Not for coder.}]}
  - {name: by-claim, for: ["declared:coder"], rules: [{id: no-depot, checkpoints: ["depot/*"], deny: Not for these.}]}`)
	command := r.Agent("me", "coder").Invoke("shop/put@1", `{"id":1}`).Want(200, "").Command()
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("coder")
	whole := client.Redeeming(client.Code(client.Ask("resource", r.URL)))
	first := r.With(me.Post(tokenPath, whole).Get("access_token"))
	own := first.Invoke("shop/put@1", `{"id":2}`).Want(200, "").Command()
	first.Call("shop_get", `{}`).WantCode("")
	first.Call("postern_status", `{"command":"`+own+`"}`).WantCode("")
	first.Call("postern_status", `{"command":"`+command+`"}`).WantCode("unknown_command")

	second := r.With(client.Connect("service", "depot").Get("access_token"))
	second.Call("postern_status", `{"command":"`+own+`"}`).WantCode("unknown_command")
	if second.Call("depot_get", `{}`, "Postern-Client", "other").Code() == "" {
		t.Error("the registered name did not select the stricter layer")
	}
	r.shop.WantCalls(3)
	r.recorded("command", own, "declared", "coder")
}

func TestFaultyAuthorizationRequests(t *testing.T) {
	r := start(t, "")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("editor")
	want(t, client.Ask("redirect_uri", "http://127.0.0.1:4711/callback"), 200, "Connect an agent")
	for _, wrong := range []string{"", "http://localhost/callback", visitor.Callback + "/", visitor.Callback + "?a", visitor.Callback + "#a",
		"http://me@127.0.0.1/callback", "https://127.0.0.1/callback"} {
		want(t, client.Ask("redirect_uri", wrong), 400, "/oauth/authorize", "redirect_uri")
	}
	want(t, client.Ask("client_id", client.ID[1:]), 400, "invalid_client")
	for _, c := range [][]string{
		{"code_challenge", "", "invalid_request"}, {"code_challenge_method", "plain", "invalid_request"}, {"code_challenge_method", "", "invalid_request"},
		{"resource", "http://localhost:1/mcp", "invalid_target"}, {"resource", r.URL + "/console", "invalid_target"}, {"response_type", "token", ""},
	} {
		want(t, client.Ask(c[0], c[1]), 302, visitor.Callback, "error="+c[2], "iss="+visitor.Origin(r.Gateway))
	}
	for _, redirect := range []string{"javascript:alert(1)", "http://client.invalid/callback", "https://client.invalid/#a", "/callback", strings.Repeat("a:", 3000)} {
		r.With("").Do("POST", "/oauth/register", `{"redirect_uris":[`+kit.Quote(redirect)+`]}`).Want(400, "")
	}
	site := r.With("").Do("POST", "/oauth/register", `{"redirect_uris":["https://client.invalid/callback"]}`).Get("client_id")
	want(t, client.Ask("client_id", site, "redirect_uri", "https://client.invalid/callback", "code_challenge", ""), 400, "PKCE")
}

func TestAudience(t *testing.T) {
	r := start(t, "")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("editor")
	r.With(client.Connect().Get("access_token")).Invoke("shop/get@1", `{}`).Want(401, "unauthenticated")

	task := r.URL + "/mcp/triage"
	code := client.Code(client.Ask("resource", task))
	want(t, me.Post(tokenPath, client.Redeeming(code, "resource", r.URL+"/mcp")), 400, "invalid_target")
	tokens := want(t, me.Post(tokenPath, client.Redeeming(code, "resource", task)), 200)
	want(t, me.Post(tokenPath, client.Refreshing(tokens, "resource", r.URL)), 400, "invalid_target")
	r.get(tokens).Want(401, refused)
	r.With(tokens.Get("refresh_token")).Call("shop_get", `{}`).Want(401, refused)
	r.shop.WantCalls(0)
	r.recorded("reason", "wrong_audience")
}

func TestCodeWorksOnce(t *testing.T) {
	r := start(t, "")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("editor")
	code := client.Code(client.Ask())
	wrongly := func() {
		for _, change := range [][]string{
			{"code_verifier", strings.Repeat("a", 43)}, {"code_verifier", ""}, {"redirect_uri", "http://127.0.0.1:1/callback"}, {"client_id", me.Register("editor").ID},
		} {
			want(t, me.Post(tokenPath, client.Redeeming(code, change...)), 400, "invalid_grant")
		}
	}
	wrongly()
	tokens := want(t, me.Post(tokenPath, client.Redeeming(code)), 200)
	wrongly()
	r.get(tokens).WantCode("")
	want(t, me.Post(tokenPath, client.Redeeming(code)), 400, "invalid_grant", "used before")
	r.get(tokens).Want(401, refused)
	want(t, me.Post(tokenPath, client.Refreshing(tokens)), 400, "invalid_grant")
	r.shop.WantCalls(1)
}

func TestRefreshRotatesAcrossNodes(t *testing.T) {
	r := start(t, "")
	peer := r.Peer()
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("editor")
	first := client.Connect()
	second := want(t, me.Post(peer.URL+tokenPath, client.Refreshing(first)), 200)
	third := want(t, me.Post(tokenPath, client.Refreshing(second)), 200)
	atPeer := peer.With(third.Get("access_token"))
	atPeer.Call("shop_get", `{}`).WantCode("")
	want(t, me.Post(tokenPath, client.Refreshing(first)), 400, "invalid_grant", "used before")
	atPeer.Call("shop_get", `{}`).Want(401, refused)
	want(t, me.Post(tokenPath, client.Refreshing(third)), 400, "invalid_grant")
	r.shop.WantCalls(1)
	r.recorded("action", "token.reuse")
	kit.Lacks(t, r.Must("audit", "list", "--json")+r.Log(), first.Get("refresh_token"), first.Get("access_token"))

	var (
		racers sync.WaitGroup
		won    atomic.Int32
		form   = client.Refreshing(client.Connect())
	)
	for i := range 16 {
		racers.Go(func() {
			if me.Post([]string{r.URL, peer.URL}[i%2]+tokenPath, form).Status == 200 {
				won.Add(1)
			}
		})
	}
	if racers.Wait(); won.Load() != 1 {
		t.Errorf("one refresh token was taken %d times", won.Load())
	}
}

func TestExpiryAndRevocation(t *testing.T) {
	r := start(t, "limits: {access_token: 1s, failed_authentications: 1}")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("editor")
	tokens := client.Connect()
	kit.Eventually(t, "the access token expires", func() bool { return r.get(tokens).Status == 401 })
	r.get(tokens).Want(401, refused) // not rate_limited, after which no client would refresh
	r.get(tokens).Want(401, refused)
	r.Update(r.base)
	calls := len(r.shop.Calls())
	for _, kind := range []string{"access_token", "refresh_token"} {
		tokens = want(t, me.Post(tokenPath, client.Refreshing(tokens)), 200)
		want(t, me.Post("/oauth/revoke", url.Values{"client_id": {me.Register("other").ID}, "token": {tokens.Get(kind)}}), 400)
		r.get(tokens).WantCode("")
		for _, token := range []string{tokens.Get(kind), tokens.Get(kind), "unknown"} {
			want(t, me.Post("/oauth/revoke", url.Values{"client_id": {client.ID}, "token": {token}}), 200)
		}
		r.get(tokens).Want(401, refused)
		want(t, me.Post(tokenPath, client.Refreshing(tokens)), 400, "invalid_grant")
		tokens = client.Connect()
	}
	r.shop.WantCalls(calls + 2)
}

func TestMetadataAtPrivateAddressIsNeverDialled(t *testing.T) {
	r := start(t, "")
	var dialled atomic.Int32
	mock := httptest.NewUnstartedServer(http.NotFoundHandler())
	mock.Config.ConnState = func(net.Conn, http.ConnState) { dialled.Add(1) }
	mock.StartTLS()
	defer mock.Close()
	client := visitor.New(t, r.Gateway).Register("editor")
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		want(t, client.Ask("client_id", strings.Replace(mock.URL, "127.0.0.1", host, 1)+"/client.json"), 400, "invalid_client", "public address")
	}
	if dialled.Load() != 0 {
		t.Error("the private address was dialled")
	}
}
