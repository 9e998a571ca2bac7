package mcp

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	metaRequestKey = "postern/request-key"

	// uncached goes on results that depend on the caller, and that any revision can change.
	uncached = `"ttlMs":0,"cacheScope":"private"`
	// pageSize is large because many clients read only the first page.
	pageSize = 8 << 20
)

func (x *exchange) listTools() {
	listed, err := x.gate.List(x.r.Context(), x.caller)
	x.page(gate.Tools, listed, err)
}

// page answers with the part of a list that the request's cursor asks for.
func (x *exchange) page(list string, listed []gate.Listed, err error) {
	if err != nil {
		x.refuse(gate.AsRefusal(err))
		return
	}
	listed, own := unlisted(listed)
	next := 0
	if cursor, _ := payload.String(payload.Get(x.Params, "cursor")); cursor != "" {
		// The cursor names the page's first checkpoint, so a list that changes meanwhile skips nothing unnoticed.
		for next < len(listed) && listed[next].Checkpoint != cursor {
			next++
		}
		if next == len(listed) {
			x.fail(http.StatusOK, mcpwire.CodeInvalidParams, "The cursor is not valid, or the list has changed. List again from the start.", nil)
			return
		}
	}
	buffer := surface.NewBuffer()
	defer buffer.Release()
	page := append(buffer.Bytes, `{"`+list+`":[`...)
	for ; next < len(listed) && len(page) < pageSize; next++ {
		page = append(append(page, x.client.tool(listed[next].Tool)...), ',')
	}
	if next < len(listed) {
		page[len(page)-1] = ']'
		page = surface.Member(page, "nextCursor", listed[next].Checkpoint)
	} else {
		for i := 0; list == gate.Tools && i < len(own); i++ {
			page = append(own[i].appendDefinition(page), ',')
		}
		page = append(bytes.TrimSuffix(page, []byte(",")), ']')
	}
	if x.client.era == modern {
		page = append(page, ","+uncached...)
	}
	buffer.Bytes = append(page, '}')
	x.result(buffer.Bytes)
}

func (x *exchange) callTool() {
	call := gate.Call{Caller: x.caller, Input: x.arguments}
	if call.Tool, _ = payload.String(payload.Get(x.Params, "name")); call.Tool == "" {
		x.reject(mcpwire.CodeInvalidParams, "tools/call needs the tool's name.", nil)
		return
	}
	if !x.mirrors(mcpwire.HeaderName, call.Tool) {
		return
	}
	if key := surface.Input(payload.Get(x.meta, metaRequestKey)); key != nil {
		// Running without a key that was meant would lose the protection unnoticed.
		if call.Key, _ = payload.String(key); call.Key == "" {
			x.invalidCall("The request key, " + metaRequestKey + ", must be a string that is not empty.")
			return
		}
	}
	ctx, done := x.cancellable()
	defer done()
	if own := ownToolNamed(call.Tool); own != nil {
		own.call(ctx, x)
		return
	}
	call.Progress = x.progress()
	if call.Tool == callByName {
		if problem := unwrap(&call); problem != "" {
			x.invalidCall(problem)
			return
		}
	} else if x.client.era == modern {
		call.Vet = x.vetParams
	}
	reply, err := x.gate.Invoke(ctx, call)
	if x.mismatched && err != nil && gate.AsRefusal(err).Code == gate.InvalidInput {
		refusal := gate.AsRefusal(err)
		x.fail(http.StatusBadRequest, mcpwire.CodeHeaderMismatch, refusal.Message, facts(refusal))
		return
	}
	if err != nil && gate.AsRefusal(err).AwaitsUser && x.client.opensPages() {
		x.continueCall(ctx, &call, gate.AsRefusal(err))
		return
	}
	x.answerCall(&reply, err, call.Key != "")
}

// vetParams checks the arguments that a tool wants repeated in headers.
func (x *exchange) vetParams(tool []byte) (problem string) {
	params, _ := mcpwire.Params(tool) // broken annotations ask for no header
	for _, param := range params {
		if x.mismatched = !param.Matches(x.r.Header[param.Header], x.arguments); x.mismatched {
			return mismatch(param.Header)
		}
	}
	return ""
}

// progress returns what relays a call's progress, or nil if the client asked for none.
func (x *exchange) progress() func([]byte) {
	if surface.Input(payload.Get(x.meta, "progressToken")) == nil || !x.canStream() {
		return nil
	}
	return func(params []byte) {
		// Each round of a conversation has a token of its own.
		if token := surface.Input(payload.Get(x.meta, "progressToken")); token != nil {
			x.out.notify("notifications/progress", payload.Set(params, "progressToken", token))
		}
	}
}

// answerCall sends the gate's answer. The handle is added only for a caller
// that knows of Postern; any other gets the target's result untouched.
func (x *exchange) answerCall(reply *gate.Reply, err error, handle bool) {
	surface.Warn(x.out.w, reply.Warning)
	if refusal := surface.Outcome(reply, err); refusal != nil {
		x.refuseCall(refusal)
		return
	}
	if reply.Fault {
		status := http.StatusOK
		if x.client.era == modern && string(payload.Get(reply.Result, "code")) == strconv.Itoa(mcpwire.CodeMissingCapability) {
			status = http.StatusBadRequest
		}
		if reply.Untrusted {
			reply.Result = faultAsData(reply.Result)
		}
		x.out.reply(status, mcpwire.AppendFault(nil, x.ID, reply.Result))
		return
	}
	result := x.client.toolResult(reply)
	if handle {
		result = withMeta(result, metaStatus, commandFacts(reply))
	}
	x.result(withWarning(result, reply.Warning))
}

func (x *exchange) invalidCall(message string) {
	x.refuseCall(surface.Refuse(x.r, x.gate, x.caller, gate.InvalidInput, message))
}

// refuseCall puts a refusal where the model will read it, if it is the model that can act on it.
func (x *exchange) refuseCall(refusal *gate.Refusal) {
	switch {
	case refusal.Code == gate.Unauthenticated, refusal.Code == gate.RateLimited && refusal.Command == "":
		x.refuse(refusal) // the token's trouble, not the call's
	case refusal.Code == gate.UnknownCheckpoint && refusal.Status != "": // with none, it is about a command that may have run
		// Nothing of the refusal is used, so that nothing can tell a hidden tool from an absent one.
		x.fail(http.StatusOK, mcpwire.CodeInvalidParams,
			"unknown_checkpoint: Unknown tool. The call did not run. List the tools to see which you can call.", []byte(`{"code":"unknown_checkpoint"}`))
	default:
		x.result(refusalResult(refusal))
	}
}
