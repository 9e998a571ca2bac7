package authority

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
)

// Everything stands in place of a service's name in a pause of all of them.
const Everything = "*"

// State is the authority at one epoch.
type State struct {
	Epoch    int64
	Revision int64    // 0 if there is none
	Paused   []string // services, or Everything
	Drifted  []string // versions that some node saw its service depart from
}

// IsPaused reports whether calls to a service are refused.
func (s *State) IsPaused(service string) bool {
	return slices.Contains(s.Paused, Everything) || slices.Contains(s.Paused, service)
}

// State reads the current state. The epoch is read first: if a change lands
// meanwhile, the state is labelled older than it is, and no call is admitted
// under it.
func (a *Authority) State(ctx context.Context) (s State, err error) {
	if s.Epoch, err = a.store.Epoch(ctx); err != nil {
		return s, err
	}
	if err = a.store.QueryRow(ctx, `SELECT COALESCE(MAX(number), 0) FROM revisions`).Scan(&s.Revision); err != nil {
		return s, err
	}
	names := store.Collect(store.One[string])
	if s.Paused, err = names(a.store.Query(ctx, `SELECT service FROM pauses ORDER BY service`)); err != nil {
		return s, err
	}
	s.Drifted, err = names(a.store.Query(ctx, `SELECT ref FROM drift ORDER BY ref`))
	return s, err
}

// Pause stops calls to a service, or to Everything, before it returns.
func (a *Authority) Pause(ctx context.Context, service, actor string) error {
	return a.store.Write(ctx, func(tx *store.Tx) error { return PauseIn(tx, service, actor) })
}

// PauseIn is Pause as part of a larger change.
func PauseIn(tx *store.Tx, service, actor string) error {
	_, err := tx.Exec(`INSERT INTO pauses (service) VALUES ($1) ON CONFLICT DO NOTHING`, service)
	changed(tx, &audit.Record{Action: "pause", Actor: actor, Service: service})
	return err
}

// Resume lifts one pause. Lifting the pause of Everything leaves services
// that were paused by name as they are.
func (a *Authority) Resume(ctx context.Context, service, actor string) error {
	return a.store.Write(ctx, func(tx *store.Tx) error { return ResumeIn(tx, service, actor) })
}

// ResumeIn is Resume as part of a larger change.
func ResumeIn(tx *store.Tx, service, actor string) error {
	_, err := tx.Exec(`DELETE FROM pauses WHERE service = $1`, service)
	changed(tx, &audit.Record{Action: "resume", Actor: actor, Service: service})
	return err
}

// SetDrift notes that a version's live definition has left its pin, or has
// come back to it.
func (a *Authority) SetDrift(ctx context.Context, ref string, drifted bool, node string) error {
	action, statement := "drift.end", `DELETE FROM drift WHERE ref = $1`
	if drifted {
		action, statement = "drift", `INSERT INTO drift (ref) VALUES ($1) ON CONFLICT DO NOTHING`
	}
	return a.store.Write(ctx, func(tx *store.Tx) error {
		rows, err := tx.Exec(statement, ref)
		if err != nil {
			return fmt.Errorf("noting the drift of %s: %w", ref, err)
		}
		if rows > 0 {
			changed(tx, &audit.Record{Action: action, Checkpoint: ref, Node: node})
		}
		if rows > 0 && drifted {
			return alert.Raise(tx, alert.Cause{Kind: alert.Drift, About: ref})
		}
		return nil
	})
}

func changed(tx *store.Tx, record *audit.Record) {
	audit.Done(tx, record)
	tx.Bump()
}
