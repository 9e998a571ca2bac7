package protocol

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

// fakeKey has the form of a GitHub token.
var fakeKey = "ghp_" + "Zk3vQ9xLm2Rt7YbN4cWs8HdJ1fGp6AeU5oIq"

// library is a server on the official SDK, with one of everything.
type library struct {
	*mcp.Server
	reads, completions, subscriptions, rounds, writes atomic.Int64
}

func newLibrary() *library {
	l := &library{}
	l.Server = mcp.NewServer(&mcp.Implementation{Name: "library", Version: "1"}, &mcp.ServerOptions{
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			l.completions.Add(1)
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Argument.Value + "1"}}}, nil
		},
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { l.subscriptions.Add(1); return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { l.subscriptions.Add(-1); return nil },
	})
	l.AddResource(&mcp.Resource{URI: "notes://readme", Name: "readme", Description: "Pinned words."}, l.read)
	for _, template := range []string{"crm://customers/{id}", "docs://{+path}", "file:///{+path}"} {
		l.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: template, Name: template}, l.read)
	}
	l.prompt("Greets.")
	// save asks before it writes, in whichever way its era does.
	mcp.AddTool(l.Server, &mcp.Tool{Name: "save", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}},
		func(_ context.Context, r *mcp.CallToolRequest, in struct {
			Ask string `json:"ask"`
		}) (*mcp.CallToolResult, any, error) {
			l.rounds.Add(1)
			answer, ok := r.Params.InputResponses["name"].(*mcp.ElicitResult)
			if !ok {
				schema := map[string]any{"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}}}
				question := &mcp.ElicitParams{Message: strings.ReplaceAll(in.Ask, "KEY", fakeKey), RequestedSchema: schema}
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"name": question}, RequestState: "the-service's-own"}, nil, nil
			}
			l.writes.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("saved ", answer.Content["name"])}}}, nil, nil
		})
	mcp.AddTool(l.Server, &mcp.Tool{Name: "chat", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(ctx context.Context, r *mcp.CallToolRequest, in struct {
			Say string `json:"say"`
		}) (*mcp.CallToolResult, any, error) {
			_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "debug", Data: "detail"})
			_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "warning", Data: in.Say + " " + fakeKey})
			return &mcp.CallToolResult{Content: []mcp.Content{}}, nil, nil
		})
	return l
}

func (l *library) read(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	l.reads.Add(1)
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: "content " + fakeKey}}}, nil
}

func (l *library) prompt(description string) {
	l.AddPrompt(&mcp.Prompt{Name: "chat", Description: description, Arguments: []*mcp.PromptArgument{{Name: "who", Required: true}}},
		func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			l.reads.Add(1)
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Greet " + r.Params.Arguments["who"]}}}}, nil
		})
}

const sse = "HTTP+SSE"

// at serves the library in an era, or over HTTP+SSE, and returns the value of a service's mcp key.
func (l *library) at(t *testing.T, era string) string {
	server := func(*http.Request) *mcp.Server { return l.Server }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: era == kit.NewEra})
	if era == sse {
		handler = mcp.NewSSEHandler(server, nil)
	}
	listening := httptest.NewServer(handler)
	t.Cleanup(func() {
		listening.CloseClientConnections()
		listening.Close()
	})
	return `{url: "` + listening.URL + `"}`
}

// eachServer runs a test against a fresh library on each transport.
func eachServer(t *testing.T, test func(t *testing.T, l *library, at string)) {
	for _, era := range []string{kit.OldEra, kit.NewEra, sse} {
		t.Run("server "+era, func(t *testing.T) {
			t.Parallel()
			l := newLibrary()
			test(t, l, l.at(t, era))
		})
	}
}

func want(t *testing.T, what string, counter *atomic.Int64, n int64) {
	t.Helper()
	if got := counter.Load(); got != n {
		t.Fatalf("the server counted %d %s, want %d", got, what, n)
	}
}

func next[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(kit.Patience):
		t.Fatal("nothing came")
	}
	return value
}

func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func read(a *kit.Agent, uri string) kit.Reply {
	return a.MCP("resources/read", `{"uri":`+kit.Quote(uri)+`}`)
}

// modern posts a request of the newer era from a client that takes elicitation. Members end in a comma.
func modern(a *kit.Agent, method, name, members string) kit.Reply {
	return a.Do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{"name":"`+name+`",`+members+`"_meta":{
		"io.modelcontextprotocol/protocolVersion":"`+kit.NewEra+`","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`,
		"Content-Type", "application/json", "Mcp-Protocol-Version", kit.NewEra, "Mcp-Method", method, "Mcp-Name", name)
}

// audited waits for a record with these names and values.
func audited(t *testing.T, g *kit.Gateway, fields ...string) {
	t.Helper()
	kit.Eventually(t, fmt.Sprint("a record with ", fields), func() bool {
		for _, record := range g.Audit() {
			matches := true
			for i := 0; i < len(fields); i += 2 {
				matches = matches && strings.Contains(fmt.Sprint(record[fields[i]]), fields[i+1])
			}
			if matches {
				return true
			}
		}
		return false
	})
}

// refused fails the test unless the reply is a JSON-RPC error with this code of Postern's. It returns the body.
func refused(t *testing.T, reply kit.Reply, code string) string {
	t.Helper()
	if reply.Get("error", "data", "code") != code {
		t.Fatalf("want %s, got %s", code, reply.Body)
	}
	return reply.Body
}
