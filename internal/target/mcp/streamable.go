package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"
)

var errEndpointEvent = errors.New("the server answered as HTTP+SSE does")

// streamable is the link to a Streamable HTTP server. Path, version and session change only during the handshake.
type streamable struct {
	*inbox
	client           *origin.Client
	path             string
	version, session string
	listening        atomic.Bool // the stream of notices is open
}

func newStreamable(options *Options) (*streamable, error) {
	client, err := origin.New(options.URL, options.Headers)
	if err != nil {
		return nil, err
	}
	s := &streamable{client: client.With(options.Access), path: options.URL.RequestURI()}
	s.inbox = newInbox(options, s)
	return s, nil
}

// sessionHeader appends what identifies a session of the older era.
func (s *streamable) sessionHeader(header ...string) []string {
	if s.version != "" {
		header = append(header, mcpwire.HeaderVersion, s.version)
	}
	if s.session != "" {
		header = append(header, mcpwire.HeaderSession, s.session)
	}
	return header
}

func postHeader() []string {
	return append(make([]string, 0, 12), "Content-Type", jsonType, "Accept", jsonType+", "+streamType)
}

func (s *streamable) post(ctx context.Context, r *request) (*origin.Response, error) {
	out := origin.Request{Method: http.MethodPost, Path: s.path, Header: postHeader(), Body: r.body, Repeatable: r.repeatable, Call: r.behalf}
	if r.modern {
		out.Header = append(out.Header, mcpwire.HeaderVersion, mcpwire.Modern, mcpwire.HeaderMethod, r.method)
	} else {
		out.Header = s.sessionHeader(out.Header...)
	}
	if call := r.call; call != nil {
		// With neither a session nor a stream to lose, dropped connections are the only sign of a restart.
		out.Continuous = !call.Rechecked && s.session == "" && !s.listening.Load()
		if call.Traceparent != "" {
			out.Header = append(out.Header, "Traceparent", call.Traceparent)
		}
		if r.modern && r.name != "" {
			out.Header = append(out.Header, mcpwire.HeaderName, mcpwire.EncodeHeader(r.name))
			params, _ := mcpwire.Params(call.Checkpoint.Definition) // Discover skipped the tools for which this fails
			for _, param := range params {
				if value, ok := param.Value(call.Input); ok {
					out.Header = append(out.Header, param.Header, mcpwire.EncodeHeader(value))
				}
			}
		}
	}
	if r.method != "initialize" && r.method != "server/discover" {
		return s.client.Do(ctx, &out)
	}
	response, err := follow(ctx, s.client, &out)
	if s.path = out.Path; err == nil && r.method == "initialize" && response.Status == http.StatusOK {
		s.session = response.Header.Get(mcpwire.HeaderSession)
	}
	return response, err
}

// follow does a request of the handshake, the only kind that is redirected, and only within its origin.
// Many servers send /mcp on to /mcp/.
func follow(ctx context.Context, client *origin.Client, r *origin.Request) (*origin.Response, error) {
	for hops := 0; ; hops++ {
		response, err := client.Do(ctx, r)
		if err != nil || response.Status/100 != 3 || hops == 3 {
			return response, err
		}
		path, ok := client.Resolve(r.Path, response.Header.Get("Location"))
		if !ok {
			return response, nil
		}
		response.Finish()
		r.Path = path
	}
}

func (s *streamable) exchange(ctx context.Context, r *request) (mcpwire.Message, error) {
	if err := s.alive(); err != nil {
		return mcpwire.Message{}, err
	}
	var w *waiter
	if !r.modern {
		w = s.expect(r) // some servers accept a request with 202 and reply on the stream of notices
		defer s.forget(r)
	}
	var o outcome
	if w != nil && r.talks() {
		o = w.attentive(r, func() outcome { return s.roundTrip(ctx, r) })
	} else {
		o = s.roundTrip(ctx, r)
	}
	if o.err == errAccepted {
		o.message, o.err = s.await(ctx, w)
	}
	switch {
	case o.err == nil:
	case ctx.Err() == nil:
		if r.call != nil && !errors.Is(o.err, target.ErrTooLarge) && !errors.As(o.err, new(*statusError)) {
			s.changed() // the server may be restarting
		}
	case !r.modern && !errors.Is(o.err, target.ErrNotSent):
		s.cancel(r) // in the modern era, closing the connection has said so
	}
	return o.message, o.err
}

// errAccepted says that the reply will come on the stream of notices.
var errAccepted = errors.New("the server accepted the request")

func (s *streamable) roundTrip(ctx context.Context, r *request) outcome {
	response, err := s.post(ctx, r)
	if err != nil {
		return outcome{err: err}
	} else if response.Status == http.StatusAccepted && !r.modern && s.version != "" {
		response.Finish()
		return outcome{err: errAccepted}
	}
	return s.read(ctx, r, response)
}

func (s *streamable) read(ctx context.Context, r *request, response *origin.Response) outcome {
	limit := s.options.messageLimit()
	if r.call != nil {
		limit = s.options.Limit + envelope
	}
	if response.Status/100 == 2 && isStream(response) {
		return s.readStream(ctx, r, response, limit)
	}
	body, err := response.ReadAll(limit)
	response.Close()
	if response.Status/100 != 2 {
		return s.refusal(r, response.Status, body)
	} else if err != nil {
		return outcome{err: err}
	}
	body = bytes.TrimPrefix(body, []byte(mcpwire.BOM))
	if o, done := s.receive(body, r); done {
		return o
	}
	return outcome{err: fmt.Errorf("the server answered HTTP %d with no reply to the request; is this its MCP endpoint?", response.Status)}
}

func isStream(response *origin.Response) bool {
	return mcpwire.MediaType(response.Header.Get("Content-Type")) == streamType
}

// refusal reads an HTTP status that is not success.
func (s *streamable) refusal(r *request, status int, body []byte) outcome {
	m, err := mcpwire.Parse(body)
	answered := err == nil && m.Error != nil && number(m.ID) == r.id
	failure := &statusError{status}
	switch {
	case s.session != "" && (status == http.StatusNotFound || status == http.StatusBadRequest && !answered):
		// The specification says 404 for an unknown session. Many servers say 400, which proves less.
		if s.lose(errors.New("the server has ended the session")); r.repeatable || status == http.StatusNotFound && !r.call.Rechecked {
			return outcome{err: s.alive()}
		}
		return outcome{err: turnedAway{failure}}
	case answered && status != http.StatusUnauthorized && status != http.StatusForbidden && status >= 400:
		return outcome{message: m}
	case r.method == "initialize" && err == nil && m.Error != nil && bytes.Contains(m.Error, []byte(mcpwire.Modern)):
		return outcome{message: m}
	}
	return outcome{err: failure.classified()}
}

func (s *streamable) send(ctx context.Context, message []byte) error {
	return deliver(ctx, s.client, &origin.Request{Method: http.MethodPost, Path: s.path, Header: s.sessionHeader(postHeader()...), Body: message})
}

// deliver does a request whose answer is only its status.
func deliver(ctx context.Context, client *origin.Client, r *origin.Request) error {
	response, err := client.Do(ctx, r)
	if err != nil {
		return err
	}
	response.Finish()
	if response.Status/100 != 2 {
		return (&statusError{response.Status}).classified()
	}
	return nil
}

func (s *streamable) close() {
	open := s.ctx.Err() == nil
	s.end(errClosed)
	if open && s.session != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = deliver(ctx, s.client, &origin.Request{Method: http.MethodDelete, Path: s.path, Header: s.sessionHeader()}) // a courtesy
	}
	s.client.Close()
}

// sleep is false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
