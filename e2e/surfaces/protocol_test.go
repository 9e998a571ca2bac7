package surfaces

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const initialize = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"editor","version":"1"}}`

func TestErasMixedAndNodesShared(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	found := modern(a, "server/discover", "").WantCode("")
	kit.Contains(t, found.Raw("result", "supportedVersions"), kit.NewEra, kit.OldEra)
	equal(t, found.Get("result", "_meta", "io.modelcontextprotocol/serverInfo", "name"), "postern")

	opened := a.MCP("initialize", initialize, "MCP-Protocol-Version", kit.NewEra).WantCode("")
	equal(t, opened.Get("result", "protocolVersion"), "2025-06-18")
	equal(t, a.MCP("initialize", `{"protocolVersion":"2030-01-01"}`).Get("result", "protocolVersion"), kit.OldEra)
	session := opened.Header.Get("Mcp-Session-Id")
	a.Do("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, "Mcp-Session-Id", session).Want(202, "")

	g.Peer().With(a.Token).Call("shop_get", `{}`, "Mcp-Session-Id", session).WantCode("")
	equal(t, decisions(g, "action", "invoke", "declared", "editor", "agent", "coder"), 1)
	modernCall(a, "shop_get", `{}`, "Mcp-Session-Id", session).WantCode("")
	a.Call("shop_get", `{}`, "Mcp-Session-Id", "from.another server").WantCode("")
	g.With("").Call("shop_get", `{}`, "Mcp-Session-Id", session).Want(401, "-31000")
	target.WantCalls(3)

	pipe := startPipe(t, g, a.Token)
	kit.Contains(t, pipe.ask(modernRequest(1, "server/discover", "")), "supportedVersions")
	kit.Contains(t, pipe.ask(`{"jsonrpc":"2.0","id":2,"method":"initialize","params":`+initialize+`}`), "2025-06-18")
	equal(t, pipe.ask(`{"jsonrpc":"2.0","id":3,"method":"ping"}`), `{"jsonrpc":"2.0","id":3,"result":{}}`)
}

func TestProtocolErrors(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", `{"region":{"type":"string","x-mcp-header":"Region"}}`))
	post := func(body string, headers ...string) kit.Reply { return a.Do("POST", "/mcp", body, headers...) }
	const region = `{"region":"eu"}`

	modernCall(a, "shop_get", `{}`, "Mcp-Name", "shop_other").Want(400, "-32020")
	modernCall(a, "shop_get", `{}`, "Mcp-Method", "tools/list").Want(400, "-32020")
	modernCall(a, "shop_get", `{}`, "MCP-Protocol-Version", kit.OldEra).Want(400, "-32020")
	modern(a, "tools/call", `"name":"shop_get",`).Want(400, "-32020")
	modernCall(a, "shop_get", region).Want(400, "-32020")
	modernCall(a, "shop_get", region, "Mcp-Param-Region", "us").Want(400, "-32020")
	a.Call("shop_get", `{}`, "Mcp-Name", "shop_other").Want(400, "-32020")
	a.Call("shop_get", `{}`, "MCP-Protocol-Version", kit.NewEra).Want(400, "-32602")
	old := a.Call("shop_get", `{}`, "MCP-Protocol-Version", "1999-01-01").Want(400, "-32022")
	equal(t, old.Get("error", "data", "requested")+old.Get("error", "data", "supported", "0"), "1999-01-01"+kit.NewEra)

	modern(a, "ping", "").Want(404, "-32601")
	a.MCP("nothing/here", `{}`).Want(200, "-32601")
	a.MCP("tools/call", `{}`).Want(400, "-32602")
	a.MCP("tools/list", `{"cursor":"made up"}`).Want(200, "-32602")
	post(`{"jsonrpc":"2.0"`).Want(400, "-32700")
	post(``).Want(400, "-32700")
	post(`{"id":1,"method":"ping"}`).Want(400, "-32600")
	twice := post(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"shop_get","arguments":{},"arguments":{}},"id":"x"}`).Want(400, "-32700")
	equal(t, twice.Get("id"), "x")
	a.MCP("tools/call", `{"name":"shop_get","_meta":{"postern/request-key":7}}`).WantCode("invalid_input")
	a.Do("DELETE", "/mcp", "").Want(405, "-32600")
	post(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"shop_get"}}`).Want(202, "")
	for _, body := range []string{`{`, `[]`, `{"jsonrpc":"2.0","id":1,"method":"x"}`, `{"jsonrpc":"2.0","method":"x"}`} {
		equal(t, g.With("").Do("POST", "/mcp", body).Want(401, "-31000").Header.Get("WWW-Authenticate"),
			`Bearer realm="postern", resource_metadata="`+g.URL+`/.well-known/oauth-protected-resource/mcp"`)
	}
	target.WantCalls(0)

	modernCall(a, "shop_get", region, "Mcp-Param-Region", "=?base64?ZXU=?=", "Mcp-Name", "=?base64?c2hvcF9nZXQ=?=").WantCode("")
	kit.Contains(t, startPipe(t, g, a.Token).ask(modernRequest(1, "tools/call", `"name":"shop_get","arguments":`+region+`,`)), `"structuredContent":`+region)
}

func TestBatches(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	const notice = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	const batch = `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_get","arguments":{"a":1,"a":2}}},` +
		notice + `,7,{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"shop_get"}}]`
	a.Do("POST", "/mcp", batch, "MCP-Protocol-Version", "2025-06-18").Want(400, "-32600")
	a.Do("POST", "/mcp", "["+strings.Repeat(notice+",", 100)+notice+"]").Want(400, "-32600")
	a.Do("POST", "/mcp", "["+notice+"]").Want(202, "")
	g.With("").Do("POST", "/mcp", batch).Want(401, "-31000")
	target.WantCalls(0)

	for _, replies := range []string{a.Do("POST", "/mcp", batch).Body, startPipe(t, g, a.Token).ask(batch)} {
		equal(t, kit.Get(replies, "0", "result", "_meta", "postern/status", "code"), "invalid_input")
		equal(t, kit.Get(replies, "1", "error", "code"), "-32600")
		equal(t, kit.Get(replies, "2", "id")+kit.Get(replies, "2", "result", "structuredContent")+kit.Get(replies, "3"), "2{}")
	}
	target.WantCalls(2)
}

