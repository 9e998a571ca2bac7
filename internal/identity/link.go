package identity

import "github.com/postern/postern/internal/store"

// ForgetLinks drops an account's sign-ins at services, or with "" everyone's,
// as part of a change that bumps the epoch. Whoever has the name next must
// not inherit them.
func ForgetLinks(tx *store.Tx, account string) error {
	_, err := tx.Exec(`DELETE FROM links WHERE account = $1 OR $1 = ''`, account)
	return err
}
