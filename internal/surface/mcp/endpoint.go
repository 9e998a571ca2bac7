// Package mcp serves MCP over Streamable HTTP, in both protocol eras. A request
// carries all that is needed to answer it, so any node can take any request.
package mcp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	name     = "mcp"
	maxBatch = 100
)

type endpoint struct {
	gate       *gate.Gate
	running    running
	streams    counts
	subscribed counts
	asked      sync.Map // what waits for a client's answer, by answerKey or roundKey
	levels     *lru.Cache[callKey, string]

	mu          sync.Mutex
	subscribers map[callKey]*subscriber
}

// Register adds /mcp and /mcp/{task} to mux.
func Register(mux *http.ServeMux, g *gate.Gate) {
	e := &endpoint{gate: g, subscribers: map[callKey]*subscriber{}}
	e.levels, _ = lru.New[callKey, string](rememberedLevels) // fails only for a size below 1
	mux.Handle("/mcp", e)
	mux.Handle("/mcp/{$}", e)
	mux.Handle("/mcp/{task}", e)
	mux.Handle("/mcp/{task}/{$}", e)
}

// era is a set of protocol eras.
type era uint8

const (
	legacy era = 1 << iota
	modern
)

// methods holds the requests that Postern answers. Each authenticates its caller through the gate.
var methods = map[string]struct {
	eras   era
	handle func(*exchange)
}{
	"initialize":           {legacy, (*exchange).initialize},
	"ping":                 {legacy, (*exchange).ping},
	"server/discover":      {modern, (*exchange).discover},
	"subscriptions/listen": {modern, (*exchange).listen},
	"tools/list":           {legacy | modern, (*exchange).listTools},
	"tools/call":           {legacy | modern, talking((*exchange).callTool)},

	"prompts/list":             {legacy | modern, listProse(gate.Prompts)},
	"prompts/get":              {legacy | modern, talking((*exchange).getPrompt)},
	"resources/list":           {legacy | modern, listProse(gate.Resources)},
	"resources/templates/list": {legacy | modern, listProse(gate.Templates)},
	"resources/read":           {legacy | modern, talking((*exchange).readResource)},
	"resources/subscribe":      {legacy, (*exchange).subscribe},
	"resources/unsubscribe":    {legacy, (*exchange).unsubscribe},
	"completion/complete":      {legacy | modern, (*exchange).complete},
	"logging/setLevel":         {legacy, (*exchange).setLevel},
}

// exchange is one message and the way back to its sender.
type exchange struct {
	*endpoint
	mcpwire.Message
	r         *http.Request
	out       outlet
	caller    gate.Caller
	client    client
	arguments []byte // cut out of Params, and not yet checked
	meta      []byte

	mismatched bool // an Mcp-Param header disagrees with the arguments
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{endpoint: e, r: r, out: outlet{w: w}, caller: surface.Caller(r, name)}
	switch r.Method {
	case http.MethodPost:
		x.post()
	case http.MethodGet:
		x.get()
	default:
		// DELETE too: Postern keeps nothing for a session, so there is nothing to end.
		x.notAllowed("GET, POST")
	}
}

func (x *exchange) notAllowed(allow string) {
	if _, ok := x.authenticate(); ok {
		x.out.w.Header().Set("Allow", allow)
		x.fail(http.StatusMethodNotAllowed, mcpwire.CodeInvalidRequest, "This is an MCP endpoint (Streamable HTTP). POST a JSON-RPC message to it.", nil)
	}
}

func (x *exchange) post() {
	body, refusal := surface.ReadBody(x.r, x.gate, x.caller)
	switch {
	case refusal != nil && refusal.Code == gate.TooLarge:
		x.tooLarge(body, refusal)
	case refusal != nil:
		x.refuse(refusal)
	case mcpwire.IsBatch(body):
		x.batch(body)
	default:
		x.serve(body)
	}
}