func TestOnlyItsOwnClientCancelsACall(t *testing.T) {
	poke := make(chan struct{}, 1)
	g, a, target := shop(t, "", kit.Read("hang", "").With(func(c *kit.Call) string {
		select {
		case <-poke:
		case <-c.Context.Done():
		}
		return kit.Text("finished")
	}))
	const hang = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_hang"}}`
	const cancelled = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	arrived := func(n int) { kit.Eventually(t, "the call arrives", func() bool { return len(target.Calls()) == n }) }
	replies := make(chan kit.Reply, 1)
	start := func(n int) {
		go func() { replies <- a.Do("POST", "/mcp", hang, "Mcp-Session-Id", "one") }()
		arrived(n)
	}

	start(1)
	g.Agent("me", "coder").Do("POST", "/mcp", cancelled, "Mcp-Session-Id", "one").Want(202, "")
	a.Do("POST", "/mcp", cancelled, "Mcp-Session-Id", "two").Want(202, "")
	poke <- struct{}{}
	equal(t, next(t, replies).Text(), "finished")

	start(2)
	a.Do("POST", "/mcp", cancelled, "Mcp-Session-Id", "one").Want(202, "")
	equal(t, next(t, replies).Get("result", "isError"), "true")
	next(t, target.Calls()[1].Context.Done())

	// In the older era, hanging up is not cancelling.
	ctx, hangUp := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/mcp", strings.NewReader(hang))
	ok(t, err)
	request.Header.Set("Authorization", "Bearer "+a.Token)
	gone := make(chan error)
	go func() { _, err := http.DefaultClient.Do(request); gone <- err }()
	arrived(3)
	hangUp()
	_ = next(t, gone)
	a.Tools()
	ok(t, target.Calls()[2].Context.Err())
	poke <- struct{}{}
}

func TestNoticeStreams(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	listen := func(filter string) <-chan string {
		_, events := open(t, g, a, "POST", modernRequest(5, "subscriptions/listen", `"notifications":`+filter+`,`),
			"MCP-Protocol-Version", kit.NewEra, "Mcp-Method", "subscriptions/listen")
		return events
	}
	const tag = `"_meta":{"io.modelcontextprotocol/subscriptionId":5}`
	tools, nothing := listen(`{"toolsListChanged":true,"unheardOf":true}`), listen(`{}`)
	equal(t, kit.Raw(next(t, tools), "params"), `{`+tag+`,"notifications":{"toolsListChanged":true}}`)
	kit.Contains(t, next(t, nothing), "notifications/subscriptions/acknowledged")
	_, older := open(t, g, a, "GET", "")

	target.Publish(kit.Read("get", ""), kit.Read("more", ""))
	g.Pin()
	g.Apply()
	kit.Contains(t, next(t, tools), "notifications/tools/list_changed", tag)
	kit.Contains(t, next(t, older), "notifications/tools/list_changed")

	for n := 4; n <= 65; n++ {
		status, _ := open(t, g, a, "GET", "")
		equal(t, status == http.StatusTooManyRequests, n == 65)
	}
	g.Must("revoke", "--agent", "coder")
	equal(t, kit.Raw(next(t, nothing), "result"), `{"resultType":"complete",`+tag+`}`)
	equal(t, next(t, nothing)+next(t, older), "")
	a.Do("GET", "/mcp", "").Want(401, "-31000")
	equal(t, decisions(g, "reason", "revoked"), 1) // the streams that ended were no failed authentications
}

func TestTraceContextIsRecordedAndPassedOn(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	const trace = "0af7651916cd43dd8448eb211c80319c"
	const parent = "00-" + trace + "-00f067aa0ba902b7-01"
	a.Call("shop_get", `{}`, "traceparent", parent).WantCode("")
	a.MCP("tools/call", `{"name":"shop_get","_meta":{"traceparent":"`+parent+`","private":"kept back"}}`).WantCode("")
	equal(t, a.Invoke("shop/get@1", `{}`, "traceparent", parent).Get("trace"), trace)
	for _, call := range target.WantCalls(3) {
		kit.Contains(t, call.Params+call.Header.Get("traceparent"), trace)
		kit.Lacks(t, call.Params+call.Header.Get("Authorization"), "kept back", a.Token)
	}
	equal(t, decisions(g, "trace", trace), 3)
}

func TestOnlyAHugeListIsPaged(t *testing.T) {
	var tools []kit.Tool
	for i := range 12 {
		tools = append(tools, kit.Read(fmt.Sprint("t", i), `{"a":{"description":"`+strings.Repeat("x", 750<<10)+`"}}`))
	}
	_, a, _ := shop(t, "", tools...)
	first := a.MCP("tools/list", `{}`).Raw("result")
	second := a.MCP("tools/list", `{"cursor":`+kit.Raw(first, "nextCursor")+`}`).Raw("result")
	equal(t, strings.Count(first, `"name":"shop_t`), 11)
	equal(t, strings.Count(second, `"name":"shop_t`), 1)
	equal(t, strings.Count(first+second, `"name":"postern_status"`), 1)
	equal(t, kit.Raw(second, "nextCursor"), "")
}
