package passkey

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// ErrUnknownPasskey means that a passkey was never enrolled here, or was removed.
var ErrUnknownPasskey = evidence.Refusal("this passkey is not enrolled here, or has been removed")

// Registry is the stored passkeys and enrolment codes.
type Registry struct {
	store *store.Store
	keys  *keyring.Ring
}

// NewRegistry returns the passkeys kept in s.
func NewRegistry(s *store.Store, keys *keyring.Ring) *Registry {
	return &Registry{store: s, keys: keys}
}

// Passkey is one enrolled credential.
type Passkey struct {
	ID      string    `json:"id"`
	Account string    `json:"account"`
	Name    string    `json:"name"` // its person's own words
	Synced  bool      `json:"synced"`
	Created time.Time `json:"created"`
	Used    time.Time `json:"used"`

	held struct {
		Handle     []byte
		Credential webauthn.Credential
	}
}

func passkeyID(credential []byte) string {
	sum := sha256.Sum256(credential)
	return fmt.Sprintf("key_%x", sum[:16])
}

func (k *Passkey) sealedAs() string { return "passkey " + k.ID + " " + k.Account }

func (r *Registry) seal(k *Passkey) ([]byte, error) {
	held, err := json.Marshal(k.held)
	return r.keys.Seal(k.sealedAs(), held), err
}

const selectPasskeys = `SELECT id, account, name, credential, created, used FROM passkeys WHERE removed = 0 `

func (r *Registry) scan(row store.Row) (*Passkey, error) {
	var (
		k             Passkey
		sealed        []byte
		created, used int64
	)
	if err := row.Scan(&k.ID, &k.Account, &k.Name, &sealed, &created, &used); errors.Is(err, sql.ErrNoRows) {
		return nil, ErrUnknownPasskey
	} else if err != nil {
		return nil, err
	}
	held, err := r.keys.Open(k.sealedAs(), sealed)
	if err == nil {
		err = json.Unmarshal(held, &k.held)
	}
	k.Created, k.Used, k.Synced = time.UnixMilli(created), time.UnixMilli(used), k.held.Credential.Flags.BackupEligible
	return &k, err
}

// List returns an account's passkeys, oldest first.
func (r *Registry) List(ctx context.Context, account string) ([]*Passkey, error) {
	return store.Collect(r.scan)(r.store.Query(ctx, selectPasskeys+`AND account = $1 ORDER BY created, id`, account))
}

func (r *Registry) find(ctx context.Context, credential []byte) (*Passkey, error) {
	return r.scan(r.store.QueryRow(ctx, selectPasskeys+`AND id = $1`, passkeyID(credential)))
}

func (r *Registry) add(tx *store.Tx, k *Passkey) error {
	sealed, err := r.seal(k)
	if err != nil {
		return err
	}
	added, err := tx.Exec(`INSERT INTO passkeys (id, account, name, credential, created, used) VALUES ($1, $2, $3, $4, $5, $5) ON CONFLICT DO NOTHING`,
		k.ID, k.Account, k.Name, sealed, tx.Now().UnixMilli())
	if err == nil && added == 0 {
		err = evidence.Refusal("this passkey has been enrolled before; make a new one")
	}
	return err
}

func (r *Registry) used(tx *store.Tx, k *Passkey) error {
	sealed, err := r.seal(k)
	if err != nil {
		return err
	}
	found, err := tx.Exec(`UPDATE passkeys SET credential = $1, used = $2 WHERE id = $3 AND removed = 0`, sealed, tx.Now().UnixMilli(), k.ID)
	if err == nil && found == 0 {
		err = ErrUnknownPasskey
	}
	return err
}

// remove ends one passkey of an account, or all if id is empty. Whoever held
// it may not have been the person, so its sign-ins, approvals and open codes
// fall with the challenges that it proved.
func remove(tx *store.Tx, account, id string) (int64, error) {
	removed, err := tx.Exec(`UPDATE passkeys SET removed = $1 WHERE account = $2 AND ($3 = '' OR id = $3) AND removed = 0`, tx.Now().UnixMilli(), account, id)
	if err != nil {
		return 0, err
	}
	return removed, evidence.RevokeChallenges(tx, account, id)
}

// Forget ends the passkeys of an account that no longer exists, so that giving
// its name to someone else revives none.
func Forget(tx *store.Tx, account, actor string) error {
	removed, err := remove(tx, account, "")
	if err != nil {
		return err
	}
	if removed > 0 {
		audit.Done(tx, &audit.Record{Action: "passkey.remove", Actor: actor, Account: account, Reason: "account_removed"})
	}
	_, err = tx.Exec(`DELETE FROM enrolment_codes WHERE account = $1`, account)
	return err
}

func descriptors(keys []*Passkey) (all []protocol.CredentialDescriptor) {
	for _, k := range keys {
		all = append(all, k.held.Credential.Descriptor())
	}
	return all
}

// user presents one passkey's owner to the WebAuthn library.
type user struct{ key *Passkey }

func (u user) WebAuthnID() []byte          { return u.key.held.Handle }
func (u user) WebAuthnName() string        { return u.key.Account }
func (u user) WebAuthnDisplayName() string { return u.key.Account }
func (u user) WebAuthnCredentials() []webauthn.Credential {
	return []webauthn.Credential{u.key.held.Credential}
}
