package evidence

import (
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
