package command

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/postern/postern/internal/store"
)

// patience is how many looks in a row must find a node unmoved before its
// commands are given up. Counting looks rather than time needs no agreement
// between clocks, and a database that was away counts against nobody.
const patience = 10

// Node is one serving process. It shows the others that it lives, and ends the
// commands of those that do not.
type Node struct {
	ID string

	ledger *Ledger
	dir    string
	lock   *flock.Flock
	others map[string]sighting
}

type sighting struct {
	node, oldest string
	beat         int64
	unmoved      int
}

// Join starts a node. Nodes that share dir also hold a file lock there, by
// which the end of one is known at once and for certain.
func (l *Ledger) Join(dir string) (*Node, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	n := &Node{ID: "node_" + strings.ToLower(rand.Text()[:10]), ledger: l, dir: dir}
	// The file gets its name only once it is locked, or another node could find it free.
	joining := filepath.Join(dir, n.ID)
	n.lock = flock.New(joining)
	if err := n.lock.Lock(); err != nil {
		return nil, err
	}
	return n, os.WriteFile(joining+".joined", nil, 0o600)
}

// Leave releases the node's lock. The next node to look cleans up after it,
// just as after a crash.
func (n *Node) Leave() error { return n.lock.Close() }

// Look is to be called about once a second.
func (n *Node) Look(ctx context.Context) error {
	return errors.Join(n.lookAtLocks(ctx), n.lookAtBeats(ctx))
}

func (n *Node) lookAtLocks(ctx context.Context) error {
	entries, err := os.ReadDir(n.dir)
	for _, entry := range entries {
		id, joined := strings.CutSuffix(entry.Name(), ".joined")
		if !joined || id == n.ID {
			continue
		}
		lock := flock.New(filepath.Join(n.dir, id), flock.SetFlag(os.O_RDWR))
		if free, _ := lock.TryLock(); !free {
			continue
		}
		if err := errors.Join(n.ledger.Abandon(ctx, id), lock.Close()); err != nil {
			return err
		}
		_ = os.Remove(lock.Path() + ".joined") // another node may have been quicker
		_ = os.Remove(lock.Path())
	}
	return err
}

func (n *Node) lookAtBeats(ctx context.Context) error {
	before := n.others
	n.others = map[string]sighting{}
	busy, err := store.Collect(func(row store.Row) (s sighting, err error) {
		err = row.Scan(&s.node, &s.oldest, &s.beat)
		return s, err
	})(n.ledger.store.Query(ctx, `SELECT c.node, MIN(c.id), COALESCE((SELECT beat FROM nodes WHERE id = c.node), 0)
		FROM commands c WHERE c.status = 'running' GROUP BY c.node`))
	for _, s := range busy {
		if last := before[s.node]; last.oldest == s.oldest && last.beat == s.beat {
			s.unmoved = last.unmoved + 1
		}
		n.others[s.node] = s
		switch {
		case s.node == n.ID:
			err = errors.Join(err, n.Beat(ctx))
		case s.unmoved >= patience:
			err = errors.Join(err, n.ledger.Abandon(ctx, s.node))
		}
	}
	return err
}

// Beat shows that the node lives, and that it can write to the store.
func (n *Node) Beat(ctx context.Context) error {
	return n.ledger.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO nodes (id, beat, seen) VALUES ($1, 1, $2)
			ON CONFLICT (id) DO UPDATE SET beat = nodes.beat + 1, seen = excluded.seen`, n.ID, tx.Now().UnixMilli())
		return err
	})
}
