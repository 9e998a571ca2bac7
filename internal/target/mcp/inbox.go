package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

const (
	// envelope is room for what surrounds a result of the greatest allowed size.
	envelope = 4 << 10
	// minLimit keeps a small result limit from refusing a page of tools.
	minLimit = 32 << 20
	// errandTime bounds the sending of a cancellation or of a reply to a server's request.
	errandTime = 5 * time.Second
	maxErrands = 512
)

func (o *Options) messageLimit() int { return max(o.Limit, minLimit) + envelope }

// inbox routes what a server sends. Every transport has one.
type inbox struct {
	options *Options
	out     link
	ctx     context.Context // ends with the connection; its cause says why
	end     context.CancelCauseFunc
	errands chan struct{} // one token for each errand under way
	acked   chan struct{} // the server has acknowledged a subscription

	mu            sync.Mutex
	waiting       map[int64]*waiter
	callers       callers
	subscriptions map[int64]*subscription // by the id of the request that made each

	subscribing sync.Mutex
}

// waiter receives the messages of one request from a stream that others share.
type waiter struct {
	reply chan outcome
	call  *target.Request // nil for a request of Postern's own
	aside chan func()     // what else the server sends for the call
}

type outcome struct {
	message mcpwire.Message
	err     error
}

var errClosed = errors.New("the connection was closed")

func newInbox(options *Options, out link) *inbox {
	in := &inbox{options: options, out: out, errands: make(chan struct{}, maxErrands), acked: make(chan struct{}, 1), waiting: map[int64]*waiter{}}
	in.subscriptions = map[int64]*subscription{}
	in.ctx, in.end = context.WithCancelCause(context.Background())
	return in
}

func (in *inbox) changed() {
	if in.options.Changed != nil && context.Cause(in.ctx) != errClosed {
		in.options.Changed()
	}
}

// lose ends the connection for good.
func (in *inbox) lose(cause error) {
	in.end(cause)
	in.changed()
}

// alive refuses a request on a connection that has ended.
func (in *inbox) alive() error {
	if in.ctx.Err() == nil {
		return nil
	}
	return target.NotSent(staleError{context.Cause(in.ctx)})
}

type staleError struct{ error }

func (staleError) Is(err error) bool { return err == target.ErrStale }

func (in *inbox) expect(r *request) *waiter {
	w := &waiter{reply: make(chan outcome, 1), call: r.call}
	if r.progress() != nil || r.talks() {
		w.aside = make(chan func(), 256)
	} else if r.call != nil && in.options.URL == nil {
		w.aside = make(chan func(), 2) // for a request to be refused and recorded
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if r.call != nil {
		in.callers.saw(r.call.Client.Caller)
	}
	in.waiting[r.id] = w
	return w
}

func (in *inbox) forget(r *request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.waiting, r.id)
}

func (in *inbox) waiter(id int64) *waiter {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.waiting[id]
}

// settle gives the request with this id its outcome, if it still waits for one.
func (in *inbox) settle(id int64, o outcome) {
	if w := in.waiter(id); w != nil {
		select {
		case w.reply <- o:
		default: // a second reply
		}
	}
}

// await waits for the outcome of a request, and hands over what else comes for it on the way.
func (in *inbox) await(ctx context.Context, w *waiter) (mcpwire.Message, error) {
	for {
		select {
		case work := <-w.aside:
			work()
			continue
		case o := <-w.reply:
			for len(w.aside) > 0 {
				(<-w.aside)()
			}
			return o.message, o.err
		case <-ctx.Done():
		case <-in.ctx.Done():
		}
		if len(w.reply) > 0 {
			continue // it answered, and only then went away
		} else if in.ctx.Err() != nil {
			return mcpwire.Message{}, context.Cause(in.ctx)
		}
		return mcpwire.Message{}, ctx.Err()
	}
}

// cancel tells the server that nobody waits for r any more. The requests of a handshake cannot be cancelled.
func (in *inbox) cancel(r *request) {
	if r.call != nil {
		in.mu.Lock()
		in.callers.abandoned = time.Now()
		in.mu.Unlock()
	}
	if r.method != "initialize" && r.method != "server/discover" {
		in.errand(mcpwire.AppendRequest(nil, nil, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, r.id)))
	}
}

// errand sends a message without holding up the reader of a stream, which the server may be waiting for.
func (in *inbox) errand(message []byte) {
	select {
	case in.errands <- struct{}{}:
	default:
		return // the server asks faster than it listens
	}
	go func() {
		ctx, cancel := context.WithTimeout(in.ctx, errandTime)
		defer cancel()
		_ = in.out.send(ctx, message) // a broken connection shows at the next request
		<-in.errands
	}()
}

