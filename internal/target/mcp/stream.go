package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

// maxResumes bounds the attempts in a row that bring no new event.
const maxResumes = 5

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
		if response, err = s.get(ctx, lastID); errors.Is(err, target.ErrTurnedAway) {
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
