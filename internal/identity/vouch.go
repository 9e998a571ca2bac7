package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// provider is the actor of what follows from an identity provider's word.
const provider = "provider"

// Vouched is what an identity provider says of a person.
type Vouched struct {
	policy.Account // its ID is only a wish, and only at the first sign-in
	Subject        string
	Refresh        []byte // sealed; nil if the provider gave none
}

func (v *Vouched) claims() (string, error) {
	claims, err := json.Marshal(struct {
		Groups, Roles []string
		Attributes    map[string]string
	}{v.Groups, v.Roles, v.Attributes}, json.Deterministic(true))
	return string(claims), err
}

// Admit keeps the account of someone who has signed in at file's provider, and returns
// its name and whether there is a refresh token with which to ask about it again.
func (dir *Directory) Admit(ctx context.Context, file *config.File, v Vouched) (name string, renewable bool, err error) {
	claims, err := v.claims()
	if err != nil {
		return "", false, err
	}
	err = dir.store.Write(ctx, func(tx *store.Tx) error {
		err := tx.QueryRow(`SELECT name FROM accounts WHERE issuer = $1 AND subject = $2 AND issuer <> ''`, file.SSO.Issuer, v.Subject).Scan(&name)
		if errors.Is(err, sql.ErrNoRows) {
			name, err = dir.createAccount(tx, file, v)
		}
		if err != nil {
			return err
		}
		now := tx.Now()
		// A later due date may be the lease of an inquiry that is under way.
		err = tx.QueryRow(`UPDATE accounts SET claims = $1, checked = $2, refresh = COALESCE($3, refresh), epoch = $4,
			due = CASE WHEN due > $5 THEN due ELSE $5 END WHERE name = $6 RETURNING refresh IS NOT NULL`,
			claims, now.UnixMilli(), orNull(v.Refresh), tx.Epoch(), now.Add(file.SSO.Revalidate).UnixMilli(), name).Scan(&renewable)
		changeAccount(tx, "account.claims", name, provider, describeClaims(v))
		return cmp.Or(err, checkEnabled(tx, name))
	})
	return name, renewable, err
}

func orNull(value []byte) any {
	if len(value) == 0 {
		return nil
	}
	return value
}

func describeClaims(v Vouched) map[string]string {
	return map[string]string{"groups": strings.Join(v.Groups, ","), "roles": strings.Join(v.Roles, ",")}
}

// createAccount gives a newcomer no name that anyone has had, since rules and
// stored commands go by the name.
func (dir *Directory) createAccount(tx *store.Tx, file *config.File, v Vouched) (string, error) {
	if err := dir.checkNotErased(tx, file.SSO.Issuer, v.Subject); err != nil {
		return "", err
	}
	name, taken := v.ID, 0
	err := tx.QueryRow(`SELECT (SELECT COUNT(*) FROM accounts WHERE name IN ($1, $2)) + (SELECT COUNT(*) FROM delegations WHERE account = $1)`,
		name, dir.digest(name)).Scan(&taken)
	if err != nil {
		return "", err
	}
	if _, declared := file.Accounts[name]; declared || taken > 0 {
		name = strings.ToLower(rand.Text()[:6]) + "~" + name
	}
	changeAccount(tx, "account.create", name, provider, map[string]string{"issuer": file.SSO.Issuer})
	_, err = tx.Exec(`INSERT INTO accounts (name, issuer, subject, epoch) VALUES ($1, $2, $3, 0)`, name, file.SSO.Issuer, v.Subject)
	return name, err
}