// parse only skips a call's arguments: the gate checks them, so that bad ones
// are refused and audited as that call.
func (x *exchange) parse(raw []byte) (err error) {
	rest, arguments := payload.Cut(raw, "params", "arguments")
	x.Message, err = mcpwire.Parse(rest)
	x.arguments, x.meta = surface.Input(arguments), payload.Get(x.Params, "_meta")
	return err
}

// serve answers one message.
func (x *exchange) serve(raw []byte) {
	if err := x.parse(raw); err != nil {
		x.malformed(raw, err)
		return
	}
	if !x.IsRequest() {
		x.notice()
		return
	}
	if !x.identify() {
		return
	}
	if method := methods[x.Method]; method.eras&x.client.era != 0 {
		method.handle(x)
	} else if _, ok := x.authenticate(); ok {
		status := http.StatusOK // to an older client, 404 means that its session has ended
		if x.client.era == modern {
			status = http.StatusNotFound
		}
		x.fail(status, mcpwire.CodeMethodNotFound, fmt.Sprintf("Method not found: %.64q.", x.Method), nil)
	}
}

func (x *exchange) malformed(raw []byte, err error) {
	if _, whole := mcpwire.Parse(raw); whole != nil {
		err = whole // whose position is the one that the caller can find
	}
	code := mcpwire.CodeInvalidRequest
	if errors.Is(err, mcpwire.ErrSyntax) {
		code = mcpwire.CodeParse
	}
	x.ID = mcpwire.FindID(raw)
	x.reject(code, "The message is "+err.Error()+".", nil)
}

// notice takes a message that wants no reply.
func (x *exchange) notice() {
	if _, ok := x.authenticate(); !ok {
		return
	}
	if x.Method == "notifications/cancelled" {
		x.running.cancel(x.callKey(payload.Get(x.Params, "requestId")))
	} else if x.IsResponse() {
		x.answered()
	}
	x.out.accept()
}

// batch answers the messages of a batch in turn, so that only one result is held at a time.
func (x *exchange) batch(body []byte) {
	parts, err := mcpwire.Split(body)
	switch version := x.r.Header.Get(mcpwire.HeaderVersion); {
	case err != nil:
		x.malformed(nil, err)
	case version > lastWithBatches:
		x.reject(mcpwire.CodeInvalidRequest, "MCP has no batches after "+lastWithBatches+". Send each message by itself.", nil)
	case len(parts) > maxBatch:
		x.reject(mcpwire.CodeInvalidRequest, fmt.Sprintf("A batch holds at most %d messages.", maxBatch), nil)
	default:
		warning, ok := x.authenticate()
		if !ok {
			return
		}
		surface.Warn(x.out.w, warning)
		x.out.batch = true
		for _, part := range parts {
			each := *x
			each.serve(part)
			x.out = each.out
		}
		x.out.endBatch()
	}
}

// tooLarge lets an authenticated caller finish sending, and looks for the id at
// both ends of the message, so that the model is told and the session lives on.
func (x *exchange) tooLarge(read []byte, refusal *gate.Refusal) {
	if x.r.ContentLength <= surface.Drain {
		var ends mcpwire.TooLargeError
		_, _ = ends.Write(read)
		_, _ = io.CopyN(&ends, x.r.Body, surface.Drain)
		x.ID = ends.ID()
		x.Method, _ = payload.String(payload.Get(ends.Head, "method"))
	}
	if x.ID == nil || x.Method != "tools/call" {
		x.refuse(refusal)
		return
	}
	if mcpwire.IsModern(x.r.Header.Get(mcpwire.HeaderVersion)) {
		x.client.era = modern
	}
	x.refuseCall(refusal)
}

// authenticate is for messages that reach no other method of the gate. If it is not ok, it has answered.
func (x *exchange) authenticate() (warning string, ok bool) {
	warning, err := x.gate.Authenticate(x.r.Context(), x.caller)
	if err != nil {
		x.refuse(gate.AsRefusal(err))
	}
	return warning, err == nil
}
