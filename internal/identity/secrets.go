package identity

import (
	"context"
	"fmt"
	"regexp"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// Secrets are the values of ${NAME} in the configuration, kept encrypted.
type Secrets struct {
	store *store.Store
	keys  *keyring.Ring
}

// NewSecrets returns the secrets kept in s.
func NewSecrets(s *store.Store, keys *keyring.Ring) *Secrets { return &Secrets{store: s, keys: keys} }

var secretName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Set keeps or replaces a secret. Running servers take it up by themselves.
func (s *Secrets) Set(ctx context.Context, name, value, actor string) error {
	if !secretName.MatchString(name) {
		return fmt.Errorf("secret name %q must be letters, digits and underscores, as in SHOP_TOKEN", name)
	}
	return s.change(ctx, "secret.set", name, actor,
		`INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
		name, s.keys.Seal("secret "+name, []byte(value)))
}

// Remove forgets a secret.
func (s *Secrets) Remove(ctx context.Context, name, actor string) error {
	return s.change(ctx, "secret.remove", name, actor, `DELETE FROM secrets WHERE name = $1`, name)
}

func (s *Secrets) change(ctx context.Context, action, name, actor, statement string, args ...any) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		changed, err := tx.Exec(statement, args...)
		if err != nil {
			return err
		}
		if changed == 0 {
			return fmt.Errorf("no secret is named %q; `postern secret list` shows the names", name)
		}
		tx.Bump()
		audit.Done(tx, &audit.Record{Action: action, Actor: actor, Detail: map[string]string{"name": name}})
		return nil
	})
}

// All returns every secret in the clear, by name.
func (s *Secrets) All(ctx context.Context) (map[string]string, error) {
	secrets := map[string]string{}
	_, err := store.Collect(func(row store.Row) (name string, err error) {
		var sealed []byte
		if err := row.Scan(&name, &sealed); err != nil {
			return "", err
		}
		value, err := s.keys.Open("secret "+name, sealed)
		secrets[name] = string(value)
		return name, err
	})(s.store.Query(ctx, `SELECT name, value FROM secrets`))
	return secrets, err
}
