// Package notice tells people and their systems, by signed webhook, that
// something needs a look. A notice is stored in the commit that caused it and
// delivered at least once. It carries a link, and never input or authority.
package notice

import (
	"crypto/rand"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/store"
)

// Notice is one event. Everything in it leaves Postern.
type Notice struct {
	Type string            `json:"type"` // such as approval.requested
	Text string            `json:"text"` // one sentence for a person
	Page string            `json:"page"` // a path in the console
	Data map[string]string `json:"data,omitempty"`
}

// Post stores n for delivery. It works in any process: whichever node is
// serving sends it, now or after its next start.
func Post(tx *store.Tx, n Notice) error { return PostTo(tx, n, unrouted) }

// PostTo is Post for one webhook, whichever events it asks for.
func PostTo(tx *store.Tx, n Notice, webhook string) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return enqueue(tx, queued{id: "msg_" + rand.Text(), body: string(body), created: tx.Now()}, webhook)
}

// unrouted stands in the webhook column until a node has looked at the notice.
const unrouted = ""

// queued is a stored notice. Its id stays the same over all attempts, so
// that a receiver can drop repeats.
type queued struct {
	id       string
	body     string
	created  time.Time
	attempts int
}

func enqueue(tx *store.Tx, q queued, webhook string) error {
	_, err := tx.Exec(`INSERT INTO notices (id, webhook, body, created, due, attempts) VALUES ($1, $2, $3, $4, $4, 0)`,
		q.id, webhook, q.body, q.created.UnixMilli())
	return err
}

func (q queued) notice() (n Notice, err error) {
	err = json.Unmarshal([]byte(q.body), &n)
	return n, err
}
