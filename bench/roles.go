package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// roleVariable makes this program one of the servers under test. Each is a
// process of its own, so that its CPU time and memory can be read.
const roleVariable = "BENCH_ROLE"

// play serves a role on args[0], in front of args[1] if it has a target.
func play(role string, args []string) error {
	var (
		handler http.Handler = http.HandlerFunc(echo)
		err     error
	)
	switch role {
	case "proxy", "tuned":
		handler, err = reverseProxy(args[1], role == "tuned")
	case "sdk":
		handler, err = passThrough(args[1])
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", args[0])
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

// echo is an MCP server whose two tools return their arguments.
func echo(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Arguments jsontext.Value `json:"arguments"`
		} `json:"params"`
	}
	if r.Method != http.MethodPost || json.UnmarshalRead(r.Body, &message) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	answer := []byte(`"error":{"code":-32601,"message":"no such method"}`)
	switch message.Method {
	case "tools/call":
		answer = fmt.Appendf(nil, `"result":{"content":[{"type":"text","text":"ok"}],"structuredContent":%s}`, []byte(message.Params.Arguments))
	case "initialize":
		answer = []byte(`"result":{"protocolVersion":"` + protocol + `","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`)
	case "tools/list":
		answer = fmt.Appendf(nil, `"result":{"tools":[{"name":"read","annotations":{"readOnlyHint":true},"inputSchema":%s},
			{"name":"write","annotations":{"destructiveHint":false},"inputSchema":%[1]s}]}`, inputSchema)
	case "ping":
		answer = []byte(`"result":{}`)
	}
	if message.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, []byte(message.ID), answer)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", fmt.Sprint(len(reply)))
	_, _ = w.Write(reply)
}

func pooledTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
}

type buffers struct{ sync.Pool }

func (b *buffers) Get() []byte       { return b.Pool.Get().(*[32 << 10]byte)[:] }
func (b *buffers) Put(buffer []byte) { b.Pool.Put((*[32 << 10]byte)(buffer)) }

// reverseProxy is the yardstick. It reads the body first, as anything that
// means to check a call must, and then checks nothing. Tuned, it also sends headers
// and body in one write and collects garbage as seldom as Postern does.
func reverseProxy(target string, tuned bool) (http.Handler, error) {
	to, err := url.Parse(target)
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(to) },
		Transport:  pooledTransport(),
		BufferPool: &buffers{sync.Pool{New: func() any { return new([32 << 10]byte) }}},
	}
	if tuned {
		debug.SetGCPercent(375)
		proxy.Rewrite = func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			r.Out.Body = r.In.Body // which the transport knows to be in memory
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, max(r.ContentLength, 0))
		if _, err := io.ReadFull(r.Body, body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}), err
}

// passThrough is the least gateway that can be built on the official SDK.
func passThrough(target string) (http.Handler, error) {
	ctx, self := context.Background(), &mcp.Implementation{Name: "pass-through", Version: "1"}
	upstream, err := mcp.NewClient(self, nil).Connect(ctx,
		&mcp.StreamableClientTransport{Endpoint: target, HTTPClient: &http.Client{Transport: pooledTransport()}}, nil)
	if err != nil {
		return nil, err
	}
	server := mcp.NewServer(self, nil)
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return upstream.CallTool(ctx, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true}), nil
}
