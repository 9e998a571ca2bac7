package upstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
)

// lease is how long other nodes wait for one that is refreshing. It outlasts that node's request.
const lease = 2 * requestTime

// link is an account's stored sign-in.
type link struct {
	tokens
	version string
	lease   int64
}

// place binds sealed tokens to the address and client that they were issued for: after a change of either, the
// account is no longer linked, and no token goes to the new address.
func (s *Service) place(what, account string) string {
	return fmt.Sprintf("%s %q", what, []string{s.Name, account, s.resource(), s.ClientID, s.Issuer, s.TokenURL})
}

func (s *Service) seal(account string, t *tokens) ([]byte, error) {
	plain, err := json.Marshal(t)
	return s.Vault.keys.Seal(s.place("link", account), plain), err
}

// load gives nil if the account is not linked.
func (s *Service) load(ctx context.Context, account string) (*link, error) {
	var row link
	var sealed []byte
	err := s.Vault.store.QueryRow(ctx, `SELECT version, lease, tokens FROM links WHERE service = $1 AND account = $2`, s.Name, account).
		Scan(&row.version, &row.lease, &sealed)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	if plain, err := s.Vault.keys.Open(s.place("link", account), sealed); err == nil && json.Unmarshal(plain, &row.tokens) == nil {
		return &row, nil
	}
	return nil, nil
}

// linked gives an account's tokens, refreshed if they are old or rejected. Of all nodes, only the one that takes the
// lease on a version spends its refresh token. The others wait for the next version.
func (s *Service) linked(ctx context.Context, account, rejected string) (*tokens, error) {
	for {
		row, err := s.load(ctx, account)
		if row == nil {
			return nil, cmp.Or(err, target.ErrNotLinked)
		}
		if row.fresh() && row.Access != rejected {
			return &row.tokens, nil
		}
		var taken int64
		if row.lease < time.Now().UnixMilli() {
			err = s.Vault.store.Write(ctx, func(tx *store.Tx) (err error) {
				taken, err = tx.Exec(`UPDATE links SET lease = $1 WHERE service = $2 AND account = $3 AND version = $4 AND lease = $5`,
					tx.Now().Add(lease).UnixMilli(), s.Name, account, row.version, row.lease)
				return err
			})
		}
		if err != nil {
			return nil, err
		} else if taken > 0 {
			return s.refresh(context.WithoutCancel(ctx), account, row)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// refresh spends a leased refresh token. A crash before its answer is stored may cost the person a new sign-in.
func (s *Service) refresh(ctx context.Context, account string, row *link) (*tokens, error) {
	next, failure := (*tokens)(nil), errGrantEnded
	if row.Refresh != "" {
		next, failure = s.ask(ctx, row.Client, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {row.Refresh}})
	}
	const same = ` WHERE service = $1 AND account = $2 AND version = $3`
	statement, args := `UPDATE links SET lease = 0`+same, []any{s.Name, account, row.version}
	switch {
	case failure == nil:
		next.Refresh, next.Link, next.Connected = cmp.Or(next.Refresh, row.Refresh), row.Link, row.Connected
		sealed, err := s.seal(account, next)
		if err != nil {
			return nil, err
		}
		statement, args = `UPDATE links SET lease = 0, version = $4, tokens = $5`+same, append(args, rand.Text(), sealed)
	case errors.Is(failure, errGrantEnded):
		statement, failure = `DELETE FROM links`+same, target.ErrNotLinked
	}
	keep := func(tx *store.Tx) error {
		changed, err := tx.Exec(statement, args...)
		if changed > 0 && errors.Is(failure, target.ErrNotLinked) {
			s.record(tx, "link.expire", account, "")
		}
		return err
	}
	if s.Vault.store.Write(ctx, keep) != nil {
		s.Vault.store.Later(keep)
	}
	return next, failure
}

// record notes a change of who is linked, and has every node read its links again.
func (s *Service) record(tx *store.Tx, action, account, actor string) {
	tx.Bump()
	audit.Done(tx, &audit.Record{Action: action, Actor: actor, Account: account, Service: s.Name})
}
