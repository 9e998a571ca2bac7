package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"iter"
	"net/http"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

// conversation is one call of a client of the newer era, across its requests.
// The call runs as a coroutine, which is suspended where a service asks for
// input. A retry resumes it there, so nothing is admitted or sent a second time.
type conversation struct {
	call    *exchange // answers the request that is open
	resume  func() (question, bool)
	abandon func()
	cancel  context.CancelFunc
	answers []byte
}

type question struct {
	ctx      context.Context // ends when the gate stops waiting
	requests []byte
}

// roundKey names a suspended call. A state is random, works once, and only for the same holder and request.
type roundKey struct {
	answerKey
	request [sha256.Size]byte
}

func (x *exchange) roundKey(state string) roundKey {
	name, _ := payload.String(payload.Get(x.Params, "name"))
	uri, _ := payload.String(payload.Get(x.Params, "uri"))
	arguments, _ := payload.Parse(x.arguments) // bad ones match no call that was admitted
	if arguments == nil && x.arguments == nil {
		arguments = map[string]any{}
	}
	return roundKey{answerKey{x.caller.Holder(), state}, sha256.Sum256(payload.Canonical(nil, []any{x.r.URL.Path, x.Method, name, uri, arguments}))}
}

// responses reads inputResponses, which may be absent. If it is not ok, it has answered.
func (x *exchange) responses() (responses []byte, ok bool) {
	responses = payload.Get(x.Params, "inputResponses")
	ok = responses == nil || isObject(responses)
	for _, response := range payload.Members(responses) {
		ok = ok && isObject(response)
	}
	if !ok {
		x.reject(mcpwire.CodeInvalidParams, "inputResponses must be an object of results.", nil)
	}
	return responses, ok
}

func (x *exchange) converse(handle func(*exchange)) {
	answers, ok := x.responses()
	if !ok {
		return
	}
	first := *x
	ctx, cancel := context.WithCancel(context.WithoutCancel(x.r.Context()))
	c := &conversation{call: x, cancel: cancel, answers: answers}
	x.r = x.r.WithContext(ctx)
	c.resume, c.abandon = iter.Pull(func(suspend func(question) bool) {
		x.caller.Client.Ask = func(ctx context.Context, requests []byte) ([]byte, error) {
			// A client may answer ahead, and is asked again for as long as an answer is missing.
			for {
				if results := c.take(requests); results != nil {
					return results, nil
				} else if !suspend(question{ctx, requests}) {
					return nil, errNoAnswer
				}
			}
		}
		handle(x)
	})
	c.advance(&first)
}

// take uses up the answers, and returns those to requests if none is missing.
func (c *conversation) take(requests []byte) (results []byte) {
	answers := c.answers
	c.answers = nil
	for name := range payload.Members(requests) {
		result := payload.Get(answers, string(name))
		if result == nil {
			return nil
		}
		results = payload.Set(results, string(name), result)
	}
	return results
}

// rejoin continues the call that a retry's state names.
func (x *exchange) rejoin() {
	answers, ok := x.responses()
	if ok {
		_, ok = x.authenticate()
	}
	if !ok {
		return
	}
	state, _ := payload.String(payload.Get(x.Params, "requestState"))
	suspended, ok := x.asked.LoadAndDelete(x.roundKey(state))
	if !ok {
		const message = "The requestState is not that of this request, or is used up, has expired or is another node's. " +
			"This retry was not sent, but the call that it continues may have had an effect."
		x.fail(http.StatusBadRequest, mcpwire.CodeInvalidParams, message, facts(surface.Refuse(x.r, x.gate, x.caller, gate.InvalidInput, message)))
		return
	}
	c := suspended.(*conversation)
	c.answers = answers
	c.advance(x)
}

// advance runs the call on behalf of x, until it has answered x or needs input.
func (c *conversation) advance(x *exchange) {
	c.call.out, c.call.ID, c.call.meta = x.out, x.ID, x.meta
	detach := context.AfterFunc(x.r.Context(), c.cancel)
	q, asks := c.resume()
	if detach(); !asks {
		c.cancel()
		return
	}
	out, state := c.call.out, rand.Text()
	c.call.out = outlet{w: nobody{}}
	key := x.roundKey(state)
	x.asked.Store(key, c)
	context.AfterFunc(q.ctx, func() {
		if _, waiting := x.asked.LoadAndDelete(key); waiting {
			c.abandon()
			c.cancel()
		}
	})
	result := payload.Set([]byte(`{"resultType":"input_required","requestState":"`+state+`"}`), "inputRequests", q.requests)
	out.reply(http.StatusOK, mcpwire.AppendResult(nil, x.ID, result))
}

// nobody takes the answer of a call whose client has not come back.
type nobody struct{}

func (nobody) Header() http.Header         { return http.Header{} }
func (nobody) Write(b []byte) (int, error) { return len(b), nil }
func (nobody) WriteHeader(int)             {}
