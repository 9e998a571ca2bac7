package mcp

import (
	"context"
	"errors"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

// subscription is one caller's, to one URI.
type subscription struct {
	*target.Watch
	uri   string
	acked chan struct{}
}

// subscribe has the updates of a resource reported until the watch ends. If the server has no subscriptions, none comes.
func (t *Target) subscribe(ctx context.Context, call *target.Request) (target.Result, error) {
	in, r := t.link.shared(), t.request(call, nil)
	if !t.server.has("resources", "subscribe") {
		context.AfterFunc(call.Watch.Until, stopping(context.AfterFunc(in.ctx, call.Watch.Lost)))
		return target.Result{Body: []byte("{}")}, nil
	}
	s := &subscription{call.Watch, r.name, make(chan struct{}, 1)}
	uri := string(payload.AppendString(nil, s.uri))
	if t.server.modern {
		r = t.ask(true, "subscriptions/listen", `"notifications":{"resourceSubscriptions":[`+uri+`]}`)
		r.behalf = call
	}
	in.subscribing.Lock() // or the last one's unsubscribe could overtake a new subscribe
	in.mu.Lock()
	in.subscriptions[r.id] = s
	in.mu.Unlock()
	in.subscribing.Unlock()
	forget := context.AfterFunc(in.ctx, s.Lost)
	context.AfterFunc(s.Until, func() {
		forget()
		in.subscribing.Lock()
		defer in.subscribing.Unlock()
		if in.unsubscribe(r.id) && !t.server.modern {
			ctx, cancel := context.WithTimeout(in.ctx, errandTime)
			defer cancel()
			_, _ = t.link.exchange(ctx, t.ask(false, "resources/unsubscribe", `"uri":`+uri)) // further updates would reach nobody
		}
	})
	ended := make(chan outcome, 1)
	if t.server.modern {
		go func() {
			reply, err := t.link.exchange(s.Until, r)
			ended <- outcome{reply, err}
			s.Lost()
		}()
	} else {
		reply, err := t.link.exchange(ctx, r)
		ended <- outcome{reply, err}
	}
	select {
	case <-s.acked:
		return target.Result{Body: []byte("{}")}, nil
	case <-ctx.Done():
		return target.Result{}, ctx.Err()
	case o := <-ended:
		if o.err != nil {
			return target.Result{}, o.err
		} else if o.message.Error == nil && t.server.modern {
			return target.Result{}, errors.New("the server ended the subscription at once")
		}
		result, _, err := t.result(o.message)
		return result, err
	}
}

func stopping(stop func() bool) func() { return func() { stop() } }

// unsubscribe reports whether the subscription was the last to its URI.
func (in *inbox) unsubscribe(id int64) (last bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	uri := in.subscriptions[id].uri
	delete(in.subscriptions, id)
	for _, s := range in.subscriptions {
		if s.uri == uri {
			return false
		}
	}
	return true
}

// updated tells the subscribers of a resource, or of one that it is part of. Nothing of the notice goes with it.
func (in *inbox) updated(params []byte) {
	uri, _ := payload.String(payload.Get(params, "uri"))
	only := number(payload.Get(params, "_meta", mcpwire.MetaSubscriptionID))
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, s := range in.subscriptions {
		if id == only || only == 0 && (uri == s.uri || strings.HasPrefix(uri, strings.TrimSuffix(s.uri, "/")+"/")) {
			s.Updated()
		}
	}
}

func (in *inbox) acknowledged(params []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	acked := in.acked
	if s := in.subscriptions[number(payload.Get(params, "_meta", mcpwire.MetaSubscriptionID))]; s != nil {
		acked = s.acked
	}
	select {
	case acked <- struct{}{}:
	default:
	}
}

func (in *inbox) shared() *inbox { return in }
