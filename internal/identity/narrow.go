package identity

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Narrow leaves each selected delegation only what by admits as well. Its tokens stay the same. Once it
// returns, no node admits a call under the wider scope. The session ends with its approvals and grants,
// since people gave those to an agent that was trusted further.
func (dir *Directory) Narrow(ctx context.Context, which Selection, by policy.Scope, actor string) ([]*Delegation, error) {
	if by.String() == "" {
		return nil, evidence.Refusal("say what to leave it: some checkpoints, some resources, or only reads")
	}
	asked, err := encodeScope(by)
	if err != nil {
		return nil, evidence.Refusal(err.Error())
	}
	return dir.change(ctx, which, func(tx *store.Tx, d *Delegation) (err error) {
		if d.Scope, err = d.Scope.Narrowed(by); err != nil {
			return evidence.Refusal(fmt.Sprintf("nothing was narrowed, because of delegation %s: %v", d.ID, err))
		}
		scope, err := encodeScope(d.Scope)
		if err != nil {
			return err
		}
		d.record(tx, "narrow", actor, map[string]string{"by": asked, "scope": scope})
		if _, err := tx.Exec(`UPDATE delegations SET scope = $1 WHERE id = $2`, scope, d.ID); err != nil {
			return err
		}
		return evidence.EndSessions(tx, evidence.Selection{Delegation: d.ID}, "scope_narrowed", actor)
	})
}
