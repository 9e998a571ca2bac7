package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const unknownOutcome = "The call may or may not have run. Check its effect before you send it again."

// fault is the reason that a message got no ordinary answer.
type fault struct {
	code, text string
	status     int    // of the HTTP response, if there was one
	object     []byte // Postern's own JSON-RPC error, if it sent one
}

// relay sends m once, and sees to it that a request gets exactly one reply.
func (b *bridge) relay(ctx context.Context, m *message) {
	answered := false
	f := b.exchange(ctx, m, nil, func(message []byte) {
		answered = answered || payload.Get(message, "method") == nil
		if !m.cancelled.Load() {
			b.write(message)
		}
	})
	if f == nil && m.id != nil {
		f = &fault{code: "indeterminate", text: "Postern's answer ended early. " + unknownOutcome}
	}
	if f != nil && !answered {
		b.report(m, f)
	}
}

// exchange makes one HTTP request and hands on each message of the response as
// it comes. net/http repeats a POST only if none of it was written.
func (b *bridge) exchange(ctx context.Context, m *message, opened func(), deliver func([]byte)) *fault {
	r, err := b.request(ctx, m)
	if err != nil {
		return &fault{code: "unauthenticated", text: fmt.Sprintf("The call did not run: %v.", err)}
	}
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { sent.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { sent.Store(true) },
	}
	response, err := b.client.Do(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode >= http.StatusMultipleChoices {
			return b.refusal(response)
		}
		if warning := response.Header.Get("Postern-Warning"); warning != "" {
			b.say(warning)
		}
		if opened != nil {
			opened()
		}
		err = messages(response, func(message []byte) {
			b.learn(m, response.Header, message)
			deliver(message)
		})
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	switch {
	case err == nil:
		return nil
	case sent.Load():
		return &fault{code: "indeterminate", text: fmt.Sprintf("The exchange with Postern broke off (%v). %s", err, unknownOutcome)}
	}
	return &fault{code: "unavailable", text: fmt.Sprintf("Postern cannot be reached at %s (%v). The call did not run. Start it with `postern serve`, then try again.", b.url, err)}
}

var errNotMCP = errors.New("the answer is not MCP; check the URL")

// messages reads a successful response.
func messages(response *http.Response, deliver func([]byte)) error {
	if mcpwire.MediaType(response.Header.Get("Content-Type")) != "text/event-stream" {
		body, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
		if err != nil || len(body) == 0 {
			return err
		}
		if !mcpwire.IsBatch(body) && payload.Get(body, "jsonrpc") == nil {
			return errNotMCP
		}
		deliver(body)
		return nil
	}
	for events := mcpwire.NewEventReader(response.Body, maxMessage); ; {
		event, err := events.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if !jsontext.Value(event.Data).IsValid() {
			return io.ErrUnexpectedEOF // a message cut short must not pass for the reply
		}
		deliver(event.Data)
	}
}

// refusal reads an HTTP error, which is Postern's or that of something in front of it.
func (b *bridge) refusal(response *http.Response) *fault {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status says enough without it
	f := &fault{code: "unavailable", status: response.StatusCode}
	if response.StatusCode == http.StatusBadRequest {
		b.forget() // a header may have been made from an old definition
	}
	if reply, err := mcpwire.Parse(body); err == nil && reply.Error != nil {
		f.object = reply.Error
		f.text, _ = payload.String(payload.Get(reply.Error, "message"))
		return f
	}
	f.text = fmt.Sprintf("%s answered with HTTP status %d. ", b.url, response.StatusCode)
	code, _ := payload.String(payload.Get(body, "code"))
	switch detail, _ := payload.String(payload.Get(body, "detail")); {
	case code != "" && detail != "":
		f.code, f.text = code, detail
	case response.StatusCode >= http.StatusInternalServerError:
		f.code, f.text = "indeterminate", f.text+unknownOutcome
	default:
		f.text += "The call did not run. Check the URL."
	}
	return f
}

// report answers every request in m with f, and tells the person.
func (b *bridge) report(m *message, f *fault) {
	if m.cancelled.Load() {
		return
	}
	b.say(f.text)
	object := f.object
	if object == nil {
		object = errorObject(f.code, f.text)
	}
	var replies []byte
	for part := range payload.Elements(m.raw) {
		if id := mcpwire.FindID(part); id != nil {
			replies = mcpwire.AppendFault(append(replies, ','), id, object)
		}
	}
	switch {
	case replies != nil:
		replies[0] = '['
		b.write(append(replies, ']'))
	case m.id != nil && m.method != "", m.method == "" && f.status == http.StatusBadRequest:
		b.write(mcpwire.AppendFault(nil, m.id, object))
	}
}

// errorObject has the shape of Postern's own refusals.
func errorObject(code, text string) []byte {
	object := payload.AppendString([]byte(`{"code":-31000,"message":`), code+": "+text)
	return append(payload.AppendString(append(object, `,"data":{"code":`...), code), "}}"...)
}
