package command

import (
	"errors"

	"github.com/postern/postern/internal/store"
)

// ErrRunning refuses an erasure that a call's outcome would undo.
var ErrRunning = errors.New("a call of this subject is still running; try again once it has ended (`postern command list` shows it)")

// Bare reports whether the command has no input to decide on and no result to give: it is a closed key, or was erased.
func (c *Command) Bare() bool { return len(c.input) == 0 }

// Erase deletes a command's input and result, and refuses it if it waits. Its
// status and keyed hashes stay, so that it is still never sent twice.
func Erase(tx *store.Tx, id string) error { return erase(tx, `id = $1`, id) }

// EraseAccount is Erase for all of an account's commands, which also lose its name.
func EraseAccount(tx *store.Tx, account string) error {
	if err := erase(tx, `account = $1`, account); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE commands SET account = '', agent = '' WHERE account = $1`, account)
	return err
}

func erase(tx *store.Tx, where, key string) error {
	running, err := store.One[bool](tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM commands WHERE status = 'running' AND `+where+`)`, key))
	if running {
		return ErrRunning
	} else if err != nil {
		return err
	}
	return tx.ExecEach([]string{
		`UPDATE commands SET status = 'refused', code = 'cancelled' WHERE status = 'pending' AND ` + where,
		`UPDATE commands SET code = '` + Erased + `' WHERE result IS NOT NULL AND ` + where,
		`UPDATE commands SET input = NULL, result = NULL WHERE ` + where,
	}, key)
}
