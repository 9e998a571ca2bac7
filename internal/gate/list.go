package gate

import (
	"context"
	"reflect"
	"time"
)

// List returns the checkpoints that the caller could be allowed to call, in
// their pinned words.
func (g *Gate) List(ctx context.Context, caller Caller) ([]Listed, error) {
	r := g.newRequest(Call{Caller: caller}, "list")
	defer r.release()
	if err := g.govern(ctx, r, g.limit, g.allow); err != nil {
		return nil, err
	}
	revision := r.state.revision
	var listed []Listed
	for _, checkpoint := range revision.Catalog.All() {
		if revision.Services[checkpoint.Service] != nil && revision.Policy.Lists(&r.caller, checkpoint) {
			listed = append(listed, Listed{checkpoint.Ref(), string(checkpoint.Effect), string(checkpoint.Risk), listing(r, checkpoint)})
		}
	}
	return listed, nil
}

// Watch calls changed once it is watching, and then whenever the caller's list
// may have changed. It returns when ctx ends, the token stops being valid or
// the gate drains.
func (g *Gate) Watch(ctx context.Context, caller Caller, changed func()) error {
	var last *request
	for {
		r := g.newRequest(Call{Caller: caller}, "connect")
		r.again = last != nil
		if err := g.govern(ctx, r, g.current); err != nil {
			return err
		}
		if last == nil || r.state.Revision != last.state.Revision || !reflect.DeepEqual(r.agent.Scope, last.agent.Scope) ||
			!reflect.DeepEqual(r.agent.account, last.agent.account) {
			changed()
		}
		last = r
		select {
		case <-r.state.superseded:
		case <-time.After(time.Until(r.agent.Until)):
		case <-g.draining:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
