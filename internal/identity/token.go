package identity

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/postern/postern/internal/store"
)

// TokenPrefix starts every agent token, so that secret scanners can find one.
const TokenPrefix = "pst_"

// TokenHash is all that is kept of a token. Tokens are random, so a plain
// hash is enough.
type TokenHash [sha256.Size]byte

// HashToken returns the name under which a token is stored.
func HashToken(token string) TokenHash { return sha256.Sum256([]byte(token)) }

// Token is a static token or an access token.
type Token struct {
	*Delegation
	Until time.Time // when it expires, which is no later than its delegation does
}

// ByToken returns a token with its delegation, in whatever state, or ErrNoDelegation.
func (dir *Directory) ByToken(ctx context.Context, hash TokenHash) (Token, error) {
	var until int64
	d, err := scanWith(dir.store.QueryRow(ctx, `SELECT `+delegationColumns+`, CASE WHEN t.expires BETWEEN 1 AND d.expires THEN t.expires ELSE d.expires END
		FROM tokens t JOIN delegations d ON d.id = t.delegation WHERE t.hash = $1`, hash[:]), &until)
	return Token{d, time.UnixMilli(until)}, err
}

// NewToken makes a random token, in the form that secret scanners know.
func NewToken() string { return TokenPrefix + rand.Text() + rand.Text()[:14] }

const holderLength = len(TokenPrefix) + 12

// Holder is what all access tokens of one delegation have in common, so that a
// conversation outlasts a refresh. It proves nothing unless the token is valid.
func Holder(token string) string { return token[:min(len(token), holderLength)] }

func newAccessToken(d *Delegation) string {
	return Holder(TokenPrefix+strings.ToUpper(strings.TrimPrefix(d.ID, "dlg_"))) + NewToken()[holderLength:]
}

func keepToken(tx *store.Tx, token, delegation string, expires int64) error {
	hash := HashToken(token)
	_, err := tx.Exec(`INSERT INTO tokens (hash, delegation, expires) VALUES ($1, $2, $3)`, hash[:], delegation, expires)
	return err
}
