package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target/origin"
)

// openWait is how long the first listing waits for notices to be flowing. Some servers say nothing until they have one.
const openWait = 500 * time.Millisecond

// watch asks for change notices where they must be asked for. It comes before the listing, so that no change falls
// between the two.
func (t *Target) watch(ctx context.Context) {
	var wanted []byte
	for _, list := range []string{"tools", "prompts", "resources"} {
		if t.server.has(list, "listChanged") {
			wanted = payload.Set(wanted, list+"ListChanged", []byte("true"))
		}
	}
	if t.server.modern && wanted == nil {
		return
	}
	listen := func() *request {
		return t.ask(true, "subscriptions/listen", `"notifications":`+string(wanted))
	}
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	var in *inbox
	switch l := t.link.(type) {
	case *streamable:
		in = l.inbox
		go in.persist(open, func(again bool) bool {
			if t.server.modern {
				return l.listen(listen(), again, func() {})
			}
			return l.listen(nil, again, open)
		})
	case *stdio:
		if in = l.inbox; !t.server.modern {
			return
		}
		go in.persist(open, func(bool) bool {
			reply, err := l.exchange(l.ctx, listen())
			return err == nil && reply.Error == nil
		})
	default:
		return
	}
	select {
	case <-opened:
	case <-in.acked:
	case <-time.After(openWait):
	case <-ctx.Done():
	}
}

// persist repeats attempt, with backoff, for as long as it says that another is worth making.
func (in *inbox) persist(tried func(), attempt func(again bool) bool) {
	const shortest, longest = 250 * time.Millisecond, time.Minute
	for pause, again := shortest, false; ; pause, again = min(2*pause, longest), true {
		started := time.Now()
		worthwhile := attempt(again)
		if tried(); time.Since(started) > 10*time.Second {
			pause = shortest
		}
		if !worthwhile || !sleep(in.ctx, pause) {
			return
		}
	}
}

// listen reads the stream of notices until it ends: the reply to r, or without one the GET stream of the older era.
// It is false if the server has no such stream.
func (s *streamable) listen(r *request, again bool, opened func()) bool {
	var response *origin.Response
	var err error
	if r != nil {
		response, err = stream(s.post(s.ctx, r))
	} else {
		response, err = s.get(s.ctx, "")
	}
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.status >= 500 && refused.status != http.StatusNotImplemented || refused.status == http.StatusTooManyRequests || refused.status == http.StatusConflict
	} else if err != nil {
		return true
	}
	defer response.Close()
	s.listening.Store(true)
	if opened(); again {
		s.changed() // a notice may have been missed
	}
	o, _ := s.consume(mcpwire.NewEventReader(response, s.options.messageLimit()), r) // any end is treated alike
	s.listening.Store(false)
	s.changed() // the server may be restarting
	return o.message.Error == nil
}
