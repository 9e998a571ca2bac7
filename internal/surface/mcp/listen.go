package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	maxStreams = 64               // for one token on one node
	keepAlive  = 25 * time.Second // under the idle limits of common proxies

	toolsChanged = "notifications/tools/list_changed"
)

var comment = []byte(":\n\n")

// streams counts the open notice streams of each token.
type streams struct {
	mu   sync.Mutex
	open map[string]int
}

// add changes a token's count, unless that would take it over the limit.
func (s *streams) add(token string, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch count := s.open[token] + n; {
	case count > maxStreams:
		return false
	case count == 0:
		delete(s.open, token)
	case s.open == nil:
		s.open = map[string]int{token: count}
	default:
		s.open[token] = count
	}
	return true
}

// get serves the older era's stream of notices.
func (x *exchange) get() {
	if !x.canStream() || mcpwire.IsModern(x.r.Header.Get(mcpwire.HeaderVersion)) {
		x.notAllowed("POST")
		return
	}
	x.readSession()
	x.watch(func() bool { return x.out.push(comment) }, func() bool { return x.out.notify(toolsChanged, nil) })
}

// listen serves the newer era's, which holds only what the client asks for.
func (x *exchange) listen() {
	if !x.canStream() {
		x.reject(mcpwire.CodeInvalidRequest, "subscriptions/listen needs Accept: text/event-stream.", nil)
		return
	}
	tagged := []byte(`{"_meta":{"` + mcpwire.MetaSubscriptionID + `":` + string(x.ID) + `}}`)
	wanted := string(payload.Get(x.Params, "notifications", "toolsListChanged")) == "true"
	granted := "{}"
	if wanted {
		granted = `{"toolsListChanged":true}`
	}
	x.watch(func() bool {
		return x.out.notify("notifications/subscriptions/acknowledged", payload.Set(tagged, "notifications", []byte(granted)))
	}, func() bool {
		return !wanted || x.out.notify(toolsChanged, tagged)
	})
	if x.out.streaming {
		x.result(tagged)
	}
}

// watch holds a stream open until the client leaves, its token ends or Postern
// stops. It opens only once the gate is watching, so that no change falls between.
func (x *exchange) watch(open, changed func() bool) {
	if !x.streams.add(x.caller.Token, 1) {
		x.refuse(surface.Refuse(x.r, x.gate, x.caller, gate.RateLimited,
			fmt.Sprintf("This token has %d notice streams open already. Close one, or give each client its own token.", maxStreams)))
		return
	}
	defer x.streams.add(x.caller.Token, -1)

	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	signals, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- x.gate.Watch(ctx, x.caller, func() {
			select {
			case signals <- struct{}{}:
			case <-ctx.Done():
			}
		})
	}()

	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for alive, send := true, open; alive; {
		select {
		case <-signals:
			alive, send = send(), changed
		case <-ticker.C:
			alive = !x.out.streaming || x.out.push(comment)
		case err := <-ended:
			// On an open stream, the client's next request is told why it ended.
			if !x.out.streaming {
				x.refuse(gate.AsRefusal(err))
			}
			return
		}
	}
}
