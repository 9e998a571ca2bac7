package identity

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/store"
)

// ErrNoDelegation means that a selection or a token matched nothing.
var ErrNoDelegation = errors.New("no such delegation")

// Selection picks the delegations that match every field that is set.
type Selection struct {
	ID      string
	Account string
	Agent   string
	Device  string
}

const delegationColumns = `d.id, d.account, d.agent, d.scope, d.created, d.expires, d.revoked, d.client, d.declared, d.audience, d.device, d.thumbprint`

// query names only the fields that are set, so that an index can serve it.
func (s Selection) query() (string, []any) {
	query, args := `SELECT `+delegationColumns+` FROM delegations d WHERE TRUE`, []any(nil)
	for _, field := range [][2]string{{"id", s.ID}, {"account", s.Account}, {"agent", s.Agent}, {"device", s.Device}} {
		if field[1] != "" {
			args = append(args, field[1])
			query += fmt.Sprintf(" AND d.%s = $%d", field[0], len(args))
		}
	}
	return query + ` ORDER BY d.created, d.id`, args
}

// List returns the selected delegations, oldest first, ended ones included.
func (dir *Directory) List(ctx context.Context, which Selection) ([]*Delegation, error) {
	query, args := which.query()
	return store.Collect(scanDelegation)(dir.store.Query(ctx, query, args...))
}

// change applies edit to each selected delegation that is not revoked. It is
// an error if there is none, so that a misspelt name never looks like success.
func (dir *Directory) change(ctx context.Context, which Selection, edit func(*store.Tx, *Delegation) error) (changed []*Delegation, err error) {
	if which == (Selection{}) {
		return nil, errors.New("name a delegation, an agent or an account")
	}
	err = dir.store.Write(ctx, func(tx *store.Tx) error {
		changed, err = changeIn(tx, which, edit)
		return err
	})
	if err == nil && len(changed) == 0 {
		err = fmt.Errorf("%w, or it is already revoked; `postern token list` shows them all", ErrNoDelegation)
	}
	return changed, err
}

func changeIn(tx *store.Tx, which Selection, edit func(*store.Tx, *Delegation) error) ([]*Delegation, error) {
	query, args := which.query()
	selected, err := store.Collect(scanDelegation)(tx.Query(query, args...))
	if err != nil {
		return nil, err
	}
	var changed []*Delegation
	for _, d := range selected {
		if !d.Revoked.IsZero() {
			continue
		}
		if err := edit(tx, d); err != nil {
			return nil, err
		}
		changed = append(changed, d)
	}
	if len(changed) > 0 {
		tx.Bump()
	}
	return changed, nil
}

func scanDelegation(row store.Row) (*Delegation, error) { return scanWith(row) }

// scanWith reads delegationColumns, and the columns after them into more.
func scanWith(row store.Row, more ...any) (*Delegation, error) {
	var (
		d                         Delegation
		scope                     []byte
		created, expires, revoked int64
	)
	err := row.Scan(append([]any{
		&d.ID, &d.Account, &d.Agent, &scope, &created, &expires, &revoked, &d.Client, &d.Declared, &d.Audience, &d.Device, &d.Thumbprint,
	}, more...)...)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNoDelegation
	}
	if err != nil {
		return nil, err
	}
	d.Created, d.Expires = time.UnixMilli(created), time.UnixMilli(expires)
	if revoked != 0 {
		d.Revoked = time.UnixMilli(revoked)
	}
	return &d, json.Unmarshal(scope, &d.Scope)
}
