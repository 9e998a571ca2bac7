package mcp

import (
	"context"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

// codeNoResource is the older era's code for a URI that names nothing.
const codeNoResource = -32002

func listProse(list string) func(*exchange) {
	return func(x *exchange) {
		listed, err := x.gate.ListProse(x.r.Context(), x.caller, list)
		x.page(list, listed, err)
	}
}

// named reads the member of params that says what is asked for. If it is empty, it has answered.
func (x *exchange) named(member string) string {
	name, _ := payload.String(payload.Get(x.Params, member))
	if name == "" {
		x.reject(mcpwire.CodeInvalidParams, x.Method+" needs params."+member+".", nil)
	} else if !x.mirrors(mcpwire.HeaderName, name) {
		return ""
	}
	return name
}

func (x *exchange) getPrompt() {
	if name := x.named("name"); name != "" {
		x.read(gate.Call{Prompt: name, Input: x.arguments})
	}
}

func (x *exchange) readResource() {
	if uri := x.named("uri"); uri != "" {
		x.read(gate.Call{URI: uri})
	}
}

func (x *exchange) complete() {
	call := gate.Call{Completion: true, Input: payload.Delete(payload.Delete(x.Params, "_meta"), "ref")}
	switch ref := payload.Get(x.Params, "ref"); string(payload.Get(ref, "type")) {
	case `"ref/prompt"`:
		call.Prompt, _ = payload.String(payload.Get(ref, "name"))
	case `"ref/resource"`:
		call.URI, _ = payload.String(payload.Get(ref, "uri"))
	}
	if call.Prompt+call.URI == "" {
		x.reject(mcpwire.CodeInvalidParams, "completion/complete needs a ref to a prompt or a resource template.", nil)
		return
	}
	x.read(call)
}

// cancellable gives the context of a call. In the older era, hanging up cancels nothing and a notification does.
func (x *exchange) cancellable() (ctx context.Context, done func()) {
	if x.client.era == modern {
		return x.r.Context(), func() {}
	}
	return x.running.start(context.WithoutCancel(x.r.Context()), x.callKey(x.ID))
}

func (x *exchange) read(call gate.Call) {
	ctx, done := x.cancellable()
	defer done()
	call.Caller, call.Progress = x.caller, x.progress()
	reply, err := x.gate.Invoke(ctx, call)
	if err != nil && gate.AsRefusal(err).AwaitsUser && x.client.opensPages() {
		x.continueCall(ctx, &call, gate.AsRefusal(err))
		return
	}
	x.answerRead(&call, &reply, err)
}

// answerRead sends the gate's answer to anything but a tool call. Only those have a result that can say "no".
func (x *exchange) answerRead(call *gate.Call, reply *gate.Reply, err error) {
	refusal := surface.Outcome(reply, err)
	switch {
	case refusal == nil && reply.Fault && call.Completion && string(payload.Get(reply.Result, "code")) == strconv.Itoa(mcpwire.CodeMethodNotFound):
		x.result([]byte(`{"completion":{"values":[]}}`)) // Postern declares completions for all its services
	case refusal == nil && reply.Fault:
		if code := string(payload.Get(reply.Result, "code")); x.client.era == modern && code == strconv.Itoa(codeNoResource) {
			reply.Result = payload.Set(reply.Result, "code", []byte(strconv.Itoa(mcpwire.CodeInvalidParams)))
		}
		x.answerCall(reply, nil, false)
	case refusal == nil:
		x.result(withWarning(x.readResult(reply), reply.Warning))
	case refusal.Code == gate.Unauthenticated, refusal.Code == gate.RateLimited && refusal.Command == "":
		x.refuse(refusal)
	case refusal.Code == gate.UnknownCheckpoint:
		code, data := mcpwire.CodeInvalidParams, surface.Member([]byte(`{"code":"unknown_checkpoint"`), "uri", call.URI)
		if x.client.era == legacy && call.URI != "" && !call.Completion {
			code = codeNoResource
		}
		x.fail(http.StatusOK, code, "unknown_checkpoint: No such prompt or resource. List them to see which you can read.", append(data, '}'))
	case refusal.Code == gate.InvalidInput:
		x.fail(http.StatusOK, mcpwire.CodeInvalidParams, refusal.Error(), facts(refusal))
	default:
		x.fail(http.StatusOK, codeRefused, refusal.Error(), facts(refusal))
	}
}

func (x *exchange) readResult(reply *gate.Reply) []byte {
	// Whatever the service says, a cache would outlast a revocation, and could serve another caller.
	result := payload.Delete(payload.Delete(reply.Result, "ttlMs"), "cacheScope")
	if x.client.era == modern && x.Method == "resources/read" {
		result = payload.Set(payload.Set(result, "ttlMs", []byte("0")), "cacheScope", []byte(`"private"`))
	}
	if reply.Untrusted {
		result = withMeta(result, gate.MetaUntrusted, []byte("true"))
	}
	return result
}
