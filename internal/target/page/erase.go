package page

import "github.com/postern/postern/internal/store"

// EraseAccount ends an account's connections and takes its names out of them. The rows stay until the
// sweep, since nodes learn from them which sockets to close.
func EraseAccount(tx *store.Tx, account, actor string) error {
	if err := end(tx, "disconnected", actor, `c.account = $1`, account); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE page_connections SET account = '', agent = '', origin = '' WHERE account = $1`, account)
	return err
}
