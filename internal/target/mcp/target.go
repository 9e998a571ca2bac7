// Package mcp calls MCP servers of both protocol eras, over stdio, Streamable HTTP and the older HTTP+SSE.
package mcp

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/child"
	"github.com/postern/postern/service"
)

// Options say how to reach one server. Every reference in them has been expanded.
type Options struct {
	URL     *url.URL // nil for a child
	Headers map[string]string
	Access  target.Access
	Child   child.Spec
	Limit   int // bytes of one result
	Log     *slog.Logger
	// Clean makes a server's text fit for a log or an error. Text is shortened only afterwards, since a part of a
	// credential would not be recognized.
	Clean func(string) string
	// Discreet, if set, reports whether the service handles withheld values. Its child's standard error is then not logged.
	Discreet func() bool
	// Changed is called, and must not block, when the server's definitions may have changed or the connection is lost.
	// A call that ends after a change notice on the same stream ends after Changed has returned. It may be nil.
	Changed func()

	MayAsk, URIPrefixes []string // as the service is configured
}

// Target is one connection to a server, shared by all callers.
type Target struct {
	options Options
	ids     atomic.Int64
	logging atomic.Bool // the server has been told to send log messages

	mu     sync.Mutex // held by Discover and Close; Call follows a Discover, after which link and server are fixed
	link   link
	server server
}

// link carries messages over one transport.
type link interface {
	// exchange sends a request at most once, unless it is repeatable, and waits for its reply.
	exchange(ctx context.Context, r *request) (mcpwire.Message, error)
	// send sends a notification or a reply.
	send(ctx context.Context, message []byte) error
	close()
	shared() *inbox
}

// request is a JSON-RPC request on its way out. Its id is also its progress token.
type request struct {
	id         int64
	method     string
	body       []byte
	modern     bool
	repeatable bool
	call       *target.Request // nil unless the request is on behalf of a caller
	behalf     *target.Request // whose credentials go with it
	via        *waiter         // set while another goroutine than that in Call reads its stream
	name       string          // of what is called
}

func (r *request) progress() func([]byte) {
	if r.call == nil {
		return nil
	}
	return r.call.Progress
}

// New returns a target that has not connected yet.
func New(options Options) *Target { return &Target{options: options} }

const (
	clientInfo = `{"name":"postern","version":"1"}`
	// modernMeta is followed by the capabilities.
	modernMeta = `"` + mcpwire.MetaProtocolVersion + `":"` + mcpwire.Modern + `","` + mcpwire.MetaClientInfo + `":` + clientInfo +
		`,"` + mcpwire.MetaClientCapabilities + `":`
)

// ask builds a request of Postern's own from the members of its params.
func (t *Target) ask(modern bool, method, members string) *request {
	if modern && members != "" {
		members += ","
	}
	if modern {
		members += `"_meta":{` + modernMeta + declared(t.options.MayAsk) + `}`
	}
	r := &request{id: t.ids.Add(1), method: method, modern: modern, repeatable: true}
	r.body = mcpwire.AppendRequest(nil, strconv.AppendInt(nil, r.id, 10), method, []byte("{"+members+"}"))
	return r
}

// Call runs a tool, or asks for what else the request names.
func (t *Target) Call(ctx context.Context, call *target.Request) (target.Result, error) {
	switch {
	case t.link == nil:
		return target.Result{}, target.NotSent(errors.New("not connected"))
	case call.Watch != nil:
		return t.subscribe(ctx, call)
	case call.Client.Log != nil:
		t.wantLogs(ctx)
	}
	reply, err := t.link.exchange(ctx, t.request(call, nil))
	if err != nil {
		return target.Result{}, err
	}
	result, unfinished, err := t.result(reply)
	if unfinished {
		return t.converse(ctx, call, reply.Result)
	}
	return result, err
}

// request builds a caller's request. More is further members of its params, each after a comma.
func (t *Target) request(call *target.Request, more []byte) *request {
	r := &request{id: t.ids.Add(1), method: methodOf(call), modern: t.server.modern, repeatable: !call.Checkpoint.Writes(), call: call, behalf: call}
	b := make([]byte, 0, len(call.Input)+len(more)+len(call.Checkpoint.Name)+len(modernMeta)+288)
	b = strconv.AppendInt(append(b, `{"jsonrpc":"2.0","id":`...), r.id, 10)
	b = append(append(append(b, `,"method":"`...), r.method...), `","params":{`...)
	b = append(append(r.appendSubject(b), more...), `,"_meta":{`...)
	if r.modern {
		if b = append(b, modernMeta...); call.Client.Capabilities == nil {
			b = append(b, "{},"...)
		} else {
			b = append(append(b, call.Client.Capabilities...), ',')
		}
		if call.Client.Log != nil {
			b = append(payload.AppendString(append(b, `"`+mcpwire.MetaLogLevel+`":`...), call.Client.LogLevel), ',')
		}
	}
	if call.Progress != nil {
		b = append(strconv.AppendInt(append(b, `"progressToken":`...), r.id, 10), ',')
	}
	if _, inHeader := t.link.(*streamable); call.Assertion != "" && !inHeader {
		b = append(payload.AppendString(append(b, `"`+service.AssertionMeta+`":`...), call.Assertion), ',')
	}
	if call.Traceparent != "" {
		b = payload.AppendString(append(b, `"traceparent":`...), call.Traceparent)
	}
	r.body = append(bytes.TrimSuffix(b, []byte(",")), "}}}"...)
	return r
}

// result takes out of a reply what belongs to the server's era, since the caller's may be another.
func (t *Target) result(reply mcpwire.Message) (result target.Result, unfinished bool, err error) {
	result = target.Result{Body: reply.Result}
	if reply.Error != nil {
		result = target.Result{Body: reply.Error, Failed: true, Fault: true}
	}
	body := result.Body
	switch {
	case len(body) > t.options.Limit:
		return target.Result{}, false, target.ErrTooLarge
	case body[0] != '{':
		return target.Result{}, false, errors.New("the server's result is not an object")
	case result.Fault:
		return result, false, nil
	}
	var kind, meta []byte
	for name, value := range payload.Members(body) {
		switch string(name) {
		case "isError":
			result.Failed = string(value) == "true"
		case "resultType":
			kind = value
		case "_meta":
			meta = value
		}
	}
	if kind != nil {
		if name, _ := payload.String(kind); name == "input_required" {
			return target.Result{}, true, nil
		} else if name != "complete" && t.server.modern {
			return target.Result{}, false, errors.New("the server's result has a resultType that was not agreed")
		}
		result.Body = payload.Delete(result.Body, "resultType")
	}
	if payload.Get(meta, mcpwire.MetaServerInfo) != nil {
		if meta = payload.Delete(meta, mcpwire.MetaServerInfo); bytes.IndexByte(meta, '"') < 0 {
			result.Body = payload.Delete(result.Body, "_meta")
		} else {
			result.Body = payload.Set(result.Body, "_meta", meta)
		}
	}
	return result, false, nil
}

// Close ends the session, or the child and all that it started.
func (t *Target) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.link != nil {
		t.link.close()
	}
	return nil
}
