package passkey

import (
	"github.com/postern/postern/internal/store"
)

// EraseAccount deletes an account's passkeys, sign-ins, enrolment code and recovery. Call it while its challenges are still stored.
func EraseAccount(tx *store.Tx, account string) error {
	return tx.ExecEach([]string{
		`DELETE FROM sign_ins WHERE challenge IN (SELECT id FROM challenges WHERE account = $1)`,
		`DELETE FROM passkeys WHERE account = $1`, `DELETE FROM enrolment_codes WHERE account = $1`, `DELETE FROM recoveries WHERE account = $1`,
	}, account)
}
