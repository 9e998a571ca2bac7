package identity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Account is an account with what the store knows of it.
type Account struct {
	policy.Account
	Issuer, Subject string    // empty for a declared account
	Checked         time.Time // when the provider last vouched for it; zero once it has refused to
	Disabled        bool
}

// longAgo, as the time of a check, makes an account stale.
const longAgo = 1

// State is "active", "disabled", "left" or "stale". Only an active account has rights.
func (a *Account) State(sso *config.SSO) string {
	switch {
	case a.Disabled:
		return "disabled"
	case a.Issuer == "":
		return "active"
	case a.Checked.IsZero() || sso == nil || sso.Issuer != a.Issuer:
		return "left"
	case time.Since(a.Checked) > sso.MaxAge:
		return "stale"
	}
	return "active"
}

const selectAccounts = `SELECT name, issuer, subject, claims, checked, disabled FROM accounts `

var collectAccounts = store.Collect(func(row store.Row) (*Account, error) {
	var (
		a                 Account
		claims            []byte
		checked, disabled int64
	)
	if err := row.Scan(&a.ID, &a.Issuer, &a.Subject, &claims, &checked, &disabled); err != nil {
		return nil, err
	}
	if a.Disabled = disabled != 0; checked != 0 {
		a.Checked = time.UnixMilli(checked)
	}
	return &a, json.Unmarshal(claims, &a.Account)
})

// Roster is the stored accounts as of an epoch. The zero Roster has read none.
type Roster struct {
	epoch    int64
	accounts map[string]*Account
}

// Roster brings an earlier roster up to epoch, which must have been read before.
func (dir *Directory) Roster(ctx context.Context, earlier Roster, epoch int64) (Roster, error) {
	changed, err := collectAccounts(dir.store.Query(ctx, selectAccounts+`WHERE epoch >= $1`, earlier.epoch))
	if earlier.accounts != nil && slices.ContainsFunc(changed, func(a *Account) bool { return a.Issuer == erased }) {
		return dir.Roster(ctx, Roster{}, epoch) // a row has gone
	}
	next := Roster{epoch, earlier.accounts}
	if len(changed) > 0 {
		next.accounts = make(map[string]*Account, len(earlier.accounts)+len(changed))
		maps.Copy(next.accounts, earlier.accounts)
	}
	for _, a := range changed {
		next.accounts[a.ID] = a
	}
	return next, err
}

// RosterIn returns all stored accounts as a commit sees them.
func RosterIn(tx *store.Tx) (Roster, error) {
	all, err := collectAccounts(tx.Query(selectAccounts))
	roster := Roster{tx.Epoch(), make(map[string]*Account, len(all))}
	for _, a := range all {
		roster.accounts[a.ID] = a
	}
	return roster, err
}

// Over returns the revision whose Account sees these accounts too.
func (r Roster) Over(revision *config.Revision) *config.Revision {
	sso := revision.SSO
	return revision.With(func(name string, declared *policy.Account) *policy.Account {
		switch a := r.accounts[name]; {
		case a != nil && a.State(sso) != "active":
			return nil
		case a != nil && a.Issuer != "":
			return &a.Account
		}
		return declared
	})
}

// Accounts returns those that a file declares and those from single sign-on, by name.
func (dir *Directory) Accounts(ctx context.Context, file *config.File) ([]*Account, error) {
	roster, err := dir.Roster(ctx, Roster{}, 0)
	all := slices.DeleteFunc(slices.Collect(maps.Values(roster.accounts)), func(a *Account) bool { return a.Issuer == "" || a.Issuer == erased })
	for name, declared := range file.Accounts {
		stored := roster.accounts[name]
		all = append(all, &Account{
			Account:  policy.Account{ID: name, Groups: declared.Groups, Roles: declared.Roles, Attributes: declared.Attributes},
			Disabled: stored != nil && stored.Disabled,
		})
	}
	slices.SortFunc(all, func(a, b *Account) int { return cmp.Compare(a.ID, b.ID) })
	return all, err
}

// SetDisabled takes all rights from an account, or gives them back. Disabling
// ends for good what it holds, on every node before it returns.
func (dir *Directory) SetDisabled(ctx context.Context, file *config.File, name string, disabled bool, actor string) error {
	return dir.store.Write(ctx, func(tx *store.Tx) error {
		if _, declared := file.Accounts[name]; declared {
			if _, err := tx.Exec(`INSERT INTO accounts (name, epoch) VALUES ($1, 0) ON CONFLICT DO NOTHING`, name); err != nil {
				return err
			}
		}
		action, since := "account.enable", int64(0)
		if disabled {
			action, since = "account.disable", tx.Now().UnixMilli()
		}
		found, err := tx.Exec(`UPDATE accounts SET disabled = $1, epoch = $2 WHERE name = $3`, since, tx.Epoch(), name)
		if err == nil && !disabled {
			var freed int64
			freed, err = tx.Exec(`DELETE FROM accounts WHERE name = $1 AND issuer = $2`, dir.digest(name), erased)
			found += freed
		}
		if err != nil || found == 0 {
			return cmp.Or(err, fmt.Errorf("there is no account %q; `postern account list` shows them all", name))
		}
		changeAccount(tx, action, name, actor, nil)
		if !disabled {
			return nil
		}
		return endAccount(tx, name, actor)
	})
}

func changeAccount(tx *store.Tx, action, name, actor string, detail map[string]string) {
	tx.Bump()
	audit.Done(tx, &audit.Record{Action: action, Actor: actor, Account: name, Detail: detail})
}

// ErrDisabled refuses what an account asks for after it was disabled, or has left.
const ErrDisabled = evidence.Refusal("this account is disabled; ask an operator")

func checkEnabled(tx *store.Tx, name string) error {
	var ended int
	err := tx.QueryRow(`SELECT COUNT(*) FROM accounts WHERE name = $1 AND (disabled <> 0 OR issuer <> '' AND checked = 0)`, name).Scan(&ended)
	if err == nil && ended > 0 {
		return ErrDisabled
	}
	return err
}

// CheckDeclared refuses a file that declares the name of someone from single sign-on.
func CheckDeclared(tx *store.Tx, file *config.File) error {
	names, err := store.Collect(store.One[string])(tx.Query(`SELECT name FROM accounts WHERE issuer <> ''`))
	for _, name := range names {
		if _, declared := file.Accounts[name]; declared {
			return fmt.Errorf("the account %q comes from single sign-on, so it cannot be declared; remove it from accounts (rules can still name it)", name)
		}
	}
	return err
}
