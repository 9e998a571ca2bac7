package native

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
)

// Publisher is a service that has a token to publish with. The token belongs to
// no delegation, so it opens nothing else.
type Publisher struct {
	Service string    `json:"service"`
	Created time.Time `json:"created"`
}

// Enrol makes a service's token, which cannot be read again. An earlier one stops working.
func (r *Registry) Enrol(ctx context.Context, service, actor string) (string, error) {
	token := identity.NewToken()
	hash := identity.HashToken(token)
	return token, r.change(ctx, "publisher.create", service, actor, `INSERT INTO publishers (service, hash, created) VALUES ($1, $2, $3)
		ON CONFLICT (service) DO UPDATE SET hash = excluded.hash, created = excluded.created`, service, hash[:], time.Now().UnixMilli())
}

// Revoke ends a service's token. What it has published stays.
func (r *Registry) Revoke(ctx context.Context, service, actor string) error {
	return r.change(ctx, "publisher.revoke", service, actor, `DELETE FROM publishers WHERE service = $1`, service)
}

// RevokeAll ends every token, as a restore must: the backup may hold one that was revoked since.
func RevokeAll(tx *store.Tx) error {
	_, err := tx.Exec(`DELETE FROM publishers`)
	return err
}

func (r *Registry) change(ctx context.Context, action, service, actor, statement string, args ...any) error {
	return r.store.Write(ctx, func(tx *store.Tx) error {
		changed, err := tx.Exec(statement, args...)
		if err == nil && changed == 0 {
			err = fmt.Errorf("the service %q has no token; `postern publisher list` shows those that have", service)
		}
		tx.Bump()
		audit.Done(tx, &audit.Record{Action: action, Actor: actor, Service: service})
		return err
	})
}

// Admits reports whether token is the one that a service publishes with.
func (r *Registry) Admits(ctx context.Context, service, token string) (bool, error) {
	var n int
	hash := identity.HashToken(token)
	err := r.store.QueryRow(ctx, `SELECT COUNT(*) FROM publishers WHERE service = $1 AND hash = $2`, service, hash[:]).Scan(&n)
	return n > 0, err
}

// Publishers lists the services that have a token.
func (r *Registry) Publishers(ctx context.Context) ([]Publisher, error) {
	return store.Collect(func(row store.Row) (p Publisher, err error) {
		var created int64
		err = row.Scan(&p.Service, &created)
		p.Created = time.UnixMilli(created)
		return p, err
	})(r.store.Query(ctx, `SELECT service, created FROM publishers ORDER BY service`))
}
