package gate

import (
	"context"
	"crypto/sha256"
	"reflect"
	"time"
)

// List returns the tools that the caller could be allowed to call, in
// their pinned words.
func (g *Gate) List(ctx context.Context, caller Caller) ([]Listed, error) {
	r := g.newRequest(Call{Caller: caller}, "list")
	defer r.release()
	if err := g.govern(ctx, r, g.limit, g.allow); err != nil {
		return nil, err
	}
	if r.task != nil {
		return r.listBindings(g.bindings(ctx, r)), nil
	}
	revision := r.state.revision
	var listed []Listed
	offered := g.offered(ctx, r)
	for _, checkpoint := range revision.Catalog.All() {
		if !checkpoint.Kind.IsProse() && revision.Services[checkpoint.Service] != nil && revision.Policy.Lists(&r.caller, checkpoint) && offered(checkpoint) {
			listed = append(listed, Listed{checkpoint.Ref(), string(checkpoint.Effect), string(checkpoint.Risk), listing(r, checkpoint), false})
		}
	}
	return listed, nil
}

// Watch calls changed once it is watching, and then with each of the caller's
// lists that may have changed: Tools, Prompts or Resources. It returns when ctx
// ends, the token stops being valid or the gate drains.
func (g *Gate) Watch(ctx context.Context, caller Caller, changed func(list string)) error {
	seen := map[string][sha256.Size]byte{}
	var last *request
	var lastListed <-chan struct{}
	var lastTabs <-chan struct{}
	for {
		r := g.newRequest(Call{Caller: caller}, "connect")
		r.again = last != nil
		relisted := g.fleet.Relisted()
		if err := g.govern(ctx, r, g.current); err != nil {
			return err
		}
		tabs := g.pages.Changed(r.agent.ID)
		moved := last == nil || r.state.Revision != last.state.Revision || !reflect.DeepEqual(r.agent.Scope, last.agent.Scope) ||
			!reflect.DeepEqual(r.agent.account, last.agent.account) || r.caller.BreakGlass != last.caller.BreakGlass
		var prose []string
		if moved || relisted != lastListed {
			prose = g.changedProse(r, seen)
		}
		if moved || tabs != lastTabs {
			changed(Tools)
		}
		for _, list := range prose {
			if last != nil {
				changed(list)
			}
		}
		last, lastTabs, lastListed = r, tabs, relisted
		select {
		case <-tabs:
		case <-r.state.superseded:
		case <-relisted:
		case <-time.After(time.Until(r.agent.Until)):
		case <-g.draining:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
