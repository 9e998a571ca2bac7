package identity

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/store"
)

// workloadLifetime is that of the delegation which a workload's access tokens share.
const workloadLifetime = 24 * time.Hour

// Workload gives a workload an access token. Its tokens share a delegation, so
// that its session and approvals outlast each of them. No person takes part, so
// there must be no way here to lose its labels: the delegation is renewed, not
// replaced, and a further one starts with what the others have read.
func (dir *Directory) Workload(ctx context.Context, terms Terms, lifetime time.Duration) (t Tokens, err error) {
	terms.Lifetime = workloadLifetime
	err = dir.store.Write(ctx, func(tx *store.Tx) error {
		d, err := scanDelegation(tx.QueryRow(`SELECT `+delegationColumns+` FROM delegations d
			WHERE account = $1 AND agent = $2 AND client = $3 AND audience = $4 AND revoked = 0 ORDER BY expires DESC LIMIT 1`,
			terms.Account, terms.Agent, terms.Client, terms.Audience))
		if errors.Is(err, ErrNoDelegation) {
			narrowed, failed := inheritScope(tx, terms)
			if failed != nil {
				return failed
			}
			if d, err = create(tx, narrowed, "agent:"+terms.Agent); err == nil {
				err = flow.Inherit(tx, d.ID, d.Account, d.Agent)
			}
		} else if err == nil && d.Expires.Before(tx.Now().Add(lifetime)) {
			tx.Bump()
			err = d.renew(tx, workloadLifetime, "agent:"+terms.Agent)
		}
		if err == nil {
			t, err = issue(tx, d, lifetime)
		}
		return err
	})
	return t, err
}

// inheritScope narrows a workload's further delegation as its others are, or
// asking for a token with another audience would undo a narrowing.
func inheritScope(tx *store.Tx, terms Terms) (Terms, error) {
	query, args := Selection{Account: terms.Account, Agent: terms.Agent}.query()
	others, err := store.Collect(scanDelegation)(tx.Query(query, args...))
	for _, d := range others {
		if err == nil && d.Revoked.IsZero() && strings.HasPrefix(d.Client, config.WorkloadPrefix) {
			terms.Scope, err = terms.Scope.Narrowed(d.Scope)
		}
	}
	return terms, err
}

// RevokeReturning ends the old delegations of each workload whose entry comes back as it once was.
// Their tokens are refused only because the entry differs, so they would work again.
func RevokeReturning(tx *store.Tx, before, after *config.File, actor string) error {
	for name, workload := range after.Workloads {
		client := workload.Client()
		if was := before.Workloads[name]; was != nil && was.Client() == client {
			continue
		}
		_, err := changeIn(tx, Selection{Agent: name}, func(tx *store.Tx, d *Delegation) error {
			if d.Client != client {
				return nil
			}
			return d.revoke(tx, actor)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
