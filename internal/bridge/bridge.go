// Package bridge lets an MCP client that speaks only stdio reach Postern. It
// relays messages as they are, in either era, and decides nothing.
package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const (
	// maxMessage is above Postern's own limits, so that it is Postern that refuses and audits.
	maxMessage = 256 << 20
	maxPending = 1024
	// handshake bounds initialize, which holds up the messages behind it.
	handshake = 30 * time.Second
)

type bridge struct {
	Options
	url      string
	device   *dpop.Key // nil if there is none
	client   *http.Client
	requests sync.WaitGroup
	follower sync.Once

	writing sync.Mutex
	out     io.Writer
	hangUp  context.CancelCauseFunc

	mu               sync.Mutex
	session, version string              // from initialize
	standing         map[string]*message // what a restart of Postern undoes: subscriptions by URI, and the log level under ""
	pending          map[string]*message
	params           map[string][]mcpwire.Param // by tool; nil until listed
	said             string                     // the last thing logged
}

// Run relays until in ends and the calls that it began are answered, or ctx ends.
func Run(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	url, err := options.endpoint()
	if err != nil {
		return err
	}
	if _, err := options.token(); err != nil {
		return err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	transport.IdleConnTimeout = 30 * time.Second // under the server's, so that no call meets a closing connection
	defer transport.CloseIdleConnections()
	running, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	b := &bridge{Options: options, url: url, out: out, hangUp: hangUp, pending: map[string]*message{}, standing: map[string]*message{}, client: &http.Client{
		Transport: transport,
		// Following a redirect would send the call a second time, and the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if options.DeviceKey != "" {
		if b.device, err = dpop.Load(options.DeviceKey); err != nil {
			return err
		}
	}
	go func() { hangUp(b.read(running, in)) }()
	<-running.Done()
	b.writing.Lock() // let the line being written end, and begin no other
	b.out = io.Discard
	b.writing.Unlock()
	if err := context.Cause(running); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (b *bridge) read(ctx context.Context, in io.Reader) error {
	defer b.requests.Wait()
	for lines := mcpwire.NewLineReader(in, maxMessage); ; {
		line, err := lines.Next()
		if long, ok := errors.AsType[*mcpwire.TooLargeError](err); ok {
			b.write(mcpwire.AppendFault(nil, long.ID(), errorObject("too_large", "The message is too large. The call did not run.")))
		} else if err != nil {
			return err
		} else if line = bytes.TrimSpace(line); len(line) > 0 {
			b.dispatch(ctx, newMessage(bytes.Clone(line)))
		}
	}
}

func (b *bridge) dispatch(ctx context.Context, m *message) {
	switch m.method {
	case "initialize":
		ctx, cancel := context.WithTimeout(ctx, handshake)
		defer cancel()
		b.relay(ctx, m)
		return
	case "notifications/initialized":
		b.follower.Do(func() { go b.follow(ctx, nil) })
	case "notifications/cancelled":
		if !b.cancel(payload.Get(m.raw, "params", "requestId")) {
			return
		}
	}
	ctx, m.stop = context.WithCancel(ctx)
	if !b.track(m) {
		m.stop()
		b.report(m, &fault{code: "rate_limited", text: fmt.Sprintf("%d requests are waiting for an answer already. The call did not run.", maxPending)})
		return
	}
	if m.method == "subscriptions/listen" {
		go func() {
			defer b.untrack(m)
			b.follow(ctx, m)
		}()
		return
	}
	b.requests.Go(func() {
		defer b.untrack(m)
		b.relay(ctx, m)
	})
}

func (b *bridge) track(m *message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.id != nil {
		if len(b.pending) >= maxPending {
			return false
		}
		b.pending[string(m.id)] = m
	}
	return true
}

func (b *bridge) untrack(m *message) {
	m.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending[string(m.id)] == m {
		delete(b.pending, string(m.id))
	}
}

// cancel silences a request, and reports whether Postern must be sent the
// notification. In the newer era, closing the request says it all.
func (b *bridge) cancel(id []byte) (forward bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.pending[string(id)]
	if m == nil {
		return false
	}
	m.cancelled.Store(true)
	if m.version != "" {
		m.stop()
	}
	return m.version == ""
}

// write sends the client one message, on a line of its own.
func (b *bridge) write(message []byte) {
	line := append(mcpwire.Flatten(bytes.TrimSpace(message)), '\n')
	b.writing.Lock()
	defer b.writing.Unlock()
	if _, err := b.out.Write(line); err != nil {
		b.hangUp(fmt.Errorf("cannot write to the client: %w", err))
	}
}

// say tells the person, but not the same thing twice running.
func (b *bridge) say(text string) {
	b.mu.Lock()
	repeated := text == b.said
	b.said = text
	b.mu.Unlock()
	if !repeated {
		_, _ = fmt.Fprintln(b.Log, "postern connect:", payload.Visible(text))
	}
}
