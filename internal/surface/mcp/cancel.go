package mcp

import (
	"context"
	"sync"

	"github.com/postern/postern/internal/mcpwire"
)

// callKey names a call of the older era, where hanging up cancels nothing and
// a notification does. The token's holder is part of it, so that nobody cancels another's call.
type callKey struct{ holder, session, id string }

func (x *exchange) callKey(id []byte) callKey {
	return callKey{x.caller.Holder(), x.r.Header.Get(mcpwire.HeaderSession), string(id)}
}

// running holds this node's calls that a notification can cancel. One that
// reaches another node is ignored there, as MCP allows.
type running struct {
	mu    sync.Mutex
	calls map[callKey]*runningCall
}

type runningCall struct {
	cancel context.CancelFunc
	count  int
}

// start makes a call cancellable until done. Clients that send no session can
// have one id in use twice; a notification then cancels neither.
func (r *running) start(parent context.Context, key callKey) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(parent)
	r.mu.Lock()
	defer r.mu.Unlock()
	call := r.calls[key]
	if call == nil {
		if r.calls == nil {
			r.calls = map[callKey]*runningCall{}
		}
		call = &runningCall{cancel: cancel}
		r.calls[key] = call
	} else {
		call.cancel = nil
	}
	call.count++
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		if call.count--; call.count == 0 {
			delete(r.calls, key)
		}
	}
}

func (r *running) cancel(key callKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := r.calls[key]; call != nil && call.cancel != nil {
		call.cancel()
	}
}
