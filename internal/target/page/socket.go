package page

import (
	"context"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/store"
)

const (
	writeWait = 10 * time.Second
	pingEvery = 25 * time.Second // proxies drop a connection that is quiet for longer
	maxOffer  = 2 << 20
)

var errEnded = errors.New("the connection has ended")

// socket is a tab that is connected to this node.
type socket struct {
	*Connection
	id      string
	hub     *Hub
	conn    *websocket.Conn
	calls   sync.Map // where each call's answer goes, by its id
	closed  chan struct{}
	commits *rate.Limiter // of the frames that cost one
	waiting string        // the approvals that it was last told of; only Look uses it
}

func newSocket(h *Hub, conn *websocket.Conn, c *Connection) *socket {
	return &socket{Connection: c, id: newID("tab_"), hub: h, conn: conn, closed: make(chan struct{}), commits: rate.NewLimiter(50, 200)}
}

// write closes the socket if it fails.
func (s *socket) write(frame []byte) error {
	ctx, cancel := context.WithTimeout(s.hub.serving, writeWait)
	defer cancel()
	return s.conn.Write(ctx, websocket.MessageText, frame)
}

func (s *socket) ping() {
	ctx, cancel := context.WithTimeout(s.hub.serving, writeWait)
	defer cancel()
	if s.conn.Ping(ctx) != nil {
		_ = s.conn.CloseNow()
	} else {
		time.AfterFunc(pingEvery, s.ping)
	}
}

// end tells the page that it is not to come back.
func (s *socket) end() { _ = s.conn.Close(statusEnded, errEnded.Error()) }

// serve reads frames until the socket fails. Ticket is for the tab's next socket.
func (s *socket) serve(ticket string) {
	h := s.hub
	s.conn.SetReadLimit(payload.MaxResult + maxOffer)
	defer time.AfterFunc(pingEvery, s.ping).Stop()
	salt := h.keys.MAC("page handles", []byte(s.Account), []byte(s.Service))
	err := s.write(encode(map[string]any{
		"type": "hello", "ticket": ticket, "agent": s.Agent, "readOnly": s.ReadOnly, "expires": s.Expires.UnixMilli(), "salt": hex.EncodeToString(salt[:]),
	}))
	for err == nil {
		var frame []byte
		if _, frame, err = s.conn.Read(h.serving); err == nil {
			err = s.handle(frame)
		}
	}
	h.mu.Lock()
	delete(h.sockets, s.id)
	h.mu.Unlock()
	if h.store.Write(context.Background(), s.detach) != nil {
		h.store.Later(s.detach)
	}
	close(s.closed) // only now, so that the next call of an agent who hears of it goes to another tab
	if errors.Is(err, errEnded) {
		s.end()
	}
	_ = s.conn.CloseNow()
}

func (s *socket) detach(tx *store.Tx) error { return detach(tx, `id = $2`, s.id) }

// detach notes that some tabs have no socket. The condition's argument is $2.
func detach(tx *store.Tx, where string, arg any) error {
	if err := touch(tx, `id IN (SELECT connection FROM page_tabs WHERE `+where+`)`, arg); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE page_tabs SET node = '', expires = $1, manifest = NULL, offer = NULL, shown = NULL WHERE `+where,
		tx.Now().Add(returnLife).UnixMilli(), arg)
	return err
}

// handle takes frames in order, so a record is known to be shown before a result that names it is given out.
func (s *socket) handle(frame []byte) error {
	if err := payload.Check(frame); err != nil {
		return err
	}
	switch text(frame, "type") {
	case "answer":
		if answer, ok := s.calls.LoadAndDelete(text(frame, "id")); ok {
			answer.(chan []byte) <- frame
		}
		return nil
	case "offer":
		return s.offer(frame)
	case "focus":
		return s.commit(func(tx *store.Tx) error {
			rows, err := tx.Exec(`UPDATE page_tabs SET used = $1 WHERE id = $2 AND EXISTS (SELECT 1 FROM page_connections c
				JOIN page_tabs o ON o.connection = c.id WHERE c.delegation = $3 AND c.service = $4 AND o.id <> $2 AND o.used >= page_tabs.used)`,
				tx.Now().UnixMilli(), s.id, s.Delegation, s.Service)
			if rows == 0 {
				return err
			}
			return touch(tx, `id = $2`, s.ID)
		})
	case "disconnect":
		if err := s.commit(func(tx *store.Tx) error { return end(tx, "disconnected", s.id, `c.id = $1`, s.ID) }); err != nil {
			return err
		}
		return errEnded
	}
	return nil // from a newer library
}

func (s *socket) commit(job func(*store.Tx) error) error {
	if err := s.commits.Wait(s.hub.serving); err != nil {
		return err
	}
	return s.hub.store.Write(s.hub.serving, job)
}

// offer keeps which records the tab shows and, if the frame has one, its manifest. A manifest that cannot be read offers nothing.
func (s *socket) offer(frame []byte) error {
	keys, raw := s.hub.keys, payload.Get(frame, "manifest")
	reply, fingerprints := map[string]string{"type": "ready"}, map[string]string{}
	if len(frame) > maxOffer {
		frame, raw, reply["problem"] = []byte("{}"), []byte("{}"), "the manifest and the ids of the records are larger than 2 MiB"
	}
	var manifest, offer []byte
	if raw != nil {
		var declared Declared
		if m, err := ParseManifest(raw); err != nil {
			reply["problem"] = err.Error()
		} else {
			declared = m.Declared
			for _, p := range m.Published() {
				fingerprints[p.Name] = p.Fingerprint()
			}
		}
		manifest = keys.Seal("page manifest "+s.id, raw)
		offer = keys.Seal("page offer "+s.id, encode(map[string]any{"serial": text(frame, "serial"), "fingerprints": fingerprints, "declared": declared}))
	}
	shown := keys.Seal("page records "+s.id, payload.Get(frame, "shown"))
	err := s.commit(func(tx *store.Tx) error {
		rows, err := tx.Exec(`UPDATE page_tabs SET shown = $1 WHERE id = $2`, shown, s.id)
		if err == nil && rows == 0 {
			return errEnded
		} else if err != nil || raw == nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE page_tabs SET manifest = $1, offer = $2 WHERE id = $3`, manifest, offer, s.id); err != nil {
			return err
		}
		return touch(tx, `id = $2`, s.ID)
	})
	if err != nil || raw == nil {
		return err
	}
	return s.write(encode(reply))
}
