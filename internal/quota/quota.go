// Package quota counts calls against rate limits that all nodes share.
//
// Each limit is a token bucket in the store. A node draws a hundredth of the
// bucket at a time, so a generous limit costs no commit per call and a small
// one is exact. Calls drawn and not used are lost, never counted twice.
package quota

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Meter is one node's view of the buckets.
type Meter struct {
	store *store.Store
	keys  *keyring.Ring

	mu     sync.Mutex
	shares map[policy.Limit]*share
}

// share is what this node has drawn from one bucket.
type share struct {
	mu    sync.Mutex
	calls int
	until time.Time // when the calls lapse or, with none, when it is worth asking again
	empty bool
}

// NewMeter returns a meter on the buckets in s.
func NewMeter(s *store.Store, keys *keyring.Ring) *Meter {
	return &Meter{store: s, keys: keys, shares: map[policy.Limit]*share{}}
}

// Exceeded says which limit refused a call.
type Exceeded struct {
	Limit policy.Limit
	Wait  time.Duration
}

// Take counts one call against every limit, or against none if one of them is
// used up.
func (m *Meter) Take(ctx context.Context, limits []policy.Limit, now time.Time) (*Exceeded, error) {
	for i, limit := range limits {
		wait, err := m.take(ctx, limit, now)
		if wait == 0 && err == nil {
			continue
		}
		for _, taken := range limits[:i] {
			s := m.share(taken)
			s.mu.Lock()
			s.calls++
			s.mu.Unlock()
		}
		if err != nil {
			return nil, err
		}
		return &Exceeded{limit, wait}, nil
	}
	return nil, nil
}

func (m *Meter) share(limit policy.Limit) *share {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.shares[limit]
	if s == nil {
		s = new(share)
		m.shares[limit] = s
	}
	return s
}

func (m *Meter) take(ctx context.Context, limit policy.Limit, now time.Time) (wait time.Duration, err error) {
	s := m.share(limit)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.until) || s.calls == 0 && !s.empty {
		calls, until, err := m.draw(ctx, limit)
		if err != nil {
			return 0, err
		}
		s.calls, s.until, s.empty = calls, until, calls == 0
	}
	if s.calls == 0 {
		return max(s.until.Sub(now), time.Millisecond), nil
	}
	s.calls--
	return 0, nil
}

// draw takes a share from the stored bucket. It returns how many calls that is
// and when they lapse, or none and when the next is due.
func (m *Meter) draw(ctx context.Context, limit policy.Limit) (calls int, until time.Time, err error) {
	name := m.keys.MAC("quota", fmt.Append(nil, limit.Key, " ", limit.Calls, " ", limit.Per))
	each := max(limit.Per/time.Duration(limit.Calls), 1)
	err = m.store.Write(ctx, func(tx *store.Tx) error {
		var fullAt int64
		if err := tx.QueryRow(`SELECT full_at FROM quotas WHERE name = $1`, name[:]).Scan(&fullAt); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		now := tx.Now()
		owed := time.Duration(max(fullAt-now.UnixNano(), 0))
		if owed+each > limit.Per {
			calls, until = 0, now.Add(owed+each-limit.Per)
			return nil
		}
		calls, until = min(int((limit.Per-owed)/each), max(limit.Calls/100, 1)), now.Add(limit.Per)
		_, err := tx.Exec(`INSERT INTO quotas (name, full_at) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET full_at = excluded.full_at`,
			name[:], now.Add(owed+each*time.Duration(calls)).UnixNano())
		return err
	})
	return calls, until, err
}

// Sweep forgets lapsed shares and full buckets.
func (m *Meter) Sweep(ctx context.Context, now time.Time) error {
	m.mu.Lock()
	for limit, s := range m.shares {
		if s.mu.TryLock() {
			if now.After(s.until) {
				delete(m.shares, limit)
			}
			s.mu.Unlock()
		}
	}
	m.mu.Unlock()
	return m.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM quotas WHERE full_at < $1`, now.UnixNano())
		return err
	})
}
