package notice

import (
	"github.com/postern/postern/internal/store"
)

// EraseAccount drops the undelivered notices that are about an account.
func EraseAccount(tx *store.Tx, account string) error {
	all, err := store.Collect(func(row store.Row) (q queued, err error) {
		err = row.Scan(&q.id, &q.body)
		return q, err
	})(tx.Query(`SELECT DISTINCT id, body FROM notices`))
	for _, q := range all {
		n, err := q.notice()
		if err != nil {
			return err
		}
		if n.Data["account"] == account {
			if _, err := tx.Exec(`DELETE FROM notices WHERE id = $1`, q.id); err != nil {
				return err
			}
		}
	}
	return err
}
