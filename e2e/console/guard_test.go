package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

func TestRolesOnEveryRoute(t *testing.T) {
	g, shop := serve(t)
	agent := g.Agent("lead", "coder")
	call := pause(t, agent, "shop_refund", refund)
	pause(t, agent, "shop_edit_note", `{"name":"a"}`)
	record := g.Audit("--command", call.command)[0]
	clients := []*client{enrolled(t, g, "me"), enrolled(t, g, "auditor"), enrolled(t, g, "lead")}
	for _, route := range []struct {
		method, path, form string
		want               [3]int // for a member, an auditor, and the admin whose agent it is
	}{
		{"GET", "/console/", "", [3]int{200, 200, 200}},
		{"GET", "/console/waiting", "", [3]int{200, 200, 200}},
		{"GET", "/console/agents", "", [3]int{200, 200, 200}},
		{"GET", "/console/catalog", "", [3]int{200, 200, 200}},
		{"GET", "/console/checkpoint?ref=shop/payout@1", "", [3]int{404, 200, 200}},
		{"GET", "/console/passkeys?account=me", "", [3]int{200, 404, 200}},
		{"GET", call.path, "", [3]int{404, 404, 200}},
		{"GET", "/console/batch?id=" + call.id, "", [3]int{404, 404, 200}},
		{"GET", "/console/audit", "", [3]int{403, 200, 200}},
		{"GET", "/console/audit/0", "", [3]int{403, 200, 200}},
		{"GET", "/console/services", "", [3]int{403, 200, 200}},
		{"POST", "/console/passkeys", "account=me", [3]int{200, 404, 200}},
		{"POST", "/console/approve", "id=" + call.id, [3]int{404, 404, 200}},
		{"POST", call.path + "/reject", "", [3]int{404, 404, 200}},
		{"POST", "/console/grants/none/revoke", "", [3]int{404, 404, 404}},
		{"POST", fmt.Sprintf("/console/sessions/%s/end", record["session"]), "", [3]int{404, 404, 200}},
		{"POST", fmt.Sprintf("/console/delegations/%s/revoke", record["delegation"]), "", [3]int{404, 404, 200}},
		{"POST", "/console/pause", "", [3]int{403, 403, 200}},
		{"POST", "/console/resume", "", [3]int{403, 403, 200}},
	} {
		name := clients[0].http.Jar.Cookies(&url.URL{Scheme: "http", Host: "localhost", Path: "/console/"})[0].Name
		got := stranger(t, g).do(route.method, route.path, route.form, "Authorization", "Bearer "+agent.Token, "Cookie", name+"="+agent.Token)
		if got.status != 401 && !strings.HasPrefix(got.header.Get("Location"), "/console/sign-in") {
			t.Errorf("%s %s gave an agent %d", route.method, route.path, got.status)
		}
		for i, c := range clients {
			if got := c.do(route.method, route.path, route.form); got.status != route.want[i] {
				t.Errorf("%s %s gave person %d status %d, want %d", route.method, route.path, i, got.status, route.want[i])
			}
		}
	}
	kit.Lacks(t, clients[0].read("/console/agents"), "coder")
	kit.Lacks(t, clients[0].read("/console/catalog"), "payout", "wipe")
	kit.Contains(t, clients[1].read("/console/catalog"), "payout", "wipe")
	nobody := stranger(t, g)
	kit.Contains(t, nobody.want(400, nobody.do("POST", "/console/sign-in", "account=lead")), "takes a passkey")
	shop.WantCalls(0)
}

func TestResumeTakesAPasskey(t *testing.T) {
	g, shop := serve(t)
	lead, agent := enrolled(t, g, "lead"), g.Agent("me", "coder")
	lead.want(404, lead.do("POST", "/console/pause", "service=shopp"))
	lead.want(200, lead.do("POST", "/console/pause", "service=shop"))
	lead.want(400, lead.do("POST", "/console/resume", "service=shop&answer=null"))
	agent.Call("shop_get_order", `{"order":1}`).WantCode("paused")
	shop.WantCalls(0)
	kit.Contains(t, lead.read("/console/"), "Paused:")
	lead.want(200, lead.prove("/console/resume", "service=shop", lead.key.Get))
	agent.Call("shop_get_order", `{"order":1}`).WantCode("")
}

