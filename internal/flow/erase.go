package flow

import (
	"context"

	"github.com/postern/postern/internal/store"
)

// EraseAccount deletes the reads of an account's delegations, in the commit that ends those.
func EraseAccount(tx *store.Tx, account string) error {
	_, err := tx.Exec(`DELETE FROM reads WHERE delegation IN (SELECT id FROM delegations WHERE account = $1)`, account)
	return err
}

// EraseResources takes the resources that match out of all reads. The labels stay, since the agents still know what they read.
func EraseResources(ctx context.Context, s *store.Store, match func(logged string) bool) error {
	resources, err := store.Collect(store.One[string])(s.Query(ctx, `SELECT DISTINCT resource FROM reads`))
	for _, resource := range resources {
		if err == nil && match(resource) {
			err = s.Write(ctx, func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE reads SET resource = '(erased)' WHERE resource = $1`, resource)
				return err
			})
		}
	}
	return err
}
