package identity

import (
	"context"
	"crypto/rand"
	"crypto/sha256"

	"github.com/postern/postern/internal/store"
)

// TokenPrefix starts every agent token, so that secret scanners can find one.
const TokenPrefix = "pst_"

// TokenHash is all that is kept of a token. Tokens are random, so a plain
// hash is enough.
type TokenHash [sha256.Size]byte

// HashToken returns the name under which a token is stored.
func HashToken(token string) TokenHash { return sha256.Sum256([]byte(token)) }

// ByToken returns the delegation that a token belongs to, in whatever state,
// or ErrNoDelegation.
func (dir *Directory) ByToken(ctx context.Context, hash TokenHash) (*Delegation, error) {
	return scanDelegation(dir.store.QueryRow(ctx,
		`SELECT `+delegationColumns+` FROM tokens t JOIN delegations d ON d.id = t.delegation WHERE t.hash = $1`, hash[:]))
}

func newToken() string { return TokenPrefix + rand.Text() + rand.Text()[:14] }

func keepToken(tx *store.Tx, token, delegation string) error {
	hash := HashToken(token)
	_, err := tx.Exec(`INSERT INTO tokens (hash, delegation) VALUES ($1, $2)`, hash[:], delegation)
	return err
}
