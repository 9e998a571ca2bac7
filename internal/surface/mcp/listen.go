package mcp

import (
	"bytes"
	"context"
	"fmt"
	"slices"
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
)

var comment = []byte(":\n\n")

// counts holds how many of something each token has open.
type counts struct {
	mu   sync.Mutex
	open map[string]int
}

// add changes a token's count, unless that would take it over the limit.
func (s *counts) add(token string, n, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch count := s.open[token] + n; {
	case count > limit:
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
	if _, ok := x.authenticate(); !ok { // before anything is kept for it
		return
	}
	subscriber, release := x.hold(x.sessionKey())
	defer release()
	x.watch(subscriber.updates, nil, nil, func() bool { return x.out.push(comment) }, func(string) bool { return true })
}

// listen serves the newer era's, which holds only what the client asks for.
func (x *exchange) listen() {
	if !x.canStream() {
		x.reject(mcpwire.CodeInvalidRequest, "subscriptions/listen needs Accept: text/event-stream.", nil)
		return
	}
	tagged := []byte(`{"_meta":{"` + mcpwire.MetaSubscriptionID + `":` + string(x.ID) + `}}`)
	granted := []byte("{}")
	for _, list := range []string{gate.Tools, gate.Prompts, gate.Resources} {
		if string(payload.Get(x.Params, "notifications", list+"ListChanged")) == "true" {
			granted = payload.Set(granted, list+"ListChanged", []byte("true"))
		}
	}
	subscriber := newSubscriber(x.r.Context())
	defer subscriber.end()
	x.watch(subscriber.updates, subscriber.ended, tagged, func() bool {
		asked := slices.Collect(payload.Elements(payload.Get(x.Params, "notifications", "resourceSubscriptions")))
		uris := slices.DeleteFunc(asked[:min(len(asked), maxSubscriptions)], func(raw []byte) bool {
			uri, _ := payload.String(raw)
			if _, twice := subscriber.uris.Load(uri); twice || uri == "" {
				return true
			}
			reply, err := subscriber.add(x, uri)
			return err != nil || reply.Fault
		})
		if len(uris) > 0 {
			granted = payload.Set(granted, "resourceSubscriptions", fmt.Appendf(nil, "[%s]", bytes.Join(uris, []byte(","))))
		}
		return x.out.notify("notifications/subscriptions/acknowledged", payload.Set(tagged, "notifications", granted))
	}, func(list string) bool { return payload.Get(granted, list+"ListChanged") != nil })
	if x.out.streaming {
		x.result(tagged)
	}
}

// watch holds a stream open until the client leaves, its token ends or Postern
// stops. It opens only once the gate is watching, so that no change falls between.
func (x *exchange) watch(updates <-chan string, cut <-chan struct{}, tag []byte, open func() bool, wants func(list string) bool) {
	if !x.streams.add(x.caller.Holder(), 1, maxStreams) {
		x.refuse(surface.Refuse(x.r, x.gate, x.caller, gate.RateLimited,
			fmt.Sprintf("This token has %d notice streams open already. Close one, or give each client its own token.", maxStreams)))
		return
	}
	defer x.streams.add(x.caller.Holder(), -1, maxStreams)

	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	signals, ended := make(chan string), make(chan error, 1)
	go func() {
		ended <- x.gate.Watch(ctx, x.caller, func(list string) {
			select {
			case signals <- list:
			case <-ctx.Done():
			}
		})
	}()

	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for alive, heard := true, (<-chan string)(nil); alive; {
		select {
		case list := <-signals:
			if heard == nil {
				alive, heard = open(), updates
			} else if wants(list) {
				alive = x.out.notify("notifications/"+list+"/list_changed", tag)
			}
		case uri := <-heard:
			alive = x.out.notify("notifications/resources/updated", payload.Set(tag, "uri", payload.AppendString(nil, uri)))
		case <-cut: // a client that listens again is told what it still gets
			return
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
