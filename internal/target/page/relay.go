package page

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
)

// A call for another node's tab goes through the store, so nodes need not reach each other. Its row moves from posted
// to taken by one conditional update, before anything is sent: a crash after that loses the call, and never repeats it.
const (
	relayStep = 20 * time.Millisecond
	// takeWait is how long a posted call waits for the tab's node.
	takeWait = 5 * time.Second
)

// What a node answers in place of a tab's frame.
const (
	neverSent  = "never sent"
	unanswered = "unanswered"
)

var errRelay = errors.New("the tab or its node went away before it answered")

// relay is deliver for a tab on another node.
func (h *Hub) relay(ctx context.Context, tab target.Tab, id string, frame []byte) ([]byte, error) {
	deadline, _ := ctx.Deadline() // the service's time limit
	sealed := h.keys.Seal("page call "+id+tab.ID, frame)
	err := h.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO page_calls (id, node, tab, state, sealed, expires) VALUES ($1, $2, $3, 'posted', $4, $5)`,
			id, tab.Node, tab.ID, sealed, deadline.UnixMilli())
		return err
	})
	if err != nil && !errors.Is(err, store.ErrUnknown) {
		return nil, target.NotSent(err)
	}
	defer h.store.Later(func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM page_calls WHERE id = $1`, id)
		return err
	})
	for began, tick := time.Now(), time.Tick(relayStep); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return nil, h.withdraw(id, ctx.Err())
		}
		var state string
		var seen int64
		err := h.store.QueryRow(ctx, `SELECT state, CASE WHEN state = 'answered' THEN sealed END, COALESCE((SELECT seen FROM nodes WHERE id = node), 0)
			FROM page_calls WHERE id = $1`, id).Scan(&state, &sealed, &seen)
		switch {
		case err != nil: // the store may be back in time
		case state == "answered":
			answer, err := h.keys.Open("page answer "+id, sealed)
			switch string(answer) {
			case neverSent:
				return nil, target.NotSent(ErrNoTab)
			case unanswered:
				return nil, errRelay
			}
			return answer, err
		case time.Since(time.UnixMilli(seen)) > silence, state == "posted" && time.Since(began) > takeWait:
			return nil, h.withdraw(id, errRelay)
		}
	}
}

// withdraw gives a call up. If no node had taken it, now none can, so it provably never ran.
func (h *Hub) withdraw(id string, why error) error {
	var rows int64
	err := h.store.Write(context.Background(), func(tx *store.Tx) (err error) {
		rows, err = tx.Exec(`DELETE FROM page_calls WHERE id = $1 AND state = 'posted'`, id)
		return err
	})
	if err == nil && rows == 1 {
		return target.NotSent(why)
	}
	return why
}

type relayed struct {
	id, tab string
	sealed  []byte
	expires int64
}

var relayedCalls = store.Collect(func(row store.Row) (c relayed, err error) {
	err = row.Scan(&c.id, &c.tab, &c.sealed, &c.expires)
	return c, err
})

// takeRelayed serves other nodes' calls for as long as this one has sockets. What a failing store keeps from it, their senders withdraw.
func (h *Hub) takeRelayed() {
	for tick := time.Tick(relayStep); h.keepRelaying(); <-tick {
		var calls []relayed
		if h.store.QueryRow(h.serving, `SELECT id FROM page_calls WHERE node = $1 AND state = 'posted' LIMIT 1`, h.node.ID).Scan(new(string)) != nil {
			continue
		}
		if h.store.Write(h.serving, func(tx *store.Tx) (err error) {
			if calls, err = relayedCalls(tx.Query(`SELECT id, tab, sealed, expires FROM page_calls WHERE node = $1 AND state = 'posted'`, h.node.ID)); err == nil {
				_, err = tx.Exec(`UPDATE page_calls SET state = 'taken' WHERE node = $1 AND state = 'posted'`, h.node.ID)
			}
			return err
		}) != nil {
			continue
		}
		for _, c := range calls {
			h.running.Go(func() { h.answerRelayed(c) })
		}
	}
}

func (h *Hub) keepRelaying() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.relaying = len(h.sockets) > 0
	return h.relaying
}

func (h *Hub) answerRelayed(c relayed) {
	ctx, cancel := context.WithDeadline(h.serving, time.UnixMilli(c.expires))
	defer cancel()
	answer := []byte(neverSent)
	if frame, err := h.keys.Open("page call "+c.id+c.tab, c.sealed); err == nil {
		if reply, err := h.deliver(ctx, target.Tab{ID: c.tab}, c.id, frame); err == nil {
			answer = reply
		} else if !errors.Is(err, target.ErrNotSent) {
			answer = []byte(unanswered)
		}
	}
	sealed := h.keys.Seal("page answer "+c.id, answer)
	job := func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE page_calls SET state = 'answered', sealed = $1 WHERE id = $2`, sealed, c.id)
		return err
	}
	if h.store.Write(context.Background(), job) != nil {
		h.store.Later(job)
	}
}