// receive handles one line, event or body. If it came on the stream of a request, own is that request, and done says
// that its outcome was there.
func (in *inbox) receive(raw []byte, own *request) (o outcome, done bool) {
	if mcpwire.IsBatch(raw) {
		if parts, err := mcpwire.Split(raw); err == nil {
			for _, part := range parts {
				if one, found := in.route(part, own); found && !done {
					o, done = one, true
				}
			}
			return o, done
		}
	}
	return in.route(raw, own)
}

func (in *inbox) route(raw []byte, own *request) (outcome, bool) {
	m, err := mcpwire.Parse(raw)
	id := number(m.ID)
	switch {
	case err != nil:
		o := outcome{err: fmt.Errorf("the server's reply is %w", err)}
		if id = replyID(raw, raw); own != nil && id == own.id {
			return o, true
		} else if id != 0 {
			in.settle(id, o)
		} else if len(bytes.TrimSpace(raw)) > 0 {
			// What it says is not logged: it may be a result, and hold values that policy withholds.
			in.options.Log.Debug("ignored output that is not MCP", "bytes", len(raw))
		}
	case m.IsResponse() && own != nil && (id == own.id || m.Error != nil && (m.ID == nil || string(m.ID) == "null")):
		return outcome{message: m}, true
	case m.IsResponse():
		in.settle(id, outcome{message: m})
	case m.IsRequest() && m.Method == "ping":
		in.errand(mcpwire.AppendResult(nil, m.ID, []byte("{}")))
	case m.IsRequest():
		in.asked(m, own)
	case m.Method == "notifications/message":
		in.logged(m.Params, own)
	case m.Method == "notifications/resources/updated":
		in.updated(m.Params)
	case m.Method == "notifications/progress":
		in.progress(m.Params, own)
	case strings.HasSuffix(m.Method, "/list_changed"):
		in.changed()
	case m.Method == "notifications/subscriptions/acknowledged":
		in.acknowledged(m.Params)
	}
	return outcome{}, false
}

func (in *inbox) progress(params []byte, own *request) {
	id := number(payload.Get(params, "progressToken"))
	if id == 0 {
		return
	}
	if own != nil && id == own.id && own.progress() != nil {
		params := payload.Delete(params, "progressToken")
		own.hand(func(call *target.Request) { call.Progress(params) })
	} else if w := in.waiter(id); w != nil && w.call != nil && w.call.Progress != nil {
		params := payload.Delete(params, "progressToken")
		w.tell(func() { w.call.Progress(params) })
	}
}

// oversized fails the request whose reply was skipped.
func (in *inbox) oversized(skipped *mcpwire.TooLargeError) {
	in.settle(replyID(skipped.Head, skipped.Tail), outcome{err: target.ErrTooLarge})
}

// number reads an id or a progress token of ours, which some servers return as a string. It is 0 for any other.
func number(raw []byte) int64 {
	n, _ := strconv.ParseInt(string(bytes.TrimSuffix(bytes.Trim(raw, `"`), []byte(".0"))), 10, 64)
	return n
}

const versionMember = `"jsonrpc"\s*:\s*"[^"]*"`

var (
	idFirst   = regexp.MustCompile(`^\s*\{\s*(?:` + versionMember + `\s*,\s*)?"id"\s*:\s*("?\d+"?)\s*(?:\}|,\s*(?:` + versionMember + `\s*,\s*)?"(?:result|error)")`)
	bodyFirst = regexp.MustCompile(`^\s*\{\s*(?:` + versionMember + `\s*,\s*)?"(?:result|error)"`)
	idLast    = regexp.MustCompile(`"id"\s*:\s*("?\d+"?)\s*(?:,\s*` + versionMember + `\s*)?\}\s*$`)
)

// replyID finds the id at either end of a reply that cannot be parsed, or gives 0. It is only ever used to fail a
// request early, never to deliver anything.
func replyID(head, tail []byte) int64 {
	head, tail = head[:min(len(head), 256)], tail[max(0, len(tail)-256):]
	match := idFirst.FindSubmatch(head)
	if match == nil && bodyFirst.Match(head) {
		match = idLast.FindSubmatch(tail)
	}
	if match == nil {
		return 0
	}
	return number(match[1])
}

// exchange serves the transports on which all replies share one stream.
func (in *inbox) exchange(ctx context.Context, r *request) (reply mcpwire.Message, err error) {
	w := in.expect(r)
	defer in.forget(r)
	if err = in.out.send(ctx, r.body); err == nil {
		reply, err = in.await(ctx, w)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, target.ErrNotSent) {
		in.cancel(r)
	}
	return reply, err
}
