package identity

import (
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/store"
)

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
