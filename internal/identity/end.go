package identity

import (
	"errors"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

// endAccount ends delegations with their sessions and grants, what the person proved, and their sign-ins at services.
// Like all in this file, it is part of a change that bumps the epoch.
func endAccount(tx *store.Tx, name, actor string) error {
	_, err := tx.Exec(`DELETE FROM links WHERE account = $1`, name)
	return errors.Join(err, RevokeIn(tx, Selection{Account: name}, actor), evidence.EndProofs(tx, name))
}

// ForgetAccount ends all that a removed account held. Whoever has the name next must inherit nothing.
func ForgetAccount(tx *store.Tx, name, actor string) error {
	devices, err := store.Collect(store.One[string])(tx.Query(`SELECT name FROM devices WHERE account = $1`, name))
	for _, device := range devices {
		err = errors.Join(err, removeDevice(tx, name, device, actor))
	}
	return errors.Join(err, endAccount(tx, name, actor))
}

// ForgetProvider has everyone from an issuer leave. Only a new sign-in there gives them rights again, and it revives nothing.
func ForgetProvider(tx *store.Tx, issuer, actor string) error {
	names, err := store.Collect(store.One[string])(tx.Query(`SELECT name FROM accounts WHERE issuer = $1 AND checked <> 0`, issuer))
	for i := 0; err == nil && i < len(names); i++ {
		err = leave(tx, names[i], actor)
	}
	return err
}

func leave(tx *store.Tx, name, actor string) error {
	changeAccount(tx, "account.left", name, actor, nil)
	_, err := tx.Exec(`UPDATE accounts SET checked = 0, refresh = NULL, epoch = $1 WHERE name = $2`, tx.Epoch(), name)
	return errors.Join(err, endAccount(tx, name, actor))
}

// ForgetLinks drops the sign-ins at services that a file no longer has people sign in at. Nobody could disconnect them.
func ForgetLinks(tx *store.Tx, file *config.File) error {
	services, err := store.Collect(store.One[string])(tx.Query(`SELECT DISTINCT service FROM links`))
	for _, name := range services {
		if s := file.Services[name]; err == nil && (s == nil || s.OAuth == nil || s.OAuth.Grant != config.AuthorizationCode) {
			_, err = tx.Exec(`DELETE FROM links WHERE service = $1`, name)
		}
	}
	return err
}

// EndAll is for a restored backup. Its claims may be of people who have left since, and its refresh tokens may have been
// used, so that sending one again would look like theft, or would take it from the store that was copied.
func EndAll(tx *store.Tx, actor string) error {
	_, links := tx.Exec(`DELETE FROM links`)
	_, accounts := tx.Exec(`UPDATE accounts SET checked = $1, refresh = NULL WHERE checked <> 0`, longAgo)
	return errors.Join(links, accounts, RevokeIn(tx, Selection{}, actor))
}