func TestHeadersAndBadInput(t *testing.T) {
	g, _ := serve(t)
	lead := enrolled(t, g, "lead")
	for next, want := range map[string]string{
		"/console/audit?agent=a": "/console/audit?agent=a", "//other.example": "/console/", "https://other.example/console/": "/console/",
		"/console/../mcp": "/console/", "/console/%2e%2e/mcp": "/console/", `/console/..\mcp`: "/console/",
	} {
		got := lead.prove("/console/sign-in", "next="+url.QueryEscape(next), lead.key.Get)
		if after := kit.Get(got.body, "next"); after != want {
			t.Errorf("next=%s leads to %s", next, after)
		}
		kit.Contains(t, got.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")
	}
	for path, status := range map[string]int{
		"/console/": 200, "/console/nothing": 404, "/console/approvals/%00": 400, "/console/approvals/none": 404, "/console/batch": 400,
		"/console/audit?before=x": 400, "/console/audit?period=x": 400, "/console/audit?agent=%ff": 400, "/console/audit/999999": 404,
		"/console/audit/9223372036854775807": 404, "/console/checkpoint": 404, "/console/assets/x/..%2ftemplates%2flayout.html": 400,
	} {
		got := lead.do("GET", path, "")
		if got.status != status {
			t.Errorf("%s: status %d, want %d", path, got.status, status)
		}
		kit.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		kit.Lacks(t, got.header.Get("Content-Security-Policy"), "unsafe")
	}
	kit.Contains(t, lead.want(400, lead.do("POST", "/console/pause", strings.Repeat("a", 300<<10))), "256 KiB")
	if to := lead.do("GET", "/", "").header.Get("Location"); to != "/console/" {
		t.Errorf("/ leads to %q", to)
	}

	cookie := lead.http.Jar.Cookies(&url.URL{Scheme: "http", Host: "localhost", Path: "/console/"})[0].String()
	lead.want(200, lead.do("POST", "/console/sign-out", ""))
	lead.want(303, lead.do("GET", "/console/", "", "Cookie", cookie))
}

// Another port of localhost is the same site, so the browser sends the cookie.
// Its origin is even listed, so only the console's own check stands in the way.
func TestPostFromAnotherPortIsRefused(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<form method="post" action="%s/console/pause"><button>Send</button></form>`, r.FormValue("to"))
	}))
	defer other.Close()
	origin, shop := strings.Replace(other.URL, "127.0.0.1", "localhost", 1), kit.NewTarget(t, tools()...)
	g := kit.Serve(t, "server: {origins: ["+kit.Quote(origin)+"]}"+policy+shop.HTTP())
	b := browser.Start(t)
	b.Enrol(g, "lead")
	for from, refusal := range map[string]string{origin: "sent from another site", other.URL: "may not call Postern"} {
		b.Open(from + "/?to=" + browser.Origin(g))
		b.Submit("button")
		kit.Contains(t, b.Text(), refusal)
	}
	g.Agent("me", "coder").Call("shop_get_order", `{"order":1}`).WantCode("")
}

// A server on another port of localhost is sent the cookie, but not the secret that it counts with.
func TestCookieFromAnotherPortOpensNothing(t *testing.T) {
	g, _ := serve(t)
	cookies := make(chan string, 1)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/console/" {
			cookies <- r.Header.Get("Cookie")
		}
	}))
	defer other.Close()
	b, agent := browser.Start(t), g.Agent("lead", "coder")
	b.Enrol(g, "lead")
	call, secret := pause(t, agent, "shop_refund", refund), b.Eval(`localStorage.getItem("postern-secret")`)
	b.Open(strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + "/console/")
	cookie, holder := <-cookies, stranger(t, g)
	untagged, _, _ := strings.Cut(cookie, ".")
	for _, headers := range [][]string{
		{"Cookie", cookie}, {"Cookie", untagged}, {"Cookie", cookie, "Postern-Browser", "another"}, {"Cookie", cookie, "Sec-Fetch-Mode", "navigate"},
	} {
		kit.Lacks(t, holder.do("GET", call.path, "", headers...).body, "kettle")
		for _, path := range []string{call.path + "/reject", "/console/pause"} {
			if got := holder.do("POST", path, "", headers...); got.status != 401 && got.status != 403 {
				t.Errorf("%s with %q gave %d", path, headers[2:], got.status)
			}
		}
	}
	call.resume(agent).WantCode("approval_required")
	kit.Contains(t, holder.do("GET", call.path, "", "Cookie", cookie, "Postern-Browser", secret).body, "kettle")
	holder.want(403, holder.do("POST", "/console/sign-in", "", "Sec-Fetch-Mode", "navigate")) // no browser gets a cookie that counts alone
}

// The proxy here rewrites Host, which must not lead to a loop of redirects.
func TestBehindAProxyThatServesHTTPS(t *testing.T) {
	t.Parallel()
	const public = "https://postern.example"
	g := kit.Serve(t, "server: {url: "+public+"}"+policy+kit.NewTarget(t, tools()...).HTTP())
	me := stranger(t, g)
	me.origin, me.key.Origin = g.URL, public
	kit.Contains(t, me.read("/console/enrol"), `data-origin="`+public+`"`)
	got := me.prove("/console/enrol", "code="+strings.TrimSpace(g.Must("account", "enrol", "me")), me.key.Create)
	kit.Contains(t, got.header.Get("Set-Cookie"), "__Host-", "Path=/;", "Secure", "HttpOnly")
}
