// Package assertion signs what Postern tells a service about a call, and keeps the keys. Package service verifies it.
package assertion

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"strconv"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/service"
)

// Keys are the signing key and those published beside it. They are derived from the master secret, so every node has
// the same.
type Keys struct {
	signing   ed25519.PrivateKey
	id        string
	header    string // of every assertion, encoded
	published []key
}

type key struct {
	id     string
	public ed25519.PublicKey
	ends   time.Time // zero unless it is retired
}

func derive(ring *keyring.Ring, generation int64, ends time.Time) (ed25519.PrivateKey, key) {
	private := ed25519.NewKeyFromSeed(ring.Derive("assertion key " + strconv.FormatInt(generation, 10)))
	public := private.Public().(ed25519.PublicKey)
	sum := sha256.Sum256(public)
	return private, key{encoding.EncodeToString(sum[:9]), public, ends}
}

// Load reads the keys. They change only with the epoch.
func Load(ctx context.Context, s *store.Store, ring *keyring.Ring) (*Keys, error) {
	k, current := new(Keys), int64(0)
	_, err := store.Collect(func(row store.Row) (ends int64, err error) {
		var generation int64
		if err = row.Scan(&generation, &ends); err == nil && time.Now().UnixMilli() < ends {
			_, retired := derive(ring, generation, time.UnixMilli(ends))
			k.published = append(k.published, retired)
		}
		current = max(current, generation+1)
		return ends, err
	})(s.Query(ctx, `SELECT generation, ends FROM retired_assertion_keys ORDER BY generation`))
	private, signing := derive(ring, current, time.Time{})
	// The next key is published ahead, so that a rotation surprises no service that caches them.
	_, next := derive(ring, current+1, time.Time{})
	k.signing, k.id, k.published = private, signing.id, append(k.published, signing, next)
	k.header = k.headerOf(service.AssertionType)
	return k, err
}

func (k key) valid() bool { return k.ends.IsZero() || time.Now().Before(k.ends) }

// Set is the public keys, as a JWKS.
func (k *Keys) Set() (set jose.JSONWebKeySet) {
	for _, key := range k.published {
		if key.valid() {
			set.Keys = append(set.Keys, jose.JSONWebKey{Key: key.public, KeyID: key.id, Algorithm: string(jose.EdDSA), Use: "sig"})
		}
	}
	return set
}

// Parse checks that token is a live assertion for the audience.
func (k *Keys) Parse(token, audience string, now time.Time) (*service.Assertion, error) {
	return service.ParseAssertion(token, audience, now, func(id string) (ed25519.PublicKey, error) {
		for _, key := range k.published {
			if key.id == id && key.valid() {
				return key.public, nil
			}
		}
		return nil, nil
	})
}

// Rotate makes every node sign with the next key. No earlier key stays valid for longer than keep.
func Rotate(ctx context.Context, s *store.Store, keep time.Duration, actor string) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		tx.Bump()
		audit.Done(tx, &audit.Record{Action: "assertion.rotate", Actor: actor, Detail: map[string]string{"keep": keep.String()}})
		return retire(tx, 0, tx.Now().Add(keep))
	})
}

// Withdraw is for a restored backup, whose key and those after it may have been withdrawn since. No count of rotations
// comes near the time in milliseconds, so skipping that many gives a key that has never been published.
func Withdraw(tx *store.Tx) error { return retire(tx, tx.Now().UnixMilli(), time.UnixMilli(0)) }

func retire(tx *store.Tx, skip int64, ends time.Time) error {
	if _, err := tx.Exec(`UPDATE retired_assertion_keys SET ends = $1 WHERE ends > $1`, ends.UnixMilli()); err != nil {
		return err
	}
	_, err := tx.Exec(`INSERT INTO retired_assertion_keys (generation, ends)
		VALUES ((SELECT COALESCE(MAX(generation) + 1, 0) FROM retired_assertion_keys) + $1, $2)`, skip, ends.UnixMilli())
	return err
}
