package alert

import (
	"context"
	"sync"
	"time"

	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/store"
)

const (
	// window is the time within which a cause must occur often enough.
	window = 10 * time.Minute
	// maxCauses bounds what a node counts apart.
	maxCauses = 10_000
	// maxFlush bounds the causes in one commit, which holds up calls.
	maxFlush = 100
)

// Unwritable is the cause of a store that takes no commit.
var Unwritable = Cause{Kind: AuditFailure, About: "write"}

// Watch counts one node's occurrences in memory, so that a flood of them costs one commit for each Flush.
type Watch struct {
	store *store.Store

	mu      sync.Mutex
	tallies map[Cause]*tally

	toldDirectly time.Time // only Flush uses it
}

type tally struct {
	unstored    int64
	first, last time.Time
	due         bool // it has occurred often enough, and stays so until it pauses for a window
}

// NewWatch returns a watch that stores its alerts in s.
func NewWatch(s *store.Store) *Watch { return &Watch{store: s, tallies: map[Cause]*tally{}} }

// Note counts an occurrence. It makes an alert once there have been enough within the window.
func (w *Watch) Note(c Cause, enough int64) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.tallies) >= maxCauses && w.tallies[c] == nil && c.Kind != AuditFailure {
		c = Cause{Kind: c.Kind, About: others}
	}
	t := w.tallies[c]
	if t == nil || !t.due && now.Sub(t.first) > window {
		t = new(tally)
		w.tallies[c] = t
	}
	if t.unstored++; t.unstored == 1 {
		t.first = now
	}
	t.last, t.due = now, t.due || t.unstored >= enough
}

// Flush stores the alerts that are due. If the store does not take them they stay in memory, and
// direct is given the notice of that failure, to send without the store, unless it is nil. One goroutine may call it.
func (w *Watch) Flush(ctx context.Context, direct func(context.Context, notice.Notice) error) error {
	due := w.due()
	if len(due) == 0 {
		return nil
	}
	told := time.Since(w.toldDirectly) < window
	err := w.store.Write(ctx, func(tx *store.Tx) error {
		for _, a := range due {
			gone, err := erased(tx, a.Account)
			if err == nil && !gone {
				err = raise(tx, a, told && a.Cause == Unwritable)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		w.stored(due)
	} else if direct != nil && !told && store.IsDown(err) {
		failure := Alert{Cause: Unwritable, Count: 1, First: time.Now()}
		if direct(ctx, failure.notice()) == nil {
			w.toldDirectly = time.Now()
		}
	}
	return err
}

// erased reports whether an account that has made calls has no delegation left. Counts from before its erasure must not bring its name back.
func erased(tx *store.Tx, account string) (bool, error) {
	if account == "" {
		return false, nil
	}
	return store.One[bool](tx.QueryRow(`SELECT NOT EXISTS (SELECT 1 FROM delegations WHERE account = $1)`, account))
}

func (w *Watch) due() (due []Alert) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c, t := range w.tallies {
		if !t.due || t.unstored == 0 {
			if time.Since(t.last) > window {
				delete(w.tallies, c)
			}
		} else if len(due) < maxFlush {
			due = append(due, Alert{Cause: c, Count: t.unstored, First: t.first, Last: t.last})
		}
	}
	return due
}

func (w *Watch) stored(alerts []Alert) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range alerts {
		w.tallies[a.Cause].unstored -= a.Count
	}
}
