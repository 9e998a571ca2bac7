package kit

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The newest protocol version of each era of MCP.
const (
	OldEra = "2025-11-25"
	NewEra = "2026-07-28"
)

// Eras is for tests that loop over both.
var Eras = []string{OldEra, NewEra}

// The client keeps no connection open: on a reused one Go may resend a request, which would blur what a test sent.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	Timeout:       Patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

var requestID atomic.Int64

// Agent calls one node with one token. Its methods may be used from any goroutine: a request that gets no answer gives a
// Reply with Err set. Headers are given as name, value, name, value.
type Agent struct {
	Token string
	node  *Gateway
}

// Agent creates a delegation and returns its holder. The flags go to `token create`.
func (g *Gateway) Agent(account, agent string, flags ...string) *Agent {
	g.t.Helper()
	return g.With(g.Token(account, agent, flags...))
}

// With returns an agent that calls this node with the token, or with none if it is empty.
func (g *Gateway) With(token string) *Agent { return &Agent{token, g} }

// Do sends any request.
func (a *Agent) Do(method, path, body string, headers ...string) Reply {
	reply := Reply{t: a.node.t}
	request, err := http.NewRequest(method, a.node.URL+path, strings.NewReader(body))
	if reply.Err = err; err != nil {
		return reply
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if reply.Err = err; err != nil {
		return reply
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	reply.Status, reply.Header, reply.Body, reply.Err = response.StatusCode, response.Header, string(content), err
	return reply
}

// Invoke posts to /v1/invoke. The input is sent byte for byte.
func (a *Agent) Invoke(ref, input string, headers ...string) Reply {
	return a.Do(http.MethodPost, "/v1/invoke", `{"checkpoint":`+Quote(ref)+`,"input":`+input+`}`, headers...)
}

// MCP posts one request of the older era to /mcp, with no handshake. The params are sent byte for byte.
func (a *Agent) MCP(method, params string, headers ...string) Reply {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%s,"params":%s}`, requestID.Add(1), Quote(method), params)
	return a.Do(http.MethodPost, "/mcp", body, append([]string{"MCP-Protocol-Version", OldEra}, headers...)...)
}

// Call is tools/call through MCP.
func (a *Agent) Call(tool, arguments string, headers ...string) Reply {
	return a.MCP("tools/call", `{"name":`+Quote(tool)+`,"arguments":`+arguments+`}`, headers...)
}

// Tools returns the names on the first page of tools/list.
func (a *Agent) Tools() []string {
	a.node.t.Helper()
	reply := a.MCP("tools/list", `{}`).Want(http.StatusOK, "")
	var names []string
	for _, tool := range elements(reply.Raw("result", "tools")) {
		names = append(names, Get(string(tool), "name"))
	}
	return names
}

// Connect opens a session of the official Go client on /mcp.
func (a *Agent) Connect(era string) *mcp.ClientSession {
	a.node.t.Helper()
	return a.ConnectWith(era, "/mcp", nil)
}

// ConnectWith is Connect with a path and the client's options.
func (a *Agent) ConnectWith(era, path string, options *mcp.ClientOptions) *mcp.ClientSession {
	t := a.node.t
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: a.node.URL + path, HTTPClient: &http.Client{Transport: bearer(a.Token)}}
	sdk := mcp.NewClient(&mcp.Implementation{Name: "kit", Version: "1"}, options)
	session := must(sdk.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: era}))(t)
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != era {
		t.Fatalf("asked for MCP %s and got %s", era, got)
	}
	return session
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(b))
	return client.Transport.RoundTrip(request)
}
