package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/store"
)

const (
	codeLifetime = 2 * time.Minute
	// remembered is how long a used code or an expired access token is known for what it is.
	remembered = 24 * time.Hour
	// familyLength is how much all refresh tokens of one delegation have in common.
	familyLength = len(TokenPrefix) + 16
)

var (
	// ErrReused means that two parties held a code or a refresh token. One of
	// them stole it, so the delegation has been revoked.
	ErrReused = errors.New("it was used before, so its delegation is now revoked")
	// ErrEnded means that a code or a delegation is past its time, or revoked.
	ErrEnded = errors.New("it has expired or was revoked")
)

// Code is what an authorization code was issued for.
type Code struct{ Redirect, Challenge string }

// Consent creates a delegation, in one commit with first, and returns the code
// for which its client gets tokens.
func (dir *Directory) Consent(ctx context.Context, terms Terms, c Code, actor string, first func(*store.Tx) error) (string, error) {
	code := rand.Text()
	hash := HashToken(code)
	return code, dir.store.Write(ctx, func(tx *store.Tx) error {
		if err := first(tx); err != nil {
			return err
		}
		d, err := create(tx, terms, actor)
		if err == nil {
			_, err = tx.Exec(`INSERT INTO oauth_codes (hash, delegation, redirect, challenge, expires) VALUES ($1, $2, $3, $4, $5)`,
				hash[:], d.ID, c.Redirect, c.Challenge, tx.Now().Add(codeLifetime).UnixMilli())
		}
		return err
	})
}

// ByCode returns the delegation of a code in whatever state, or ErrNoDelegation.
func (dir *Directory) ByCode(ctx context.Context, code string) (d *Delegation, c Code, err error) {
	hash := HashToken(code)
	d, err = scanWith(dir.store.QueryRow(ctx, `SELECT `+delegationColumns+`, c.redirect, c.challenge
		FROM oauth_codes c JOIN delegations d ON d.id = c.delegation WHERE c.hash = $1`, hash[:]), &c.Redirect, &c.Challenge)
	return d, c, err
}

// ByRefresh returns the delegation of a refresh token, spent or not, or ErrNoDelegation.
func (dir *Directory) ByRefresh(ctx context.Context, token string) (*Delegation, error) {
	family := HashToken(token[:min(len(token), familyLength)])
	return scanDelegation(dir.store.QueryRow(ctx, `SELECT `+delegationColumns+`
		FROM refresh_tokens r JOIN delegations d ON d.id = r.delegation WHERE r.family = $1`, family[:]))
}

// Tokens are what a client is given.
type Tokens struct {
	Access, Refresh string
	Lifetime        time.Duration // of Access
}

// Redeem uses up the code of a delegation.
func (dir *Directory) Redeem(ctx context.Context, d *Delegation, code string, lifetime time.Duration) (Tokens, error) {
	hash := HashToken(code)
	return dir.exchange(ctx, d, NewToken(), lifetime, "code_reused", func(tx *store.Tx) (bool, error) {
		var used, expires int64
		if err := tx.QueryRow(`SELECT used, expires FROM oauth_codes WHERE hash = $1`, hash[:]).Scan(&used, &expires); err != nil || used != 0 {
			return false, err
		}
		if expires <= tx.Now().UnixMilli() {
			return false, ErrEnded
		}
		_, err := tx.Exec(`UPDATE oauth_codes SET used = 1, expires = $1 WHERE hash = $2`, tx.Now().Add(remembered).UnixMilli(), hash[:])
		return true, err
	})
}

// Rotate uses up a refresh token for which ByRefresh gave d.
func (dir *Directory) Rotate(ctx context.Context, d *Delegation, token string, lifetime time.Duration) (Tokens, error) {
	hash, family := HashToken(token), HashToken(token[:familyLength])
	return dir.exchange(ctx, d, token[:familyLength]+NewToken()[familyLength:], lifetime, "refresh_token_reused", func(tx *store.Tx) (bool, error) {
		spent, err := tx.Exec(`DELETE FROM refresh_tokens WHERE family = $1 AND hash = $2`, family[:], hash[:])
		return spent > 0, err
	})
}

// exchange gives tokens if spend finds its credential unused, and else revokes the delegation.
func (dir *Directory) exchange(ctx context.Context, d *Delegation, refresh string, lifetime time.Duration, reuse string,
	spend func(*store.Tx) (bool, error),
) (t Tokens, err error) {
	var unused bool
	hash, family := HashToken(refresh), HashToken(refresh[:familyLength])
	err = dir.store.Write(ctx, func(tx *store.Tx) error {
		d, err := scanDelegation(tx.QueryRow(`SELECT `+delegationColumns+` FROM delegations d WHERE d.id = $1`, d.ID))
		if err != nil || !d.Active(tx.Now()) {
			return cmp.Or(err, ErrEnded)
		}
		if unused, err = spend(tx); err != nil {
			return err
		} else if !unused {
			d.record(tx, "token.reuse", "agent:"+d.Agent, map[string]string{"cause": reuse})
			cause := alert.Cause{Kind: alert.Replay, About: "refresh_token", Account: d.Account, Agent: d.Agent}
			return errors.Join(alert.Raise(tx, cause), RevokeIn(tx, Selection{ID: d.ID}, "agent:"+d.Agent))
		}
		if t, err = issue(tx, d, lifetime); err != nil {
			return err
		}
		t.Refresh = refresh
		_, err = tx.Exec(`INSERT INTO refresh_tokens (family, delegation, hash) VALUES ($1, $2, $3)`, family[:], d.ID, hash[:])
		return err
	})
	if err == nil && !unused {
		err = ErrReused
	}
	return t, err
}

// issue makes an access token. That moves no epoch, so the nodes keep their caches.
func issue(tx *store.Tx, d *Delegation, lifetime time.Duration) (Tokens, error) {
	t := Tokens{Access: newAccessToken(d), Lifetime: min(lifetime, d.Expires.Sub(tx.Now()))}
	d.record(tx, "token.issue", "agent:"+d.Agent, nil)
	return t, keepToken(tx, t.Access, d.ID, tx.Now().Add(t.Lifetime).UnixMilli())
}

// Sweep forgets what has expired, and revokes each delegation whose client never came for its tokens.
func (dir *Directory) Sweep(ctx context.Context) error {
	return dir.store.Write(ctx, func(tx *store.Tx) error {
		now := tx.Now().UnixMilli()
		abandoned, err := store.Collect(store.One[string])(tx.Query(`SELECT delegation FROM oauth_codes WHERE used = 0 AND expires <= $1`, now))
		for _, id := range abandoned {
			err = errors.Join(err, RevokeIn(tx, Selection{ID: id}, ""))
		}
		for table, before := range map[string]int64{"oauth_codes": now, "proofs": now, "tokens": now - remembered.Milliseconds()} {
			if err == nil {
				_, err = tx.Exec(`DELETE FROM `+table+` WHERE expires > 0 AND expires <= $1`, before)
			}
		}
		return err
	})
}
