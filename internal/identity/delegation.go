// Package identity keeps who may call: accounts, devices, delegations and their
// tokens, and the credentials that Postern holds for its services.
package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Lifetimes of a delegation.
const (
	DefaultLifetime = 30 * 24 * time.Hour
	MaxLifetime     = 366 * 24 * time.Hour
	warnBefore      = 3 * 24 * time.Hour
)

// Delegation is an account's permission for one agent.
type Delegation struct {
	ID      string       `json:"id"`
	Account string       `json:"account"`
	Agent   string       `json:"agent"`
	Scope   policy.Scope `json:"scope"`
	Created time.Time    `json:"created"`
	Expires time.Time    `json:"expires"`
	Revoked time.Time    `json:"revoked,omitzero"`

	Client     string `json:"client,omitempty"`   // the OAuth client or workload that gets its tokens; empty for a static token
	Declared   string `json:"declared,omitempty"` // that client's name for itself, unverified
	Audience   string `json:"audience,omitempty"` // the path at and below which its tokens work; empty for all
	Device     string `json:"device,omitempty"`   // the device whose key must sign each request
	Thumbprint string `json:"-"`                  // of that key
}

// State is "active", "expired" or "revoked".
func (d *Delegation) State(now time.Time) string {
	switch {
	case !d.Revoked.IsZero():
		return "revoked"
	case !now.Before(d.Expires):
		return "expired"
	default:
		return "active"
	}
}

// Active reports whether the delegation's tokens are accepted.
func (d *Delegation) Active(now time.Time) bool { return d.State(now) == "active" }

// Warning tells the account's person that the delegation ends soon, if it does.
func (d *Delegation) Warning(now time.Time) string {
	if d.Client != "" || !d.Active(now) || d.Expires.Sub(now) > warnBefore {
		return ""
	}
	return fmt.Sprintf("This Postern token expires at %s. To keep it, run: postern token renew %s",
		d.Expires.UTC().Format(time.RFC3339), d.ID)
}

// Terms are what a new delegation permits.
type Terms struct {
	Account  string
	Agent    string
	Scope    policy.Scope
	Lifetime time.Duration // zero for DefaultLifetime
	Device   string        // one that is registered for the account, if any

	Client, Declared, Audience string // as in Delegation
}

// Directory is the stored delegations.
type Directory struct {
	store *store.Store
	keys  *keyring.Ring
}

// NewDirectory returns the delegations kept in s.
func NewDirectory(s *store.Store, keys *keyring.Ring) *Directory { return &Directory{s, keys} }

// CheckAgent refuses a name that an agent cannot have.
func CheckAgent(name string) error {
	if !policy.SimpleName.MatchString(name) {
		return refusal("agent name %q must be 1 to 64 letters, digits, dots, hyphens or underscores", name)
	}
	return nil
}

// Delegate creates a delegation and its token, which cannot be read again.
func (dir *Directory) Delegate(ctx context.Context, terms Terms, actor string) (d *Delegation, token string, err error) {
	if err := CheckAgent(terms.Agent); err != nil {
		return nil, "", err
	}
	token = NewToken()
	err = dir.store.Write(ctx, func(tx *store.Tx) (err error) {
		if d, err = create(tx, terms, actor); err != nil {
			return err
		}
		return keepToken(tx, token, d.ID, 0)
	})
	if err != nil {
		return nil, "", err
	}
	return d, token, nil
}

