package evidence

import (
	"cmp"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// ErrReplayed means that a challenge has been answered before.
var ErrReplayed = Refusal("this passkey answer was already used; start again")

// Challenge is proof that an account's person was present for one purpose and
// one scope. It is issued to a browser, proven once before its deadline, and
// may later be revoked, which voids all that rests on it. It is stored only
// when proven, so strangers who ask for challenges fill no disk.
type Challenge struct {
	ID         string          `json:"id"`
	Account    string          `json:"account"`
	Purpose    string          `json:"purpose"`
	Scope      []byte          `json:"scope"`
	Method     string          `json:"method"`     // such as passkey
	Credential string          `json:"credential"` // which one answered
	Strength   policy.Strength `json:"strength"`
	ACR        []string        `json:"acr,omitempty"` // as an identity provider vouched; a passkey has none
	Deadline   time.Time       `json:"deadline"`
	Proven     time.Time       `json:"proven"`

	Authenticated time.Time `json:"-"` // when an identity provider last saw the person; the proof is as old as that
}

// meets reports whether c is as strong and as fresh as is wanted.
func (c *Challenge) meets(want policy.Authentication, now time.Time) bool {
	return c.Strength.Meets(want.Strength) && subset(want.ACR, c.ACR) && (want.MaxAge == 0 || now.Sub(c.Proven) < want.MaxAge)
}

// Prove stores a challenge whose answer has been verified. It belongs in the
// commit of the act that the answer was given for.
func Prove(tx *store.Tx, c *Challenge) error {
	c.Proven = cmp.Or(c.Authenticated, tx.Now())
	if !tx.Now().Before(c.Deadline) {
		return Refusal("the passkey prompt was open for too long; start again")
	}
	stored, err := tx.Exec(`INSERT INTO challenges (id, account, purpose, scope, credential, state, deadline, proven)
		VALUES ($1, $2, $3, $4, $5, 'proven', $6, $7) ON CONFLICT DO NOTHING`,
		c.ID, c.Account, c.Purpose, c.Scope, c.Credential, c.Deadline.UnixMilli(), tx.Now().UnixMilli())
	if err != nil {
		return err
	}
	if stored == 0 {
		return ErrReplayed
	}
	audit.Done(tx, &audit.Record{
		Action: "challenge.prove", Actor: Actor(c.Account), Account: c.Account, Challenge: c.ID,
		Detail: map[string]string{"purpose": c.Purpose, "method": c.Method, "credential": c.Credential},
	})
	return nil
}

// RevokeChallenges voids what an account proved with one credential, or with
// any if credential is empty.
func RevokeChallenges(tx *store.Tx, account, credential string) error {
	_, err := tx.Exec(`UPDATE challenges SET state = 'revoked' WHERE account = $1 AND ($2 = '' OR credential = $2)`, account, credential)
	if err != nil {
		return err
	}
	return doubtOpenings(tx)
}

// EndProofs voids all that an account's person has proved or could enrol with:
// sign-ins to the console, votes for other people's calls, and an open code.
func EndProofs(tx *store.Tx, account string) error {
	if err := RevokeChallenges(tx, account, ""); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM enrolment_codes WHERE account = $1`, account)
	return err
}

// Stands reports whether a challenge was proven and is not revoked.
func Stands(tx *store.Tx, id string) (bool, error) {
	var found int
	err := tx.QueryRow(`SELECT COUNT(*) FROM challenges WHERE id = $1 AND state = 'proven'`, id).Scan(&found)
	return found > 0, err
}

// Actor names an account's person in the audit log.
func Actor(account string) string { return "account:" + account }
