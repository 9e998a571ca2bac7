package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/surface"
)

const (
	maxSubscriptions = 1000 // for one token on one node
	// unheard is how long the subscriptions of the older era last without a stream to hear them on.
	unheard = 2 * time.Minute
)

// subscriber holds one client's subscriptions.
type subscriber struct {
	ctx     context.Context
	end     context.CancelFunc
	updates chan string // URIs
	uris    sync.Map    // of *context.CancelFunc
	ended   chan struct{}

	holds int // open streams and requests; under endpoint.mu
	idle  *time.Timer
}

func newSubscriber(parent context.Context) *subscriber {
	s := &subscriber{updates: make(chan string), ended: make(chan struct{}, 1)}
	s.ctx, s.end = context.WithCancel(parent)
	return s
}

// hold finds or makes the subscriber of a session of the older era. One with no subscriptions is gone once
// it is released, since a caller can name any number of sessions.
func (e *endpoint) hold(key callKey) (s *subscriber, release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	drop := func() {
		if s.holds == 0 && e.subscribers[key] == s {
			delete(e.subscribers, key)
			s.idle.Stop()
			s.end()
		}
	}
	if s = e.subscribers[key]; s == nil {
		s = newSubscriber(context.Background())
		e.subscribers[key], s.idle = s, time.AfterFunc(unheard, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			drop()
		})
	}
	s.holds++
	return s, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		s.holds--
		s.idle.Reset(unheard)
		for range s.uris.Range {
			return
		}
		drop()
	}
}

// add subscribes to a URI, and returns the gate's answer.
func (s *subscriber) add(x *exchange, uri string) (reply gate.Reply, err error) {
	e, call := x.endpoint, gate.Call{Caller: x.caller, URI: uri}
	if !e.subscribed.add(call.Holder(), 1, maxSubscriptions) {
		return reply, surface.Refuse(x.r, e.gate, x.caller, gate.RateLimited, fmt.Sprintf("This token has %d subscriptions already.", maxSubscriptions))
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.remove(uri)
	s.uris.Store(uri, &cancel)
	opened := make(chan struct{})
	go func() {
		defer e.subscribed.add(call.Holder(), -1, maxSubscriptions)
		defer s.uris.CompareAndDelete(uri, &cancel)
		defer cancel()
		granted := false
		e.gate.Subscribe(ctx, call, func(r gate.Reply, refusal error) {
			if reply, err, granted = r, refusal, refusal == nil && !r.Fault; !granted {
				s.uris.CompareAndDelete(uri, &cancel)
			}
			close(opened)
		}, func() {
			select {
			case s.updates <- uri:
			case <-ctx.Done():
			}
		})
		if granted {
			select {
			case s.ended <- struct{}{}:
			default:
			}
		}
	}()
	<-opened
	return reply, err
}

func (s *subscriber) remove(uri string) {
	if cancel, ok := s.uris.LoadAndDelete(uri); ok {
		(*cancel.(*context.CancelFunc))()
	}
}

func (x *exchange) subscribe() {
	if uri := x.named("uri"); uri == "" {
		return
	} else if _, ok := x.authenticate(); ok { // before anything is kept for it
		s, release := x.hold(x.sessionKey())
		defer release()
		reply, err := s.add(x, uri)
		x.answerRead(&gate.Call{URI: uri}, &reply, err)
	}
}

func (x *exchange) unsubscribe() {
	if uri := x.named("uri"); uri == "" {
		return
	} else if _, ok := x.authenticate(); ok {
		s, release := x.hold(x.sessionKey())
		defer release()
		s.remove(uri)
		x.result([]byte("{}"))
	}
}
