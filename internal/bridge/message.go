package bridge

import (
	"bytes"
	"context"
	"net/http"
	"sync/atomic"

	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

// message is a line from the client. It is not checked here: Postern refuses and audits a bad one.
type message struct {
	raw     []byte
	id      []byte
	method  string
	version string // set only in the newer era

	stop      context.CancelFunc
	cancelled atomic.Bool
}

func newMessage(raw []byte) *message {
	m := &message{raw: raw, id: mcpwire.FindID(raw)}
	m.method, _ = payload.String(payload.Get(raw, "method"))
	if m.method == "" && (payload.From(raw, "result") != nil || payload.From(raw, "error") != nil) {
		m.id = nil // it answers a request of Postern's, and wants no reply
	}
	if version, _ := payload.String(payload.Get(raw, "params", "_meta", mcpwire.MetaProtocolVersion)); mcpwire.IsModern(version) {
		m.version = version
	}
	return m
}

// request gives m the headers that HTTP needs and stdio has no place for. With no m, it opens the older era's stream.
func (b *bridge) request(ctx context.Context, m *message) (*http.Request, error) {
	token, err := b.token()
	if err != nil {
		return nil, err
	}
	method := http.MethodPost
	if m == nil {
		method, m = http.MethodGet, &message{}
	}
	r, err := http.NewRequestWithContext(ctx, method, b.url, bytes.NewReader(m.raw))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	if b.device != nil {
		proof, err := b.device.Prove(dpop.Request{Method: method, URL: b.url, Token: token})
		if err != nil {
			return nil, err
		}
		r.Header.Set("Authorization", "DPoP "+token)
		r.Header.Set("DPoP", proof)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if m.version == "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.version != "" && m.method != "initialize" {
			r.Header.Set(mcpwire.HeaderVersion, b.version)
			r.Header.Set(mcpwire.HeaderSession, b.session)
		}
		return r, nil
	}
	r.Header.Set(mcpwire.HeaderVersion, mcpwire.EncodeHeader(m.version))
	r.Header.Set(mcpwire.HeaderMethod, mcpwire.EncodeHeader(m.method))
	name, named := payload.String(payload.Get(m.raw, "params", "name"))
	if !named {
		name, named = payload.String(payload.Get(m.raw, "params", "uri"))
	}
	if named {
		r.Header.Set(mcpwire.HeaderName, mcpwire.EncodeHeader(name))
	}
	if m.method == "tools/call" {
		for _, param := range b.paramsOf(ctx, m, name) {
			if value, ok := param.Value(payload.Get(m.raw, "params", "arguments")); ok {
				r.Header.Set(param.Header, mcpwire.EncodeHeader(value))
			}
		}
	}
	return r, nil
}

// paramsOf finds the arguments that a tool wants repeated in headers. If the
// client has not listed the tool, the bridge does so first: it could not mend the call afterwards.
func (b *bridge) paramsOf(ctx context.Context, call *message, tool string) []mcpwire.Param {
	params := []byte(`{"_meta":` + string(payload.Get(call.raw, "params", "_meta")) + `}`)
	for more := true; ; {
		b.mu.Lock()
		found, known := b.params[tool]
		b.mu.Unlock()
		if known || !more {
			return found
		}
		more = false
		list := newMessage(mcpwire.AppendRequest(nil, []byte("0"), "tools/list", params))
		// If this fails, so will the call, and its error says why.
		_ = b.exchange(ctx, list, nil, func(reply []byte) {
			if cursor := payload.Get(reply, "result", "nextCursor"); cursor != nil && !bytes.Equal(cursor, payload.Get(params, "cursor")) {
				params, more = payload.Set(params, "cursor", cursor), true
			}
		})
	}
}

// learn keeps from Postern's answer to m what later requests need.
func (b *bridge) learn(m *message, header http.Header, answer []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case m == nil:
	case m.method == "initialize":
		b.session = header.Get(mcpwire.HeaderSession)
		b.version, _ = payload.String(payload.Get(answer, "result", "protocolVersion"))
	case m.method == "resources/subscribe", m.method == "resources/unsubscribe", m.method == "logging/setLevel":
		uri, _ := payload.String(payload.Get(m.raw, "params", "uri"))
		if delete(b.standing, uri); m.method != "resources/unsubscribe" && payload.Get(answer, "result") != nil {
			b.standing[uri] = m
		}
	case m.method == "tools/list" && m.version != "":
		if b.params == nil {
			b.params = map[string][]mcpwire.Param{}
		}
		for tool := range payload.Elements(payload.Get(answer, "result", "tools")) {
			name, _ := payload.String(payload.Get(tool, "name"))
			b.params[name], _ = mcpwire.Params(tool) // broken annotations ask for no header
		}
	}
}

// forget drops what was learnt of tools, which may have changed.
func (b *bridge) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.params = nil
}
