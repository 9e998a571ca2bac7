package surfaces

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
)

func TestBadInputIsRefusedAndAudited(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", "").With(func(*kit.Call) string { return kit.Text("ran") }))
	sized := func(size int) string { return `{"a":"` + strings.Repeat("x", size-8) + `"}` }
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}

	for _, input := range []string{nested(129), nested(100_000), `{"a":1,"a":2}`, "{\"a\":\"\xff\"}"} {
		a.Call("shop_get", input).WantCode("invalid_input")
		a.Invoke("shop/get@1", input).Want(400, "invalid_input")
	}
	equal(t, decisions(g, "code", "invalid_input", "checkpoint", "shop/get@1"), 8)
	for _, input := range []string{sized(4<<20 + 1), sized(12 << 20)} {
		modernCall(a, "shop_get", input).WantCode("too_large")
		a.Invoke("shop/get@1", input).Want(413, "too_large")
	}
	equal(t, decisions(g, "code", "too_large", "agent", "coder"), 4)

	// A body of unstated length, whose id comes last.
	for size, want := range map[int]string{5 << 20: "too_large", 1 << 20: `"ran"`, 100: `"ran"`} {
		body := `{"method":"tools/call","params":{"name":"shop_get","arguments":` + sized(size) + `},"jsonrpc":"2.0","id":41}`
		request, err := http.NewRequest(http.MethodPost, g.URL+"/mcp", io.MultiReader(strings.NewReader(body)))
		ok(t, err)
		request.Header.Set("Authorization", "Bearer "+a.Token)
		response, err := http.DefaultClient.Do(request)
		ok(t, err)
		reply, err := io.ReadAll(response.Body)
		ok(t, err)
		ok(t, response.Body.Close())
		kit.Contains(t, string(reply), `"id":41`, want)
	}
	target.WantCalls(2)

	for _, input := range []string{sized(4 << 20), nested(128)} {
		a.Call("shop_get", input).WantCode("")
		a.Invoke("shop/get@1", input).Want(200, "")
	}

	// These bodies are never sent, so an answer shows that Postern did not wait for them.
	for _, path := range []string{"/mcp", "/v1/invoke"} {
		equal(t, headersOnly(t, g, path, "wrong", 1<<20), 401)
		equal(t, headersOnly(t, g, path, a.Token, 1<<30), 413)
	}
}

func headersOnly(t *testing.T, g *kit.Gateway, path, token string, length int) int {
	host := strings.TrimPrefix(g.URL, "http://")
	conn, err := net.Dial("tcp", host)
	ok(t, err)
	defer func() { _ = conn.Close() }()
	ok(t, conn.SetDeadline(time.Now().Add(50*time.Second))) // under the server's own limit on reading
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", path, host, token, length)
	ok(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	ok(t, err)
	return response.StatusCode
}

func TestTransportGuards(t *testing.T) {
	g, a, target := shop(t, `server: {origins: ["https://app.example"]}`, kit.Read("get", ""))
	for _, header := range [][]string{
		{"Host", "evil.example"}, {"Host", "localhost.evil.example"}, {"Origin", "https://evil.example"}, {"Origin", "null"},
		{"Origin", "https://app.example.evil.example"}, {"Origin", "http://localhost:1"}, {"Host", "evil.example", "Origin", "http://evil.example"},
	} {
		a.Call("shop_get", `{}`, header...).Want(403, "denied")
		a.Invoke("shop/get@1", `{}`, header...).Want(403, "denied")
	}
	for _, caller := range []*kit.Agent{a, g.With("")} {
		for _, path := range []string{"/v1/invoke?access_token=", "/v1/invoke?token=", "/mcp?key=", "/mcp/"} {
			caller.Do("POST", path+a.Token, `{"checkpoint":"shop/get@1"}`).Want(401, "unauthenticated")
		}
	}
	a.Invoke("shop/get@1", `{}`, "Authorization", "Basic "+a.Token).Want(401, "unauthenticated")
	target.WantCalls(0)
	kit.Lacks(t, g.Log()+g.Must("audit", "list", "--json"), a.Token)

	a.Call("shop_get", `{}`, "Origin", g.URL, "Authorization", "bearer "+a.Token).WantCode("")
	equal(t, a.Call("shop_get", `{}`, "Origin", "https://app.example").WantCode("").Header.Get("Access-Control-Allow-Origin"), "https://app.example")

	for _, address := range []string{"0.0.0.0:0", ":0"} {
		kit.Lacks(t, g.Run("serve", "--listen", address).Fails("TLS").Text(), "listening on")
	}
}

func TestRateLimits(t *testing.T) {
	g, a, target := shop(t, `
limits: {failed_authentications: 3}
layers: [{name: pace, rules: [{id: few, checkpoints: [shop/get], limit: {calls: 2, per: 24h}}]}]`, kit.Read("get", ""), kit.Read("other", ""))
	a.Call("shop_get", `{}`).WantCode("")
	a.Invoke("shop/get@1", `{}`).Want(200, "")
	equal(t, a.Call("shop_get", `{}`).WantCode("rate_limited").Get("result", "_meta", "postern/status", "retry_after") != "", true)
	equal(t, a.Invoke("shop/get@1", `{}`).Want(429, "rate_limited").Header.Get("Retry-After") != "", true)
	target.WantCalls(2)
	equal(t, decisions(g, "code", "rate_limited", "rule", "pace/few"), 2)
	g.Agent("me", "second").Call("shop_get", `{}`).WantCode("")

	stranger := g.With("wrong")
	stranger.Call("shop_other", `{}`).Want(401, "-31000")
	kit.Eventually(t, "failures are limited on both surfaces", func() bool {
		reply := stranger.Call("shop_other", `{}`)
		return reply.Status == 429 && reply.Header.Get("Retry-After") != "" && stranger.Invoke("shop/other@1", `{}`).Status == 429
	})
	a.Call("shop_other", `{}`).WantCode("")
	target.WantCalls(4)
}
