package identity

import (
	"database/sql"
	"encoding/hex"
	"errors"

	"github.com/postern/postern/internal/store"
)

// erased is the issuer of the row that an erased account leaves. Its name and subject are keyed digests, by which
// the name passes to nobody else, and its person does not come back under another that no rule restricts.
const erased = "erased"

func (dir *Directory) digest(parts ...string) string {
	data := make([][]byte, len(parts))
	for i, part := range parts {
		data[i] = []byte(part)
	}
	sum := dir.keys.MAC("erased account", data...)
	return hex.EncodeToString(sum[:])
}

// EraseAccount revokes an account's delegations and deletes them, with its tokens, devices, sign-ins at services and claims.
func (dir *Directory) EraseAccount(tx *store.Tx, name, actor string) error {
	if err := endAccount(tx, name, actor); err != nil {
		return err
	}
	var issuer, subject string
	err := tx.QueryRow(`SELECT issuer, subject FROM accounts WHERE name = $1`, name).Scan(&issuer, &subject)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if issuer == "" {
		subject = name
	}
	tx.Bump()
	_, err = tx.Exec(`INSERT INTO accounts (name, issuer, subject, disabled, epoch) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (name) DO UPDATE SET epoch = excluded.epoch`, dir.digest(name), erased, dir.digest(issuer, subject), tx.Now().UnixMilli(), tx.Epoch())
	if err != nil {
		return err
	}
	const held = ` WHERE delegation IN (SELECT id FROM delegations WHERE account = $1)`
	return tx.ExecEach([]string{
		`DELETE FROM tokens` + held, `DELETE FROM refresh_tokens` + held, `DELETE FROM oauth_codes` + held,
		`DELETE FROM delegations WHERE account = $1`, `DELETE FROM devices WHERE account = $1`, `DELETE FROM accounts WHERE name = $1`,
	}, name)
}

// checkNotErased refuses a sign-in of someone whose account was erased.
func (dir *Directory) checkNotErased(tx *store.Tx, issuer, subject string) error {
	found, err := store.One[bool](tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM accounts WHERE issuer = $1 AND subject = $2)`, erased, dir.digest(issuer, subject)))
	if found {
		return ErrDisabled
	}
	return err
}
