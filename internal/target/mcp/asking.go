package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

const (
	// maxRounds bounds the input_required results of one call.
	maxRounds = 32
	// lingers is how long a call that nobody waits for any more is taken to be able to ask.
	lingers = 10 * time.Minute
)

// declared is the client capabilities of a service that may ask for these. Servers vary their lists by them, so
// pinning and serving declare the same.
func declared(mayAsk []string) string {
	capabilities := []byte("{}")
	for _, kind := range mayAsk {
		value := "{}"
		if kind == "elicitation" {
			value = `{"form":{},"url":{}}`
		}
		capabilities = payload.Set(capabilities, kind, []byte(value))
	}
	return string(capabilities)
}

// converse answers a server of the newer era, round after round, until it has a result. A round goes out only in
// answer to the server's word that the call is unfinished, and once.
func (t *Target) converse(ctx context.Context, call *target.Request, asked []byte) (target.Result, error) {
	for round := 1; ; round++ {
		var more []byte
		var err error
		switch requests := payload.Get(asked, "inputRequests"); {
		case round > maxRounds:
			err = errors.New("it asked too many times")
		case bytes.IndexByte(requests, ':') >= 0:
			more, err = ask(call, requests)
			more = append([]byte(`,"inputResponses":`), more...)
		case !sleep(ctx, time.Duration(round)*50*time.Millisecond): // it is busy, and wants only its state back
			return target.Result{}, ctx.Err()
		}
		if err != nil {
			message := payload.AppendString(nil, "The service needs more input, so the call did not finish: "+err.Error()+".")
			return target.Result{Body: payload.Set([]byte(`{"code":-32603}`), "message", message), Failed: true, Fault: true}, nil
		}
		if state := payload.Get(asked, "requestState"); state != nil {
			more = append(append(more, `,"requestState":`...), state...)
		}
		if call.Assert != nil {
			call.Assertion = call.Assert()
		}
		reply, err := t.link.exchange(ctx, t.request(call, more))
		if errors.Is(err, target.ErrNotSent) {
			// An earlier round did arrive, so nothing may take the call for unsent and start it again.
			err = fmt.Errorf("round %d failed: %s", round+1, err.Error())
		}
		if err != nil {
			return target.Result{}, err
		}
		result, unfinished, err := t.result(reply)
		if !unfinished {
			return result, err
		}
		asked = reply.Result
	}
}

func ask(call *target.Request, requests []byte) ([]byte, error) {
	if call == nil || call.Client.Ask == nil {
		return nil, errors.New("nobody can be asked")
	}
	return call.Client.Ask(requests)
}

// asked handles a request from a server of the older era.
func (in *inbox) asked(m mcpwire.Message, own *request) {
	// The bytes are the reader's, which goes on meanwhile.
	id, requests := bytes.Clone(m.ID), payload.Set(nil, "request", mcpwire.AppendRequest(nil, nil, m.Method, m.Params))
	refuse := func(code int, err error) {
		in.errand(mcpwire.AppendError(nil, id, code, "Postern: "+err.Error()+".", nil))
	}
	kind, _, _ := strings.Cut(m.Method, "/")
	relay := func(call *target.Request) {
		if results, err := ask(call, requests); err != nil && !slices.Contains(in.options.MayAsk, kind) {
			refuse(mcpwire.CodeMethodNotFound, err)
		} else if err != nil {
			refuse(mcpwire.CodeInternal, err)
		} else {
			in.errand(mcpwire.AppendResult(nil, id, payload.Get(results, "request")))
		}
	}
	switch {
	case kind != "elicitation" && kind != "sampling" && kind != "roots":
		refuse(mcpwire.CodeMethodNotFound, errors.New("method not found"))
	case own != nil:
		own.hand(relay)
	case !in.toSoleCall(false, relay):
		in.options.Log.Warn("refused a request that belongs to no one call", "kind", kind)
		refuse(mcpwire.CodeInternal, errors.New("this request cannot be traced to one call, so nobody was asked"))
	}
}

// logged handles a log message.
func (in *inbox) logged(params []byte, own *request) {
	params = bytes.Clone(params)
	relay := func(call *target.Request) {
		if call != nil && call.Client.Log != nil {
			call.Client.Log(params)
		}
	}
	if own != nil {
		own.hand(relay)
	} else if in.options.Discreet == nil || !in.options.Discreet() { // another checkpoint's rules might have withheld it
		in.toSoleCall(true, relay)
	}
}

// callers is what a connection remembers in order to trace a message on a shared stream, which names no call.
type callers struct {
	first     string
	several   bool
	abandoned time.Time // when a call was last given up without its reply
}

func (c *callers) saw(caller string) {
	if c.first == "" {
		c.first = caller
	}
	c.several = c.several || caller != c.first
}

// toSoleCall has relay run by the only call that can have caused a message, and is false if there is no such call.
// A request is made while its call is open. A log message may come at any time later.
func (in *inbox) toSoleCall(late bool, relay func(*target.Request)) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	var sole *waiter
	for _, w := range in.waiting {
		if w.call != nil && sole != nil {
			return false
		} else if w.call != nil {
			sole = w
		}
	}
	if sole == nil || !late && sole.call.Client.Capabilities == nil && in.options.URL != nil || in.callers.several && (late || time.Since(in.callers.abandoned) < lingers) {
		return false
	}
	return sole.tell(func() { relay(sole.call) })
}

// tell hands work to the goroutine that is in Call. A slow caller loses it sooner than stall the stream for all.
func (w *waiter) tell(work func()) bool {
	select {
	case w.aside <- work:
		return true
	default:
		return false
	}
}

// hand has relay run for what came on r's own stream.
func (r *request) hand(relay func(*target.Request)) {
	if r.via == nil {
		relay(r.call)
	} else {
		r.via.aside <- func() { relay(r.call) }
	}
}

// attentive runs read on another goroutine, so that the one in Call can take what comes for it on the shared stream.
func (w *waiter) attentive(r *request, read func() outcome) outcome {
	done := make(chan outcome, 1)
	r.via = w
	go func() { done <- read() }()
	for {
		select {
		case work := <-w.aside:
			work()
		case o := <-done:
			for len(w.aside) > 0 {
				(<-w.aside)()
			}
			return o
		}
	}
}

// talks reports whether the caller takes a server's requests or log messages.
func (r *request) talks() bool {
	return r.call != nil && (r.call.Client.Log != nil || r.call.Client.Capabilities != nil)
}

// wantLogs has a server of the older era send all its log messages, from the first call that wants any.
func (t *Target) wantLogs(ctx context.Context) {
	if !t.server.modern && t.server.has("logging") && !t.logging.Swap(true) {
		limited, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = t.link.exchange(limited, t.ask(false, "logging/setLevel", `"level":"debug"`)) // the call does without
	}
}
