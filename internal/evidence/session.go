package evidence

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Session is a delegation's current stretch of work.
type Session struct {
	ID         string    `json:"id"`
	Delegation string    `json:"delegation"`
	Account    string    `json:"account"`
	Agent      string    `json:"agent"`
	Started    time.Time `json:"started"`
	Seen       time.Time `json:"seen"` // up to a thirtieth of the idle limit before its last call
	Expires    time.Time `json:"expires"`
}

// Fresh reports whether a call can belong to s without asking the store. No
// node can find s idle before its stored time is a whole limit old, and every
// other end of it moves the epoch.
func (s *Session) Fresh(now time.Time, idle time.Duration) bool {
	return s != nil && now.Sub(s.Seen) < idle/30 && now.Before(s.Expires)
}

// Selection picks the sessions that match every field that is set.
type Selection struct{ ID, Delegation, Account string }

// query names only the fields that are set, so that an index can serve it.
func (s Selection) query() (string, []any) {
	query, args := `SELECT id, delegation, account, agent, started, seen, expires FROM sessions WHERE ended = 0`, []any(nil)
	for _, field := range [][2]string{{"id", s.ID}, {"delegation", s.Delegation}, {"account", s.Account}} {
		if field[1] != "" {
			args = append(args, field[1])
			query += fmt.Sprintf(" AND %s = $%d", field[0], len(args))
		}
	}
	return query + ` ORDER BY started DESC`, args
}

var collectSessions = store.Collect(func(row store.Row) (*Session, error) {
	var (
		s                      Session
		started, seen, expires int64
	)
	err := row.Scan(&s.ID, &s.Delegation, &s.Account, &s.Agent, &started, &seen, &expires)
	s.Started, s.Seen, s.Expires = time.UnixMilli(started), time.UnixMilli(seen), time.UnixMilli(expires)
	return &s, err
})

// Sessions returns the selected sessions that have not ended, newest first.
// One that has gone idle stays among them until the next sweep.
func (l *Ledger) Sessions(ctx context.Context, which Selection) ([]*Session, error) {
	query, args := which.query()
	sessions, err := collectSessions(l.store.Query(ctx, query, args...))
	return slices.DeleteFunc(sessions, func(s *Session) bool { return time.Now().After(s.Expires) }), err
}

// Attend returns the session that a call belongs to now: the delegation's
// current one, or else next, which needs its holder and Expires filled in.
func Attend(tx *store.Tx, next Session, idle time.Duration) (*Session, error) {
	now := tx.Now()
	s, err := live(tx, Selection{Delegation: next.Delegation}, idle)
	switch {
	case err != nil, s.Fresh(now, idle):
		return s, err
	case s != nil:
		s.Seen = now
		_, err = tx.Exec(`UPDATE sessions SET seen = $1 WHERE id = $2`, now.UnixMilli(), s.ID)
		return s, err
	}
	next.ID, next.Started, next.Seen = newID("ses_"), now, now
	_, err = tx.Exec(`INSERT INTO sessions (id, delegation, account, agent, started, seen, expires) VALUES ($1, $2, $3, $4, $5, $5, $6)`,
		next.ID, next.Delegation, next.Account, next.Agent, now.UnixMilli(), next.Expires.UnixMilli())
	return &next, err
}

// live returns the selected session, or ends it and returns nil if it has lapsed.
func live(tx *store.Tx, which Selection, idle time.Duration) (*Session, error) {
	query, args := which.query()
	s, err := first(collectSessions(tx.Query(query, args...)))
	switch {
	case s == nil:
		return nil, err
	case !tx.Now().Before(s.Expires):
		return nil, s.end(tx, "session_deadline", "")
	case tx.Now().Sub(s.Seen) < idle:
		return s, nil
	}
	// An agent that waits for a person is not idle.
	var waited int64
	err = tx.QueryRow(`SELECT COALESCE(MAX(CASE WHEN ended > 0 AND ended < expires THEN ended ELSE expires END), 0)
		FROM approvals WHERE session = $1`, s.ID).Scan(&waited)
	if err != nil || tx.Now().Sub(time.UnixMilli(waited)) < idle {
		return s, err
	}
	return nil, s.end(tx, "session_idle", "")
}

// EndSessions ends the selected sessions, with their approvals and grants, on
// every node at once.
func EndSessions(tx *store.Tx, which Selection, reason, actor string) error {
	query, args := which.query()
	sessions, err := collectSessions(tx.Query(query, args...))
	for _, s := range sessions {
		tx.Bump()
		if err := s.end(tx, reason, actor); err != nil {
			return err
		}
	}
	return err
}

func (s *Session) end(tx *store.Tx, reason, actor string) error {
	open, err := store.Collect(store.One[string])(tx.Query(`SELECT id FROM approvals WHERE session = $1 AND ended = 0`, s.ID))
	if err != nil {
		return err
	}
	for _, id := range open {
		if err := End(tx, id, Invalidated, reason, actor); err != nil {
			return err
		}
	}
	if err := revokeGrants(tx, `session = $1`, s.ID, reason, actor); err != nil {
		return err
	}
	audit.Done(tx, &audit.Record{Action: "session.end", Reason: reason, Actor: actor, Session: s.ID, Account: s.Account, Agent: s.Agent, Delegation: s.Delegation})
	_, err = tx.Exec(`UPDATE sessions SET ended = $1, proof = NULL WHERE id = $2`, tx.Now().UnixMilli(), s.ID)
	return err
}

// authenticate notes that a session's own person has proved their presence.
// A sign-in to the console does not count: it says nothing about any agent.
func (l *Ledger) authenticate(tx *store.Tx, session string, c *Challenge) error {
	proof, err := l.seal(session, c)
	if err == nil {
		_, err = tx.Exec(`UPDATE sessions SET proof = $1 WHERE id = $2`, proof, session)
	}
	return err
}

// authenticated returns the challenge by which a session's person meets want
// now, or "" if there is none.
func (l *Ledger) authenticated(tx *store.Tx, session string, want policy.Authentication) (string, error) {
	var (
		proof []byte
		c     Challenge
	)
	if err := tx.QueryRow(`SELECT proof FROM sessions WHERE id = $1`, session).Scan(&proof); err != nil || len(proof) == 0 {
		return "", err
	}
	if err := l.unseal(session, proof, &c); err != nil {
		return "", err
	}
	if !c.meets(want, tx.Now()) {
		return "", nil
	}
	if stands, err := Stands(tx, c.ID); !stands {
		return "", err
	}
	return c.ID, nil
}
