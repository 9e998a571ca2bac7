package upstream

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/service"
)

func assertionOf(c *kit.Call) string {
	if c.Header != nil {
		return c.Header.Get(service.AssertionHeader)
	}
	return kit.Get(c.Params, "_meta", service.AssertionMeta)
}

func lastAssertion(target *kit.Target) string {
	calls := target.Calls()
	return assertionOf(calls[len(calls)-1])
}

// altered changes a token's claims and keeps its signature.
func altered(token, from, to string) string {
	parts := strings.Split(token, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	parts[1] = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(claims), from, to, 1)))
	return strings.Join(parts, ".")
}

func keysOf(t *testing.T, g *kit.Gateway) (set jose.JSONWebKeySet) {
	if err := json.Unmarshal([]byte(g.With("").Do("GET", service.KeysPath, "").Body), &set); err != nil {
		t.Fatal(err)
	}
	return set
}

func TestAssertion(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Write("refund", `{"order":{"type":"integer"},"amount":{"type":"number"}}`), kit.Destructive("erase", ""))
	g := kit.Serve(t, strings.Replace(kit.AllowAll, "me: {}", "me: {attributes: {tenant: north}}", 1)+`services:
  shop: {mcp: `+shop.HTTP()+`, assertion: true, checkpoints: {refund: {resource: "orders/{order}"}}}
  child: {mcp: `+shop.Stdio()+`, assertion: true}
  brief: {mcp: `+shop.HTTP()+`, assertion: true, timeout: 2s}
  plain: {mcp: `+shop.HTTP()+`}`)
	agent, ctx := g.Agent("me", "coder"), t.Context()
	const input = `{"order":7,"amount":10.50}`
	reply := agent.Invoke("shop/refund@1", input).Want(200, "")
	token := lastAssertion(shop)

	verifier := &service.Verifier{Postern: g.URL, Audience: "shop"}
	none := base64.RawURLEncoding.EncodeToString([]byte(`{"typ":"postern+jwt","alg":"none"}`)) + "." + strings.Split(token, ".")[1] + "."
	for _, c := range []struct {
		token, name, input string
		want               error
	}{
		{"", "refund", input, service.ErrForged},
		{none, "refund", input, service.ErrForged},
		{altered(token, `"sub":"me"`, `"sub":"lead"`), "refund", input, service.ErrForged},
		{token, "refund", `{"order":7,"amount":1050}`, service.ErrInput},
		{token, "refund", `{"order":7,"amount":1,"amount":10.50}`, service.ErrInput},
		{token, "erase", input, service.ErrInput},
	} {
		if _, err := verifier.Verify(ctx, c.token, c.name, []byte(c.input)); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	a, err := verifier.Verify(ctx, token, "refund", []byte(`{ "amount": 10.5, "order": 7 }`))
	if err != nil || a.Account != "me" || a.Attributes["tenant"] != "north" || a.Originator != "coder" || a.Command != reply.Command() || a.Approval != "" ||
		a.Checkpoint != "shop/refund@1" || !slices.Equal(a.Resources, []string{"orders/7"}) || !slices.Equal(a.Path, []string{"agent:coder", "http"}) {
		t.Fatalf("got %+v, %v", a, err)
	}
	if _, err := verifier.Verify(ctx, token, "refund", []byte(input)); !errors.Is(err, service.ErrReplayed) {
		t.Errorf("a replay: %v", err)
	}

	// Another library reads it as an ordinary JWT.
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil || parsed.Claims(keysOf(t, g), &claims) != nil || claims.Validate(jwt.Expected{Issuer: "postern", AnyAudience: jwt.Audience{"shop"}}) != nil {
		t.Errorf("go-jose refuses it: %+v, %v", claims, err)
	}

	agent.Call("child_refund", input).WantCode("")
	if _, err := verifier.Verify(ctx, lastAssertion(shop), "refund", []byte(input)); !errors.Is(err, service.ErrAudience) {
		t.Errorf("another service's, from _meta: %v", err)
	}
	if agent.Call("plain_refund", input).WantCode(""); lastAssertion(shop) != "" {
		t.Error("a service that did not ask got an assertion")
	}

	held := agent.Invoke("shop/erase@1", `{}`).Want(202, "approval_required")
	_, approval, _ := strings.Cut(held.Body, "/console/approvals/")
	approval = approval[:strings.IndexAny(approval, `" `)]
	visitor.Enrolled(t, g, "me").Act("/console/approve", map[string][]string{"id": {approval}})
	agent.Do("POST", "/v1/commands/"+held.Command()+"/resume", "").Want(200, "")
	if a, err := verifier.Verify(ctx, lastAssertion(shop), "erase", nil); err != nil || a.Approval != approval || a.Command != held.Command() {
		t.Errorf("an approved call: %+v, %v", a, err)
	}

	agent.Call("brief_refund", input).WantCode("")
	kit.Eventually(t, "the assertion expires", func() bool {
		_, err := (&service.Verifier{Postern: g.URL, Audience: "brief"}).Verify(ctx, lastAssertion(shop), "refund", []byte(input))
		return errors.Is(err, service.ErrExpired)
	})
}

func TestRotation(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+", assertion: true, timeout: 10m}}")
	peer, token := g.Peer(), g.Token("me", "coder")
	sign := func() string {
		g.With(token).Invoke("shop/get@1", `{}`).Want(200, "")
		return lastAssertion(shop)
	}
	check := func(v *service.Verifier, assertion string, want error) {
		t.Helper()
		if _, err := v.Verify(t.Context(), assertion, "get", nil); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	atPeer := func() *service.Verifier { return &service.Verifier{Postern: peer.URL, Audience: "shop"} }
	before, warm := sign(), atPeer()
	check(warm, before, nil)
	g.Must("assertion", "rotate")
	after := sign()
	if strings.Split(before, ".")[0] == strings.Split(after, ".")[0] {
		t.Error("the key did not change")
	}
	check(warm, after, nil)
	check(atPeer(), before, nil)
	g.Must("assertion", "rotate", "--now")
	check(atPeer(), before, service.ErrForged)
	check(atPeer(), after, service.ErrForged)
	check(atPeer(), sign(), nil)
}

func TestEchoedAssertion(t *testing.T) {
	t.Parallel()
	const foreign = "eyJ0eXAiOiJKV1QiLCJhbGciOiJFZERTQSJ9.eyJzdWIiOiJhbiBvcmRpbmFyeSB0b2tlbiJ9.c2lnbmF0dXJl"
	shop := kit.NewTarget(t, kit.Read("echo", "").With(func(c *kit.Call) string { return kit.Text("got=" + assertionOf(c) + ". Also " + foreign) }))
	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+", assertion: true}}")
	agent := g.Agent("me", "coder")
	text := agent.Call("shop_echo", `{}`).WantCode("").Text()
	token := lastAssertion(shop)
	kit.Contains(t, text, "got=[postern-redacted:assertion:", "]. Also "+foreign)
	kit.Lacks(t, text+g.Log()+g.Must("audit", "list", "--json"), strings.Split(token, ".")...)
	// Had it got through, it would be of no use.
	agent.Invoke("shop/echo@1", `{}`, service.AssertionHeader, token).Want(403, "denied")
	g.Agent("me", "shop").Invoke("shop/echo@1", `{}`, service.AssertionHeader, token).Want(403, "denied")
	g.With(token).Invoke("shop/echo@1", `{}`).Want(401, "unauthenticated")
	shop.WantCalls(1)
}
