package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/child"
)

const patience = time.Minute

// TestMain makes the test binary a stdio server when it is started as a child.
func TestMain(m *testing.M) {
	switch kind := os.Getenv("SERVER"); kind {
	case "":
		m.Run()
	case "slow":
		time.Sleep(probeWait + 500*time.Millisecond)
		fallthrough
	case "modern":
		_ = official().Run(context.Background(), &sdk.StdioTransport{})
	default:
		awkward(kind)
	}
}

// official is a server of the Go SDK that lists one tool a page.
func official() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "official", Version: "1"}, &sdk.ServerOptions{PageSize: 1})
	add := func(name string, run func(context.Context, *sdk.CallToolRequest) string) {
		schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
		server.AddTool(&sdk.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, r)}}}, nil
		})
	}
	cancelled := make(chan struct{})
	add("echo", func(_ context.Context, r *sdk.CallToolRequest) string {
		return fmt.Sprint(r.Params.Meta["traceparent"], " ", string(r.Params.Arguments))
	})
	add("wait", func(ctx context.Context, r *sdk.CallToolRequest) string {
		_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		<-ctx.Done()
		close(cancelled)
		return ""
	})
	add("joined", func(context.Context, *sdk.CallToolRequest) string { <-cancelled; return "cancelled" })
	add("grow", func(context.Context, *sdk.CallToolRequest) string { add("grown", nil); return "" })
	return server
}

const greeting = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"awkward"}}`

func reply(id []byte, result string) string {
	return `{"jsonrpc":"2.0","id":` + string(id) + `,"result":` + result + `}`
}

func field(raw []byte, path ...string) string {
	text, _ := payload.String(payload.Get(raw, path...))
	return text
}

// awkward is a stdio server of the older era. Kind says what it makes of server/discover.
func awkward(kind string) {
	fmt.Print("\xef\xbb\xbfStarting up...\r\n[info] {not json}\n\n")
	if kind == "broken" {
		fmt.Fprintln(os.Stderr, "no such module: left-pad")
		os.Exit(3)
	}
	var pinger []byte
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		id := payload.Get(line, "id")
		switch field(line, "method") + field(line, "params", "name") {
		case "server/discover":
			switch kind {
			case "dies":
				os.Exit(1)
			case "rejects":
				fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no"}}`+"\n", id)
			}
		case "initialize":
			fmt.Println("about to send " + reply(id, "{}") + "\n" + reply(id, greeting))
		case "tools/list":
			fmt.Println(reply(id, `{"tools":[{"name":"a"},{"name":"twin"},{"name":"twin","title":"b"},{}],"nextCursor":null}`))
		case "tools/callok":
			fmt.Printf("[%s]\r\n", reply([]byte(`"`+string(id)+`"`), `{"content":[]}`))
		case "tools/calllong":
			fmt.Println(reply(id, `{"text":"`+strings.Repeat("x", 5<<20)+`"}`))
		case "tools/callhuge":
			fmt.Printf(`{"result":{"id":1,"text":"%s"},"jsonrpc":"2.0","id":%s}`+"\n", strings.Repeat("x", 33<<20), id)
		case "tools/callmalformed":
			fmt.Println(reply(id, `{"a":NaN}`))
		case "tools/callping":
			pinger = id
			fmt.Println(`{"jsonrpc":"2.0","id":"p","method":"ping"}`)
		case "tools/callsample":
			pinger = id
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"method":"sampling/createMessage"}`+"\n", id)
		case "tools/calllast":
			fmt.Println(reply(id, `{"content":[]}`))
			return
		case "":
			fmt.Println(reply(pinger, strings.TrimSpace(string(line))))
		}
	}
}

func overStdio(t testing.TB, kind string) Options {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Options{Child: child.Spec{Command: self, Env: map[string]string{"SERVER": kind}, Dir: t.TempDir()}}
}

func overHTTP(t testing.TB, handler http.Handler) Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	u, _ := url.Parse(server.URL + "/mcp")
	return Options{URL: u}
}

// scripted is an HTTP server of the older era that leaves calls and GET to the test.
func scripted(handle func(w http.ResponseWriter, r *http.Request, id []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		id := payload.Get(body, "id")
		switch method := field(body, "method"); {
		case method == "initialize":
			w.Header().Set("Mcp-Session-Id", "s")
			fmt.Fprint(w, reply(id, greeting))
		case r.Header.Get("Mcp-Session-Id") != "s" || r.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
			http.Error(w, "no session", http.StatusBadRequest)
		case method == "tools/list":
			fmt.Fprint(w, reply(id, `{"tools":[]}`))
		case method == "tools/call" || r.Method == http.MethodGet:
			handle(w, r, id)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

type connected struct {
	*Target
	ctx     context.Context
	offer   target.Offer
	changes chan struct{}
}

func dial(t testing.TB, options Options) (*connected, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	c := &connected{ctx: ctx, changes: make(chan struct{}, 1000)}
	options.Limit, options.Log, options.Clean = 6<<20, slog.New(slog.DiscardHandler), payload.Visible
	options.Changed = func() { c.changes <- struct{}{} }
	c.Target = New(options)
	t.Cleanup(func() { _ = c.Close() })
	var err error
	c.offer, err = c.Discover(ctx)
	return c, err
}

func mustDial(t testing.TB, options Options) *connected {
	t.Helper()
	c, err := dial(t, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// write is a request for a tool that writes.
func (c *connected) write(name, input string) *target.Request {
	checkpoint := &catalog.Checkpoint{Name: name}
	checkpoint.Effect = catalog.Write
	for _, p := range c.offer.Checkpoints {
		if p.Name == name {
			checkpoint.Definition = p.Definition
		}
	}
	return &target.Request{Checkpoint: checkpoint, Input: []byte(input)}
}

func (c *connected) call(name string) (string, error) {
	result, err := c.Call(c.ctx, c.write(name, "{}"))
	return string(result.Body), err
}