func create(tx *store.Tx, terms Terms, actor string) (*Delegation, error) {
	lifetime, err := checkLifetime(terms.Lifetime)
	if err != nil {
		return nil, err
	}
	scope, err := encodeScope(terms.Scope)
	if err != nil {
		return nil, err
	}
	if err := checkEnabled(tx, terms.Account); err != nil {
		return nil, err
	}
	var device Device
	if terms.Device != "" {
		if device, err = findDevice(tx, terms.Account, terms.Device); err != nil {
			return nil, err
		}
	}
	d := &Delegation{
		ID: "dlg_" + strings.ToLower(rand.Text()[:16]), Account: terms.Account, Agent: terms.Agent, Scope: terms.Scope,
		Created: tx.Now(), Expires: tx.Now().Add(lifetime),
		Client: terms.Client, Declared: terms.Declared, Audience: terms.Audience, Device: device.Name, Thumbprint: device.Thumbprint,
	}
	d.record(tx, "token.create", actor, map[string]string{"scope": scope, "expires": d.Expires.UTC().Format(time.RFC3339)})
	_, err = tx.Exec(`INSERT INTO delegations (id, account, agent, scope, created, expires, client, declared, audience, device, thumbprint)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		d.ID, d.Account, d.Agent, scope, d.Created.UnixMilli(), d.Expires.UnixMilli(), d.Client, d.Declared, d.Audience, d.Device, d.Thumbprint)
	return d, err
}

// Renew moves the expiry of the selected delegations to lifetime from now.
// Their tokens stay the same. A revoked delegation is never renewed.
func (dir *Directory) Renew(ctx context.Context, which Selection, lifetime time.Duration, actor string) ([]*Delegation, error) {
	lifetime, err := checkLifetime(lifetime)
	if err != nil {
		return nil, err
	}
	return dir.change(ctx, which, func(tx *store.Tx, d *Delegation) error { return d.renew(tx, lifetime, actor) })
}

func (d *Delegation) renew(tx *store.Tx, lifetime time.Duration, actor string) error {
	d.Expires = tx.Now().Add(lifetime)
	d.record(tx, "token.renew", actor, map[string]string{"expires": d.Expires.UTC().Format(time.RFC3339)})
	_, err := tx.Exec(`UPDATE delegations SET expires = $1 WHERE id = $2`, d.Expires.UnixMilli(), d.ID)
	return err
}

// Revoke ends the selected delegations. Once it returns, no node admits a
// call under any of them.
func (dir *Directory) Revoke(ctx context.Context, which Selection, actor string) ([]*Delegation, error) {
	return dir.change(ctx, which, func(tx *store.Tx, d *Delegation) error { return d.revoke(tx, actor) })
}

// RevokeIn is Revoke as part of a larger change. The zero Selection ends every
// delegation, and finding none is no error.
func RevokeIn(tx *store.Tx, which Selection, actor string) error {
	_, err := changeIn(tx, which, func(tx *store.Tx, d *Delegation) error { return d.revoke(tx, actor) })
	return err
}

func (d *Delegation) revoke(tx *store.Tx, actor string) error {
	d.Revoked = tx.Now()
	d.record(tx, "revoke", actor, nil)
	_, err := tx.Exec(`UPDATE delegations SET revoked = $1 WHERE id = $2`, d.Revoked.UnixMilli(), d.ID)
	if err != nil {
		return err
	}
	if err := evidence.EndOpenings(tx, d.ID, "delegation_revoked", actor); err != nil {
		return err
	}
	return evidence.EndSessions(tx, evidence.Selection{Delegation: d.ID}, "delegation_revoked", actor)
}

func (d *Delegation) record(tx *store.Tx, action, actor string, detail map[string]string) {
	audit.Done(tx, &audit.Record{
		Action: action, Actor: actor,
		Account: d.Account, Agent: d.Agent, Declared: d.Declared, Device: d.Device, Delegation: d.ID, Detail: detail,
	})
}

func checkLifetime(lifetime time.Duration) (time.Duration, error) {
	if lifetime < 0 || lifetime > MaxLifetime {
		return 0, errors.New("a token's lifetime must be positive and at most 366 days")
	}
	if lifetime == 0 {
		return DefaultLifetime, nil
	}
	return lifetime, nil
}

func encodeScope(scope policy.Scope) (string, error) {
	if _, err := policy.CompileScope(scope); err != nil {
		return "", fmt.Errorf("scope: %w", err)
	}
	encoded, err := json.Marshal(scope)
	return string(encoded), err
}
