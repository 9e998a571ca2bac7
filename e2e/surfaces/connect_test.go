package surfaces

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const getCall = `{"jsonrpc":"2.0","id":"c","method":"tools/call","params":{"name":"shop_get"}}`

// pipe is a running postern connect, spoken to line by line.
type pipe struct {
	t        *testing.T
	in       io.Writer
	out, log <-chan string
}

func startPipe(t *testing.T, g *kit.Gateway, token string, flags ...string) *pipe {
	cmd := g.Command(append([]string{"connect", "--url", g.URL + "/mcp"}, flags...)...)
	cmd.Env = []string{"POSTERN_TOKEN=" + token}
	in, err := cmd.StdinPipe()
	ok(t, err)
	out, err := cmd.StdoutPipe()
	ok(t, err)
	log, err := cmd.StderrPipe()
	ok(t, err)
	ok(t, cmd.Start())
	t.Cleanup(func() {
		ok(t, in.Close())
		ok(t, cmd.Wait())
	})
	return &pipe{t, in, lines(out, ""), lines(log, "")}
}

func (p *pipe) send(message string) {
	_, err := io.WriteString(p.in, message+"\r\n")
	ok(p.t, err)
}

func (p *pipe) ask(message string) string {
	p.t.Helper()
	p.send(message)
	return next(p.t, p.out)
}

func TestConnectOutlivesPostern(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""), kit.Write("pay", "").With(func(c *kit.Call) string {
		<-c.Context.Done()
		return kit.Hangup
	}))
	p := startPipe(t, g, a.Token)
	kit.Contains(t, p.ask(modernRequest(1, "subscriptions/listen", `"notifications":{"toolsListChanged":true},`)), "acknowledged")
	p.send(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"shop_pay"}}`)
	kit.Eventually(t, "the write arrives", func() bool { return len(target.Calls()) == 1 })

	g.Kill()
	lost := next(t, p.out)
	equal(t, kit.Get(lost, "id")+kit.Get(lost, "error", "data", "code"), "2indeterminate")
	kit.Contains(t, lost, "may or may not have run")
	kit.Eventually(t, "the bridge finds Postern down", func() bool {
		down := p.ask(getCall)
		equal(t, kit.Get(down, "id"), "c")
		return strings.Contains(down, "did not run") && strings.Contains(down, "postern serve")
	})

	older := startPipe(t, g, a.Token)
	older.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	kit.Contains(t, older.ask(getCall), "did not run")

	g.Start()
	equal(t, next(t, older.out), `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	kit.Contains(t, next(t, p.out), "notifications/tools/list_changed", `subscriptionId":1`)
	equal(t, kit.Raw(p.ask(getCall), "result"), kit.Structured(`{}`))
	target.WantCalls(2)
}

func TestConnectTokens(t *testing.T) {
	g, a, target := shop(t, "", kit.Read("get", ""))
	file := kit.WriteFile(t, filepath.Join(t.TempDir(), "token"), "wrong")
	p := startPipe(t, g, "", "--token-file", file)
	refused := p.ask(getCall)
	equal(t, kit.Get(refused, "id")+kit.Get(refused, "error", "data", "code"), "cunauthenticated")
	kit.Contains(t, next(t, p.log), "token")
	target.WantCalls(0)
	kit.WriteFile(t, file, "\xef\xbb\xbf"+a.Token+"\r\n")
	kit.Contains(t, p.ask(getCall), "structuredContent")
	equal(t, kit.Get(p.ask(`not JSON`), "error", "code"), "-32700")

	// Calls that were sent before the input ended are still answered.
	cmd := g.Command("connect", "--url", g.URL, "--token-file", file)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":"asked","result":{}}` + "\n" + getCall)
	equal(t, kit.Run(t, cmd).OK("structuredContent").Stderr, "")

	g.Run("connect").Fails("POSTERN_TOKEN")
	g.Run("connect", "--token", a.Token).Fails("unknown flag")
	g.Run("connect", "--token-file", file, "--url", "http://postern.invalid/mcp").Fails("https://")
	kit.Lacks(t, g.Run("connect", "--token-file", file, "--url", g.URL+"/mcp?token="+a.Token).Fails("POSTERN_TOKEN").Text(), a.Token)
}

func TestConnectNeverResends(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case 2:
			http.Error(w, "gateway timeout", http.StatusGatewayTimeout)
		case 3:
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"jsonrpc":"2.0","id":"c","res`)
		default:
			panic(http.ErrAbortHandler)
		}
	}))
	defer proxy.Close()
	g := kit.New(t, "")
	g.URL = proxy.URL
	p := startPipe(t, g, "token")
	for i, want := range []string{"unavailable", "indeterminate", "indeterminate", "indeterminate"} {
		equal(t, kit.Get(p.ask(getCall), "error", "data", "code"), want)
		equal(t, int(requests.Load()), i+1)
	}
}
