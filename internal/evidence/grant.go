package evidence

import (
	"context"
	"database/sql"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/store"
)

// Grant is authority to run: one command once, or with Standing any number
// within that scope. It is active until it is consumed or revoked, or expires.
type Grant struct {
	ID       string    `json:"-"`
	Approval string    `json:"approval"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires"`
	Standing *Standing `json:"standing"`
	Terms              // of its approval, when it was given
}

const activeGrants = `SELECT id, terms FROM grants WHERE state = 'active' AND expires > $1 `

func (l *Ledger) grants(rows *sql.Rows, err error) ([]*Grant, error) {
	return store.Collect(func(row store.Row) (*Grant, error) {
		var (
			g     Grant
			terms []byte
		)
		if err := row.Scan(&g.ID, &terms); err != nil {
			return nil, err
		}
		return &g, l.unseal(g.ID, terms, &g)
	})(rows, err)
}

// Grants returns an account's active grants, or everyone's if account is
// empty, newest first.
func (l *Ledger) Grants(ctx context.Context, account string) ([]*Grant, error) {
	return l.grants(l.store.Query(ctx, activeGrants+`AND ($2 = '' OR account = $2) ORDER BY created DESC`, time.Now().UnixMilli(), account))
}

// GrantsOf returns the active grants that an approval gave.
func (l *Ledger) GrantsOf(ctx context.Context, approval string) ([]*Grant, error) {
	return l.grants(l.store.Query(ctx, activeGrants+`AND approval = $2 ORDER BY standing`, time.Now().UnixMilli(), approval))
}

func (l *Ledger) standingGrants(tx *store.Tx, session string) ([]*Grant, error) {
	return l.grants(tx.Query(activeGrants+`AND session = $2 AND standing = TRUE`, tx.Now().UnixMilli(), session))
}

// grant gives an approval that has just been approved its grants.
func (l *Ledger) grant(tx *store.Tx, a *Approval) error {
	if err := l.issue(tx, a, nil, a.Expires); err != nil {
		return err
	}
	standing := agreed(a.Votes)
	if standing == nil || a.Need.SingleUse {
		return nil
	}
	held, err := l.standingGrants(tx, a.Session)
	if err != nil || slices.ContainsFunc(held, func(g *Grant) bool { // from an earlier approval of the same batch
		return g.challenge() == a.challenge() && reflect.DeepEqual(g.Standing, standing) && subset(a.Need.Rules, g.Need.Rules) && g.Route.change(&a.Route) == ""
	}) {
		return err
	}
	var sessionEnds int64
	if err := tx.QueryRow(`SELECT expires FROM sessions WHERE id = $1`, a.Session).Scan(&sessionEnds); err != nil {
		return err
	}
	// Every limit holds at once.
	expires := sooner(time.UnixMilli(sessionEnds), tx.Now(), a.Need.Lifetime)
	if !standing.Session {
		expires = sooner(expires, tx.Now(), Briefly)
	}
	for _, vote := range a.Votes {
		if a.byApprover(vote) {
			expires = sooner(expires, vote.At, a.Need.Approver.MaxAge)
		}
	}
	return l.issue(tx, a, standing, expires)
}

// challenge is that of the last vote, if there is one.
func (t *Terms) challenge() string {
	if len(t.Votes) == 0 {
		return ""
	}
	return t.Votes[len(t.Votes)-1].Challenge
}

func (l *Ledger) issue(tx *store.Tx, a *Approval, standing *Standing, expires time.Time) error {
	g := &Grant{ID: newID("grt_"), Approval: a.ID, Created: tx.Now(), Expires: expires, Standing: standing, Terms: a.Terms}
	terms, err := l.seal(g.ID, g)
	if err != nil {
		return err
	}
	entry := &audit.Record{Action: "grant.issue", Grant: g.ID, Challenge: a.challenge(), Mode: mode(a.Need, g)}
	entry.Detail = map[string]string{"expires": expires.UTC().Format(time.RFC3339)}
	if standing != nil {
		entry.Detail["checkpoints"] = strings.Join(standing.Checkpoints, " ")
		// A subtree that holds a sensitive value is logged as the start of the resource's own logged form.
		logged := resource.Ancestry(a.Logged)
		entry.Resources = []string{logged[min(strings.Count(standing.Subtree, "/"), len(logged)-1)]}
	}
	a.record(tx, entry)
	_, err = tx.Exec(`INSERT INTO grants (id, approval, session, account, standing, state, created, expires, terms) VALUES ($1, $2, $3, $4, $5, 'active', $6, $7, $8)`,
		g.ID, a.ID, a.Session, a.Account, standing != nil, g.Created.UnixMilli(), expires.UnixMilli(), terms)
	return err
}

// consume uses up the grant of an approval's own command.
// Nothing gives it back, whatever becomes of the call.
func (l *Ledger) consume(tx *store.Tx, approval string) (*Grant, error) {
	g, err := first(l.grants(tx.Query(activeGrants+`AND approval = $2 AND NOT standing`, tx.Now().UnixMilli(), approval)))
	if g == nil || g.Approval != approval { // the sealed name counts, not the column
		return nil, err
	}
	_, err = tx.Exec(`UPDATE grants SET state = 'consumed' WHERE id = $1`, g.ID)
	return g, err
}

// Revoke ends an active grant on behalf of someone who gave it, or for whose
// account manages is true. Grants are read inside the admit commit, so no epoch
// has to move for this to hold at once.
func (l *Ledger) Revoke(tx *store.Tx, id, account string, manages func(account string) bool) error {
	g, err := first(l.grants(tx.Query(activeGrants+`AND id = $2`, tx.Now().UnixMilli(), id)))
	switch {
	case err != nil:
		return err
	case g == nil, !manages(g.Account) && !voted(g.Votes, account):
		return ErrNotFound
	case g.Standing == nil:
		return End(tx, g.Approval, Revoked, "", Actor(account))
	}
	return revokeGrants(tx, `id = $1`, id, "", Actor(account))
}

func revokeGrants(tx *store.Tx, where, key, reason, actor string) error {
	where += ` AND state = 'active' AND expires > $2`
	now := tx.Now().UnixMilli()
	entries, err := store.Collect(func(row store.Row) (*audit.Record, error) {
		entry := &audit.Record{Action: "grant.revoke", Reason: reason, Actor: actor}
		return entry, row.Scan(&entry.Grant, &entry.Approval, &entry.Session, &entry.Account)
	})(tx.Query(`SELECT id, approval, session, account FROM grants WHERE `+where, key, now))
	if len(entries) == 0 || err != nil {
		return err
	}
	for _, entry := range entries {
		audit.Done(tx, entry)
	}
	_, err = tx.Exec(`UPDATE grants SET state = 'revoked' WHERE `+where, key, now)
	return err
}
