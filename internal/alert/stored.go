package alert

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/store"
)

const (
	// remind is how long the webhooks hear nothing more of an alert that goes on.
	remind = time.Hour
	// maxNew is how many alerts of one kind can begin in that time. One more counts all the rest.
	maxNew = 20
	// keep is how long an alert is kept after its last occurrence.
	keep = 30 * 24 * time.Hour
)

// ErrNone means that no alert of an id waits to be acknowledged.
var ErrNone = errors.New("there is no such alert, or it is acknowledged already")

// Raise stores one occurrence, and the notice of it, in the commit that causes it.
func Raise(tx *store.Tx, c Cause) error {
	return raise(tx, Alert{Cause: c, Count: 1, First: tx.Now(), Last: tx.Now()}, false)
}

// raise adds occurrences to the open alert of their cause. If they are told, the webhooks know of them.
func raise(tx *store.Tx, a Alert, told bool) error {
	now := tx.Now().UnixMilli()
	var count, earliest, lastTold int64
	err := tx.QueryRow(`SELECT id, occurrences, earliest, told FROM alerts WHERE kind = $1 AND about = $2 AND account = $3 AND agent = $4 AND acknowledged = 0`,
		string(a.Kind), a.About, a.Account, a.Agent).Scan(&a.ID, &count, &earliest, &lastTold)
	if errors.Is(err, sql.ErrNoRows) {
		var recent int
		err = tx.QueryRow(`SELECT COUNT(*) FROM alerts WHERE kind = $1 AND earliest > $2`, string(a.Kind), now-remind.Milliseconds()).Scan(&recent)
		if err == nil && recent >= maxNew && a.About != others && !a.Kind.deliberate() {
			a.Cause = Cause{Kind: a.Kind, About: others}
			return raise(tx, a, told)
		}
		a.ID, earliest = "alr_"+strings.ToLower(rand.Text()[:16]), a.First.UnixMilli()
	}
	if err != nil {
		return err
	}
	a.Count, a.First = a.Count+count, time.UnixMilli(earliest)
	due := a.Kind.deliberate() || now-lastTold >= remind.Milliseconds()
	if due {
		lastTold = now
	}
	_, err = tx.Exec(`INSERT INTO alerts (id, kind, about, account, agent, occurrences, earliest, latest, told) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (id) DO UPDATE SET occurrences = excluded.occurrences, latest = excluded.latest, told = excluded.told`,
		a.ID, string(a.Kind), a.About, a.Account, a.Agent, a.Count, earliest, a.Last.UnixMilli(), lastTold)
	if err != nil || told || !due {
		return err
	}
	return notice.Post(tx, a.notice())
}

// List returns the alerts that wait to be acknowledged and, if all is set, the others after them, each latest first.
func List(ctx context.Context, s *store.Store, all bool) ([]*Alert, error) {
	return store.Collect(func(row store.Row) (*Alert, error) {
		var a Alert
		var earliest, latest, acknowledged int64
		err := row.Scan(&a.ID, (*string)(&a.Kind), &a.About, &a.Account, &a.Agent, &a.Count, &earliest, &latest, &acknowledged, &a.AcknowledgedBy)
		if a.Text, a.First, a.Last = a.text(), time.UnixMilli(earliest), time.UnixMilli(latest); acknowledged > 0 {
			a.Acknowledged = time.UnixMilli(acknowledged)
		}
		return &a, err
	})(s.Query(ctx, `SELECT id, kind, about, account, agent, occurrences, earliest, latest, acknowledged, actor FROM alerts
		WHERE acknowledged = 0 OR $1 ORDER BY acknowledged > 0, latest DESC, id`, all))
}

// Waiting counts the alerts that nobody has acknowledged.
func Waiting(ctx context.Context, s *store.Store) (int, error) {
	return store.One[int](s.QueryRow(ctx, `SELECT COUNT(*) FROM alerts WHERE acknowledged = 0`))
}

// Acknowledge records that someone has looked into alerts. The next occurrence of a cause is a new alert.
// It is an error if none of them was waiting.
func Acknowledge(ctx context.Context, s *store.Store, ids []string, actor string) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		result := ErrNone
		for _, id := range ids {
			found, err := tx.Exec(`UPDATE alerts SET acknowledged = $1, actor = $2 WHERE id = $3 AND acknowledged = 0`, tx.Now().UnixMilli(), actor, id)
			if err != nil {
				return err
			}
			if found > 0 {
				result = nil
				audit.Done(tx, &audit.Record{Action: "alert.acknowledge", Actor: actor, Detail: map[string]string{"alert": id}})
			}
		}
		return result
	})
}

// EraseAccount deletes the alerts that are about an account, and takes its name off those that it acknowledged.
func EraseAccount(tx *store.Tx, account string) error {
	if _, err := tx.Exec(`DELETE FROM alerts WHERE account = $1`, account); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE alerts SET actor = '' WHERE actor = $1`, "account:"+account)
	return err
}

// Sweep forgets old alerts.
func Sweep(ctx context.Context, s *store.Store) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM alerts WHERE latest < $1`, tx.Now().Add(-keep).UnixMilli())
		return err
	})
}
