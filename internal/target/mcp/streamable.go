package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"
	// maxResumes bounds the attempts in a row that bring no new event.
	maxResumes = 5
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
	s := &streamable{client: client, path: options.URL.RequestURI()}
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
	out := origin.Request{Method: http.MethodPost, Path: s.path, Header: postHeader(), Body: r.body, Repeatable: r.repeatable}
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
		if r.modern {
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
	if response, err := s.post(ctx, r); err != nil {
		o.err = err
	} else if response.Status == http.StatusAccepted && w != nil && s.version != "" {
		response.Finish()
		o.message, o.err = s.await(ctx, r, w)
	} else {
		o = s.read(ctx, r, response)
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
		// The specification says 404 for an unknown session, and many servers say 400.
		s.lose(errors.New("the server has ended the session"))
		return outcome{err: s.alive()}
	case answered && status != http.StatusUnauthorized && status != http.StatusForbidden && status/100 == 4:
		return outcome{message: m}
	case r.method == "initialize" && err == nil && m.Error != nil && bytes.Contains(m.Error, []byte(mcpwire.Modern)):
		return outcome{message: m}
	}
	return outcome{err: failure.classified()}
}

// statusError is an HTTP status without a reply. The body is left out: it could hold anything.
type statusError struct{ status int }

func (e *statusError) Error() string {
	hint := ""
	switch {
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		hint = "; check the service's credentials"
	case e.status/100 == 3:
		hint = ", a redirect that Postern does not follow; configure the final URL"
	}
	return fmt.Sprintf("the server answered HTTP %d%s", e.status, hint)
}

// classified marks the statuses with which a server turns a request away before it runs. After a redirect or a
// server error, the request may have run.
func (e *statusError) classified() error {
	if slices.Contains([]int{401, 403, 404, 405, 406, 413, 415, 429, 431}, e.status) {
		return target.NotSent(e)
	}
	return e
}

func (e *statusError) mayBeLegacy() bool {
	return e.status == 400 || e.status == 404 || e.status == 405
}

var eventReaders = sync.Pool{New: func() any { return new(mcpwire.EventReader) }}

// readStream reads events up to the reply. If the stream breaks it is resumed, which does not send the request again.
func (s *streamable) readStream(ctx context.Context, r *request, response *origin.Response, limit int) outcome {
	events := eventReaders.Get().(*mcpwire.EventReader)
	defer func() {
		events.Reset(nil, 0)
		eventReaders.Put(events)
	}()
	lastID, pause := "", 100*time.Millisecond
	for fruitless := 0; ; fruitless++ {
		err := errors.New("the stream could not be resumed")
		if response != nil {
			events.Reset(response, limit)
			var o outcome
			if o, err = s.consume(events, r); err == nil {
				if o.err != nil {
					response.Close()
				}
				response.Finish()
				return o
			}
			response.Close()
			if events.LastID != "" && events.LastID != lastID {
				lastID, fruitless = events.LastID, 0
			}
			pause = cmp.Or(events.Retry, pause)
		}
		if err == io.EOF {
			err = errors.New("the server ended the stream without a reply")
		}
		if r.modern || lastID == "" || fruitless == maxResumes {
			return outcome{err: err}
		}
		if !sleep(ctx, pause<<fruitless) {
			return outcome{err: ctx.Err()}
		}
		// The error is dropped: that this GET was not sent says nothing about the request.
		if response, err = s.get(ctx, lastID); errors.Is(err, target.ErrNotSent) && errors.As(err, new(*statusError)) {
			fruitless = maxResumes - 1
		}
	}
}

// consume routes events until own has its outcome, or the stream ends with an error. Own is nil on a shared stream.
func (in *inbox) consume(events *mcpwire.EventReader, own *request) (outcome, error) {
	for {
		event, err := events.Next()
		skipped, oversized := errors.AsType[*mcpwire.TooLargeError](err)
		switch {
		case oversized && own != nil && !bytes.Contains(skipped.Head, []byte(`"notifications/`)):
			return outcome{err: target.ErrTooLarge}, nil
		case oversized:
			in.oversized(skipped)
		case err != nil:
			return outcome{}, err
		case event.Name == "endpoint" && own != nil && own.call == nil:
			return outcome{err: errEndpointEvent}, nil
		case event.Name == "message":
			if o, done := in.receive(event.Data, own); done {
				return o, nil
			}
		}
	}
}

// get opens the stream of notices of the older era, or resumes the stream that had the event lastID.
func (s *streamable) get(ctx context.Context, lastID string) (*origin.Response, error) {
	header := s.sessionHeader("Accept", streamType)
	if lastID != "" {
		header = append(header, mcpwire.HeaderLastEventID, lastID)
	}
	return stream(s.client.Do(ctx, &origin.Request{Method: http.MethodGet, Path: s.path, Header: header, Repeatable: true}))
}

// stream turns any response but an event stream into an error.
func stream(response *origin.Response, err error) (*origin.Response, error) {
	if err != nil || response.Status == http.StatusOK && isStream(response) {
		return response, err
	}
	response.Finish()
	return nil, (&statusError{response.Status}).classified()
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
