package passkey

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

const (
	// CodeLifetime is how long an enrolment code can be used.
	CodeLifetime = 30 * time.Minute
	// recoveryShown is how long the console tells everyone of a recovery.
	recoveryShown = 7 * 24 * time.Hour
)

var (
	// ErrCode means that an enrolment code opens nothing.
	ErrCode = evidence.Refusal("this code is mistyped, used, replaced or expired; ask for a new one")
	// ErrEnrolled means that an account is past its first enrolment.
	ErrEnrolled = errors.New("has enrolled a passkey before")
)

// FirstCode issues, from the host, the code for an account's first passkey.
func (r *Registry) FirstCode(ctx context.Context, account, actor string) (string, error) {
	code := newCode()
	return code, r.store.Write(ctx, func(tx *store.Tx) error {
		var ever int
		if err := tx.QueryRow(`SELECT COUNT(*) FROM passkeys WHERE account = $1`, account).Scan(&ever); err != nil {
			return err
		}
		if ever > 0 {
			return fmt.Errorf("%s %w. Add another in the console, with that passkey or an admin's. "+
				"If all are lost, run `postern account recover %[1]s`", account, ErrEnrolled)
		}
		return r.keepCode(tx, account, code, "", actor)
	})
}

// Recover is the way back in when every passkey is lost. It would also be the
// way in for an agent with a shell on the host, so it is loud: it removes the
// account's passkeys and all they proved, ends its sessions, and tells everyone.
func (r *Registry) Recover(ctx context.Context, account, actor string) (string, error) {
	code := newCode()
	return code, r.store.Write(ctx, func(tx *store.Tx) error {
		removed, err := remove(tx, account, "")
		if err != nil {
			return err
		}
		audit.Done(tx, &audit.Record{Action: "account.recover", Actor: actor, Account: account, Detail: map[string]string{"passkeys_removed": fmt.Sprint(removed)}})
		_, err = tx.Exec(`INSERT INTO recoveries (account, actor, at) VALUES ($1, $2, $3)
			ON CONFLICT (account) DO UPDATE SET actor = excluded.actor, at = excluded.at`, account, actor, tx.Now().UnixMilli())
		if err != nil {
			return err
		}
		if err := evidence.EndSessions(tx, evidence.Selection{Account: account}, "account_recovered", actor); err != nil {
			return err
		}
		if err := tell(tx, "recovered", account); err != nil {
			return err
		}
		return r.keepCode(tx, account, code, "", actor)
	})
}

// Recovery is an account's last recovery from the host.
type Recovery struct {
	Account string
	Actor   string
	At      time.Time
}

// Recoveries returns those of the last seven days, for every page to show.
func (r *Registry) Recoveries(ctx context.Context) ([]Recovery, error) {
	return store.Collect(func(row store.Row) (recovery Recovery, err error) {
		var at int64
		err = row.Scan(&recovery.Account, &recovery.Actor, &at)
		recovery.At = time.UnixMilli(at)
		return recovery, err
	})(r.store.Query(ctx, `SELECT account, actor, at FROM recoveries WHERE at > $1 ORDER BY at DESC`, time.Now().Add(-recoveryShown).UnixMilli()))
}

func tell(tx *store.Tx, about, account string) error {
	return alert.Raise(tx, alert.Cause{Kind: alert.Passkey, About: about, Account: account})
}

// newCode has 100 random bits, so guessing needs no limit of its own.
func newCode() string {
	text := rand.Text()
	return text[:5] + "-" + text[5:10] + "-" + text[10:15] + "-" + text[15:20]
}

// asTyped forgives separators, and the digits that base 32 lacks for the
// letters that they look like.
var asTyped = strings.NewReplacer("-", "", "0", "O", "1", "I", "8", "B")

func (r *Registry) hashCode(code string) []byte {
	sum := r.keys.MAC("enrolment code", []byte(asTyped.Replace(strings.ToUpper(strings.Join(strings.Fields(code), "")))))
	return sum[:]
}

func (r *Registry) keepCode(tx *store.Tx, account, code, voucher, actor string) error {
	audit.Done(tx, &audit.Record{Action: "account.enrol", Actor: actor, Account: account, Challenge: voucher})
	_, err := tx.Exec(`INSERT INTO enrolment_codes (account, hash, voucher, expires) VALUES ($1, $2, $3, $4)
		ON CONFLICT (account) DO UPDATE SET hash = excluded.hash, voucher = excluded.voucher, expires = excluded.expires`,
		account, r.hashCode(code), voucher, tx.Now().Add(CodeLifetime).UnixMilli())
	return err
}

const openCode = `FROM enrolment_codes WHERE hash = $1 AND expires > $2
	AND (voucher = '' OR voucher IN (SELECT id FROM challenges WHERE id = voucher AND state = 'proven'))`

func (r *Registry) codeHolder(ctx context.Context, code string) (account string, err error) {
	err = r.store.QueryRow(ctx, `SELECT account `+openCode, r.hashCode(code), time.Now().UnixMilli()).Scan(&account)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrCode
	}
	return account, err
}

func (r *Registry) spendCode(tx *store.Tx, code string) error {
	spent, err := tx.Exec(`DELETE `+openCode, r.hashCode(code), tx.Now().UnixMilli())
	if err == nil && spent == 0 {
		err = ErrCode
	}
	return err
}
