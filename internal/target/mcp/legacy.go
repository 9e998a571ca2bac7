package mcp

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/target/origin"
)

// legacy is the link to an HTTP+SSE server: all that it says comes on one stream, whose first event tells where to post.
type legacy struct {
	*inbox
	client   *origin.Client
	endpoint string
}

func openLegacy(ctx context.Context, options *Options, path string) (*legacy, error) {
	client, err := origin.New(options.URL, options.Headers)
	if err != nil {
		return nil, err
	}
	l := &legacy{client: client.With(options.Access)}
	l.inbox = newInbox(options, l)
	defer context.AfterFunc(ctx, l.close)() // once open, the stream outlasts ctx
	open := &origin.Request{Method: http.MethodGet, Path: path, Header: []string{"Accept", streamType}, Repeatable: true}
	response, err := stream(follow(l.ctx, client, open))
	if err != nil {
		l.close()
		return nil, err
	}
	events := mcpwire.NewEventReader(response, options.messageLimit())
	var event mcpwire.Event
	for err == nil && event.Name != "endpoint" {
		event, err = events.Next()
	}
	var ok bool
	if l.endpoint, ok = client.Resolve(open.Path, strings.TrimSpace(string(event.Data))); err != nil || !ok {
		response.Close()
		l.close()
		return nil, errors.New("the server named no endpoint on its own origin")
	}
	go func() {
		_, _ = l.consume(events, nil) // however it ends, the session ends with it
		response.Close()
		l.lose(errors.New("the server closed its event stream"))
	}()
	return l, nil
}

func (l *legacy) send(ctx context.Context, message []byte) error {
	if err := l.alive(); err != nil {
		return err
	}
	return deliver(ctx, l.client, &origin.Request{Method: http.MethodPost, Path: l.endpoint, Header: postHeader(), Body: message})
}

func (l *legacy) close() {
	l.end(errClosed)
	l.client.Close()
}
