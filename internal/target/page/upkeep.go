package page

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

const (
	// LookEvery is how often Look is to be called.
	LookEvery = time.Second / 2
	// silence is how long after its last beat a node's tabs are given up.
	silence = 20 * time.Second
)

// Look passes on to tabs and watchers what has changed in the store. It only makes them prompt: each call is checked for itself.
func (h *Hub) Look(ctx context.Context) error {
	sockets := h.local()
	if len(sockets) == 0 && !h.revision().HasPages() {
		return nil
	}
	var errs []error
	if h.looks++; h.looks%8 == 0 && len(sockets) > 0 {
		errs = append(errs, h.node.Beat(ctx), h.dropForgotten(ctx, sockets))
	}
	if h.looks%2 == 0 { // after that, or a lapsed tab would be dropped before it is told why
		errs = append(errs, h.lapse(ctx))
	}
	if h.looks%8 == 4 {
		errs = append(errs, h.sweep(ctx))
	}
	return errors.Join(append(errs, h.follow(ctx, sockets), h.tellWaiting(ctx, sockets))...)
}

// lapse ends the connections that have expired or whose delegation has ended.
func (h *Hub) lapse(ctx context.Context) error {
	const where = `NOT ` + inForce + ` LIMIT 500`
	if over, err := connections(h.store.Query(ctx, selectConnections+where, time.Now().UnixMilli())); len(over) == 0 {
		return err
	}
	return h.store.Write(ctx, func(tx *store.Tx) error { return end(tx, "lapsed", "postern", where, tx.Now().UnixMilli()) })
}

// follow wakes the watchers of the connections that changed, and closes the sockets of those that ended.
func (h *Hub) follow(ctx context.Context, sockets []*socket) error {
	type change struct {
		id, delegation string
		ended, changed int64
	}
	changes, err := store.Collect(func(row store.Row) (c change, err error) {
		err = row.Scan(&c.id, &c.delegation, &c.ended, &c.changed)
		return c, err
	})(h.store.Query(ctx, `SELECT id, delegation, ended, changed FROM page_connections WHERE changed > $1 ORDER BY changed`, h.followed))
	ended := map[string]bool{}
	h.mu.Lock()
	for _, c := range changes {
		h.followed, ended[c.id] = c.changed, c.ended != 0
		if watchers := h.watched[c.delegation]; watchers != nil {
			close(watchers)
			delete(h.watched, c.delegation)
		}
	}
	h.mu.Unlock()
	revision, services := h.revision(), map[string]string{}
	for _, s := range sockets {
		if _, known := services[s.Origin]; !known {
			services[s.Origin] = revision.PageService(s.Origin)
		}
		if ended[s.ID] || services[s.Origin] != s.Service {
			go s.end()
		}
	}
	return err
}

// dropForgotten closes the sockets that the store no longer has on this node, as after an outage, so that their tabs come back.
func (h *Hub) dropForgotten(ctx context.Context, sockets []*socket) error {
	ids, err := store.Collect(store.One[string])(h.store.Query(ctx, `SELECT id FROM page_tabs WHERE node = $1`, h.node.ID))
	if err != nil {
		return err
	}
	known := make(map[string]bool, len(ids))
	for _, id := range ids {
		known[id] = true
	}
	for _, s := range sockets {
		if !known[s.id] {
			_ = s.conn.CloseNow()
		}
	}
	return nil
}

// tellWaiting tells each tab which of its agent's calls wait for a person.
func (h *Hub) tellWaiting(ctx context.Context, sockets []*socket) error {
	if len(sockets) == 0 {
		return nil
	}
	pages := map[[2]string][]string{}
	_, err := store.Collect(func(row store.Row) (id string, err error) {
		var delegation, checkpoint string
		err = row.Scan(&id, &delegation, &checkpoint)
		service, _, _ := strings.Cut(checkpoint, "/")
		key := [2]string{delegation, service}
		pages[key] = append(pages[key], evidence.Page(id))
		return id, err
	})(h.store.Query(ctx, `SELECT a.id, m.delegation, m.checkpoint FROM approvals a JOIN commands m ON m.id = 'cmd_' || SUBSTR(a.id, 5)
		WHERE a.ended = 0 AND a.state = 'pending' AND a.expires > $1 ORDER BY a.account, a.agent, a.expires`, time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	for _, s := range sockets {
		if waiting := pages[[2]string{s.Delegation, s.Service}]; strings.Join(waiting, " ") != s.waiting {
			s.waiting = strings.Join(waiting, " ")
			go func() { _ = s.write(encode(map[string]any{"type": "waiting", "approvals": waiting})) }() // a slow tab holds up no other
		}
	}
	return nil
}

// sweep detaches the tabs of nodes that have fallen silent, and deletes what has expired. It commits only if there is any.
func (h *Hub) sweep(ctx context.Context) error {
	const orphaned = `node <> '' AND node NOT IN (SELECT id FROM nodes WHERE seen > $`
	expired := []string{`page_tabs WHERE node = '' AND expires < $1`, `page_calls WHERE expires < $1`, `page_connections WHERE ended > 0 AND ended < $1`}
	before := time.Now().Add(-silence).UnixMilli()
	var due bool
	err := h.store.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM page_tabs WHERE `+orphaned+`1)) OR EXISTS (SELECT 1 FROM `+
		strings.Join(expired, `) OR EXISTS (SELECT 1 FROM `)+`)`, before).Scan(&due)
	if !due {
		return err
	}
	return h.store.Write(ctx, func(tx *store.Tx) error {
		for _, rows := range expired {
			if _, err := tx.Exec(`DELETE FROM `+rows, before); err != nil {
				return err
			}
		}
		return detach(tx, orphaned+`2)`, before)
	})
}
