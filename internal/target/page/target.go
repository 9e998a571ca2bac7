package page

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

// Target returns the hub as the target of every page service.
func (h *Hub) Target() target.Target { return tabs{h} }

type tabs struct{ hub *Hub }

// Discover leaves the comparison with the pins to Tab.Offers, since one tab's drift is no other's.
func (tabs) Discover(context.Context) (target.Offer, error) {
	return target.Offer{Instance: "page", AsPinned: true}, nil
}

func (tabs) Close() error { return nil }

const failed = `"The call ran, and the page reported an error."`

func (t tabs) Call(ctx context.Context, r *target.Request) (target.Result, error) {
	id := newID("")
	// The input travels as text, so that the page can hand its backend the very bytes that the assertion covers.
	frame := encode(map[string]string{
		"type": "call", "id": id, "serial": r.Tab.Serial, "name": r.Checkpoint.Name,
		"input": string(r.Input), "command": r.Command, "assertion": r.Assertion,
	})
	send := t.hub.relay
	if r.Tab.Node == t.hub.node.ID {
		send = t.hub.deliver
	}
	answer, err := send(ctx, r.Tab, id, frame)
	if err != nil {
		return target.Result{}, err
	}
	switch body := payload.Get(answer, "body"); {
	case payload.Get(answer, "refused") != nil:
		return target.Result{}, target.NotSent(fmt.Errorf("%w: %w", ErrChanged, target.ErrTurnedAway))
	case len(answer) > t.hub.revision().Limits.Result:
		return target.Result{}, target.ErrTooLarge
	case len(body) == 0 || body[0] != '{':
		return target.Result{}, errors.New("the tab's answer has no result")
	case payload.Get(body, "error") != nil:
		return target.Result{Body: payload.Set(body, "failed", []byte(failed)), Failed: true}, nil
	default:
		return target.Result{Body: payload.Delete(body, "failed")}, nil
	}
}

// deliver sends a call to a tab on this node, once, and returns the frame that answers it.
func (h *Hub) deliver(ctx context.Context, tab target.Tab, id string, frame []byte) ([]byte, error) {
	answer := make(chan []byte, 1)
	h.mu.Lock()
	s := h.sockets[tab.ID]
	h.mu.Unlock()
	if s == nil || ctx.Err() != nil {
		return nil, target.NotSent(ErrNoTab)
	}
	s.calls.Store(id, answer)
	defer s.calls.Delete(id)
	if err := s.write(frame); err != nil {
		return nil, err
	}
	select {
	case frame := <-answer:
		return frame, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.closed:
		if len(answer) > 0 {
			return <-answer, nil
		}
		return nil, errors.New("the tab went away before it answered")
	}
}
