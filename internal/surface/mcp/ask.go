package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

var errNoAnswer = errors.New("the client gave no answer")

// talking wraps the handler of a request during which a service may log, or ask for input.
func talking(handle func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		level, ok := x.logLevel()
		if !ok {
			return
		}
		asks := len(x.client.capabilities) > len("{}") && x.gate.MayBeAsked()
		if level != "" || asks {
			x.caller.Client = &gate.Client{Capabilities: x.client.capabilities}
		}
		if level != "" && x.canStream() {
			x.caller.Client.LogLevel, x.caller.Client.Log = level, func(params []byte) {
				if given, _ := payload.String(payload.Get(params, "level")); slices.Index(logLevels, given) >= slices.Index(logLevels, level) {
					x.out.notify("notifications/message", params)
				}
			}
		}
		switch {
		case x.client.era == modern && payload.Get(x.Params, "requestState") != nil:
			x.rejoin()
		case x.client.era == modern && asks:
			x.converse(handle)
		case asks && x.canStream():
			x.caller.Client.Ask = x.askOnStream
			fallthrough
		default:
			handle(x)
		}
	}
}

// answerKey names what a client owes an answer to. The token's holder is part of it, so that nobody answers for another.
type answerKey struct{ holder, id string }

// askOnStream puts each request to a client of the older era in turn. Its answer comes in a POST of its own.
func (x *exchange) askOnStream(ctx context.Context, requests []byte) (results []byte, _ error) {
	for name, request := range payload.Members(requests) {
		key, answers := answerKey{x.caller.Holder(), "postern/ask/" + rand.Text()}, make(chan []byte, 1)
		id := payload.AppendString(nil, key.id)
		method, _ := payload.String(payload.Get(request, "method"))
		x.asked.Store(key, answers)
		var result []byte
		if x.out.push(mcpwire.AppendEvent(nil, mcpwire.AppendRequest(nil, id, method, payload.Get(request, "params")))) {
			select {
			case result = <-answers:
			case <-ctx.Done():
				x.out.notify("notifications/cancelled", payload.Set(nil, "requestId", id))
			case <-x.r.Context().Done():
			}
		}
		if x.asked.Delete(key); !isObject(result) {
			return nil, errNoAnswer
		}
		results = payload.Set(results, string(name), result)
	}
	return results, nil
}

// answered takes a client's reply to one of those requests.
func (x *exchange) answered() {
	id, _ := payload.String(x.ID)
	if answers, ok := x.asked.LoadAndDelete(answerKey{x.caller.Holder(), id}); ok {
		answers.(chan []byte) <- x.Result
	}
}
