package evidence

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// RecheckOpenings ends each opening that has expired or that a policy does not bear out, and returns those that stay pending or open.
func (l *Ledger) RecheckOpenings(tx *store.Tx, spec *policy.Spec, accounts Accounts) ([]*Opening, error) {
	all, err := l.openings(tx.Now())(tx.Query(selectOpenings + `WHERE ended = 0`))
	for i := 0; err == nil && i < len(all); i++ {
		err = all[i].recheck(tx, spec, accounts)
	}
	return slices.DeleteFunc(all, func(o *Opening) bool { return !o.State.Open() }), err
}

// LiveOpenings returns those that are pending or open at an epoch, having ended each that has expired or
// that the policy of that epoch no longer bears out. Ending one moves the epoch.
func (l *Ledger) LiveOpenings(ctx context.Context, epoch int64, spec *policy.Spec, accounts Accounts) (live []*Opening, err error) {
	if some, err := store.One[bool](l.store.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM openings WHERE ended = 0)`)); !some {
		return nil, err
	}
	err = l.store.Write(ctx, func(tx *store.Tx) error {
		if live = nil; tx.Epoch() != epoch { // nothing is admitted at that epoch any more
			return nil
		}
		live, err = l.RecheckOpenings(tx, spec, accounts)
		return err
	})
	return live, err
}

func (o *Opening) recheck(tx *store.Tx, spec *policy.Spec, accounts Accounts) (err error) {
	switch declared := spec.BreakGlassNamed(o.Name); {
	case !o.State.Open():
		return endOpenings(tx, `id = $1`, o.ID, Expired, "", "")
	case declared == nil || !declared.Equal(o.Admits):
		o.Reason = "declaration_changed"
	case !declared.Offered(accounts(o.Account)):
		o.Reason = "requester_not_eligible"
	default:
		if o.Reason, err = o.lapsed(tx, declared.Need(), accounts); o.Reason == "" || err != nil {
			return err
		}
	}
	o.State = Invalidated
	return endOpenings(tx, `id = $1`, o.ID, Invalidated, o.Reason, "")
}
