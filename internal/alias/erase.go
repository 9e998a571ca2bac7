package alias

import (
	"context"

	"github.com/postern/postern/internal/store"
)

// Erase deletes the values that match. Whose they are is sealed, so it reads all, a page at a time.
func (b *Book) Erase(ctx context.Context, match func(o Owner, record string) bool) error {
	for after := []byte{0}; ; { // below every id
		rows, err := sealedRows(b.store.Query(ctx, `SELECT id, sealed FROM aliases WHERE id > $1 ORDER BY id LIMIT 500`, after))
		if len(rows) == 0 || err != nil {
			return err
		}
		var doomed [][]byte
		for _, r := range rows {
			if owner, held := b.unseal(r.id, r.sealed); held != nil && match(owner, held.Record) {
				doomed = append(doomed, r.id)
			}
			after = r.id
		}
		if doomed == nil {
			continue
		}
		err = b.store.Write(ctx, func(tx *store.Tx) error {
			tx.Bump() // so that nodes call Doubt
			for _, id := range doomed {
				if _, err := tx.Exec(`DELETE FROM aliases WHERE id = $1`, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// Doubt has this node store again the aliases that it stored lately, since some may have been erased.
func (b *Book) Doubt() { b.stored.Purge() }
