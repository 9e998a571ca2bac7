package command

import "github.com/postern/postern/internal/store"

// Withdraw refuses a pending command for good, and drops nothing else of it,
// so that its agent can still ask why. Any other command stays as it is.
func Withdraw(tx *store.Tx, id, code string) error {
	_, err := tx.Exec(`UPDATE commands SET status = 'refused', code = $1, changed = $2 WHERE id = $3 AND status = 'pending'`, code, tx.Now().UnixMilli(), id)
	return err
}
