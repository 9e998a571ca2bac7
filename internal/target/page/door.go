package page

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/store"
)

// SocketPath is where a page opens its WebSocket.
const SocketPath = "/v1/page"

// What a socket can cost before it has shown a ticket.
const (
	ticketWait       = 5 * time.Second
	ticketSize       = 1 << 10
	maxStrangers     = 1024
	strangersPerPeer = 64
)

// statusEnded closes a socket that must not be opened again.
const statusEnded websocket.StatusCode = 4001

var errTicket = errors.New("the ticket is unknown, used, expired or for another origin")

// ServeHTTP takes a page's socket. Cookies count for nothing here: only the ticket in its first frame does.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := r.Header.Get("Origin")
	if h.revision().PageService(origin) == "" {
		http.Error(w, "No page service has this origin. An operator can list it under page.origins.", http.StatusForbidden)
		return
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if !h.count(address, 1) {
		http.Error(w, "Too many sockets are opening. Try again shortly.", http.StatusTooManyRequests)
		return
	}
	defer h.count(address, -1)
	// The origin is checked above, and exactly. The library's own check would take it as a pattern.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	if err := h.admit(conn, origin); errors.Is(err, errTicket) || errors.Is(err, errFull) {
		_ = conn.Close(statusEnded, err.Error())
	} else if err != nil {
		_ = conn.CloseNow()
	}
}

// count adds a socket without a ticket, unless there are too many, or takes one away.
func (h *Hub) count(address string, n int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.strangers[""]+n > maxStrangers || h.strangers[address]+n > strangersPerPeer {
		return false
	}
	h.strangers[""] += n
	if h.strangers[address] += n; h.strangers[address] == 0 {
		delete(h.strangers, address)
	}
	return true
}

// admit trades a socket's ticket for its next one, and starts serving it.
func (h *Hub) admit(conn *websocket.Conn, origin string) error {
	ctx, cancel := context.WithTimeout(h.serving, ticketWait)
	defer cancel()
	conn.SetReadLimit(ticketSize)
	_, first, err := conn.Read(ctx)
	if err != nil {
		return err
	}
	if payload.Check(first) != nil {
		return errTicket
	}
	const holder = selectConnections + inForce + ` AND c.origin = $2 AND c.service = $3
		AND c.id = (SELECT connection FROM page_tabs WHERE ticket = $4 AND expires > $1)`
	shown := hashTicket(text(first, "ticket"))
	args := []any{time.Now().UnixMilli(), origin, h.revision().PageService(origin), shown}
	// A wrong ticket costs a read, and no place in the writer's queue.
	found, err := connections(h.store.Query(ctx, holder, args...))
	if err != nil {
		return err
	} else if len(found) == 0 {
		return errTicket
	}
	s := newSocket(h, conn, found[0])
	next, hash := newTicket()
	if err := h.node.Beat(ctx); err != nil {
		return err
	}
	err = h.store.Write(ctx, func(tx *store.Tx) error {
		if err := s.room(tx, shown); err != nil {
			return err
		}
		rows, err := tx.Exec(`UPDATE page_tabs SET id = $1, node = $2, ticket = $3, expires = $4, manifest = NULL, offer = NULL, shown = NULL
			WHERE ticket = $5`, s.id, h.node.ID, hash, s.Expires.UnixMilli(), shown)
		if err == nil && rows == 0 {
			return errTicket
		}
		s.record(tx, "page.attach", "", s.id)
		return err
	})
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.serving.Err(); err != nil {
		return err
	}
	h.sockets[s.id] = s
	h.running.Go(func() { s.serve(next) }) // not on this goroutine, which holds the request and a deep stack
	if !h.relaying {
		h.relaying = true
		h.running.Go(h.takeRelayed)
	}
	return nil
}
