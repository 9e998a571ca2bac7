// Package page is the target that is a live web page. A tab holds a socket to one node, and the store says which, what
// the tab offers and whose agent may reach it. Nothing that a tab sends is trusted beyond its own calls' results.
package page

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// Hub holds one node's sockets, and reaches the tabs of all nodes.
type Hub struct {
	store    *store.Store
	keys     *keyring.Ring
	node     *command.Node
	revision func() *config.Revision

	serving context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	sockets   map[string]*socket
	strangers map[string]int           // sockets that have shown no ticket yet, by address; "" counts all
	watched   map[string]chan struct{} // by delegation
	relaying  bool

	looks, followed int64 // only Look uses these
}

// NewHub returns a hub with no sockets. Look must be called for as long as it serves.
func NewHub(s *store.Store, keys *keyring.Ring, node *command.Node, revision func() *config.Revision) *Hub {
	h := &Hub{
		store: s, keys: keys, node: node, revision: revision,
		sockets: map[string]*socket{}, strangers: map[string]int{}, watched: map[string]chan struct{}{},
	}
	h.serving, h.stop = context.WithCancel(context.Background())
	return h
}

// Close drops every socket. Their tabs come back by themselves, to this node or another.
func (h *Hub) Close() {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
}

// Changed returns a channel that is closed when what a delegation's tabs offer may have changed.
func (h *Hub) Changed(delegation string) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watched[delegation] == nil {
		h.watched[delegation] = make(chan struct{})
	}
	return h.watched[delegation]
}

func (h *Hub) local() []*socket {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.sockets))
}
