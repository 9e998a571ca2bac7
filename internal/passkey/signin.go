package passkey

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// SignInLifetime is how long a sign-in lasts. It lets a person look, reject
// and revoke; whatever gives authority takes a fresh answer.
const SignInLifetime = 12 * time.Hour

// ErrSignedOut means that a cookie belongs to no live sign-in.
var ErrSignedOut = evidence.Refusal("you are not signed in")

var signInQuestion = question{purpose: "sign in"}

// Person is someone signed in to the console, with their account as the
// active revision has it.
type Person struct {
	*policy.Account
	SignIn string // the challenge that proved it; not a secret

	ACR           string    // how the identity provider authenticated them, if it signed them in
	Authenticated time.Time // and when
}

// Admin reports whether the person acts for all accounts. That does not make
// them an approver.
func (p *Person) Admin() bool { return slices.Contains(p.Roles, "admin") }

// Auditor reports whether the person may read the whole audit log.
func (p *Person) Auditor() bool { return p.Admin() || slices.Contains(p.Roles, "auditor") }

// Manages reports whether the person may see and end what an account holds.
func (p *Person) Manages(account string) bool { return p.ID == account || p.Admin() }

// Managed selects the accounts that the person manages: their own or, for an admin, "" for all.
func (p *Person) Managed() string {
	if p.Admin() {
		return ""
	}
	return p.ID
}

// Actor names the person in the audit log.
func (p *Person) Actor() string { return evidence.Actor(p.ID) }

// BeginSignIn returns the options for navigator.credentials.get. They name no
// account: the passkey does.
func (p *Party) BeginSignIn() (jsontext.Value, error) { return p.ask(signInQuestion, nil) }

// FinishSignIn checks the answer and returns the sign-in's cookie value.
func (p *Party) FinishSignIn(ctx context.Context, answer []byte) (string, error) {
	proof, err := p.verify(ctx, signInQuestion, answer)
	if err != nil {
		return "", err
	}
	return p.signIn(ctx, proof, nil)
}

// SignInUnproven signs in as any account, if NoPasskey is set.
func (p *Party) SignInUnproven(ctx context.Context, account string) (string, error) {
	if !p.NoPasskey {
		return "", evidence.Refusal("signing in takes a passkey")
	}
	proof, err := p.unproven(account, signInQuestion)
	if err != nil {
		return "", err
	}
	return p.signIn(ctx, proof, nil)
}

// signIn starts a sign-in on proof, in one commit with first.
func (p *Party) signIn(ctx context.Context, proof *Proof, first func(*store.Tx) error) (string, error) {
	if account, err := p.Account(ctx, proof.Account); err != nil || account == nil {
		return "", cmp.Or[error](err, evidence.Refusal("this account no longer exists, is disabled, or must sign in with its identity provider again"))
	}
	cookie := rand.Text()
	err := p.store.Write(ctx, func(tx *store.Tx) error {
		if first != nil {
			if err := first(tx); err != nil {
				return err
			}
		}
		if err := proof.Spend(tx); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM sign_ins WHERE expires <= $1`, tx.Now().UnixMilli()); err != nil {
			return err
		}
		audit.Done(tx, &audit.Record{Action: "sign_in", Actor: evidence.Actor(proof.Account), Account: proof.Account, Challenge: proof.ID})
		_, err := tx.Exec(`INSERT INTO sign_ins (hash, challenge, expires, acr, authenticated) VALUES ($1, $2, $3, $4, $5)`,
			p.hashCookie(cookie), proof.ID, tx.Now().Add(SignInLifetime).UnixMilli(), strings.Join(proof.ACR, " "), proof.Proven.UnixMilli())
		return err
	})
	if err != nil {
		return "", err
	}
	return cookie, nil
}

func (r *Registry) hashCookie(cookie string) []byte {
	sum := r.keys.MAC("sign-in", []byte(cookie))
	return sum[:]
}

// Person returns who holds a cookie, or ErrSignedOut. Nothing is cached, so a
// change of roles or a removed passkey counts from the next request.
func (p *Party) Person(ctx context.Context, cookie string) (*Person, error) {
	var name, challenge, acr string
	var authenticated int64
	err := p.store.QueryRow(ctx, `SELECT c.account, c.id, s.acr, s.authenticated FROM sign_ins s JOIN challenges c ON c.id = s.challenge
		WHERE s.hash = $1 AND s.expires > $2 AND c.state = 'proven'`, p.hashCookie(cookie), time.Now().UnixMilli()).Scan(&name, &challenge, &acr, &authenticated)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrSignedOut
	} else if err != nil {
		return nil, err
	}
	account, err := p.Account(ctx, name)
	if err != nil || account == nil {
		return nil, cmp.Or[error](err, ErrSignedOut)
	}
	return &Person{Account: account, SignIn: challenge, ACR: acr, Authenticated: time.UnixMilli(authenticated)}, nil
}

// SignOut ends the person's sign-in.
func (p *Party) SignOut(ctx context.Context, who *Person) error {
	return p.store.Write(ctx, func(tx *store.Tx) error {
		audit.Done(tx, &audit.Record{Action: "sign_out", Actor: who.Actor(), Account: who.ID, Challenge: who.SignIn})
		_, err := tx.Exec(`DELETE FROM sign_ins WHERE challenge = $1`, who.SignIn)
		return err
	})
}

// Refused records that a signed-in person's attempt at an action failed with
// err, and returns err. A stolen cookie shows itself this way.
func (p *Party) Refused(ctx context.Context, who *Person, action string, err error) error {
	if _, ok := errors.AsType[evidence.Refusal](err); !ok {
		return err
	}
	return cmp.Or(p.store.Write(ctx, func(tx *store.Tx) error {
		audit.Append(tx, &audit.Record{Kind: audit.Admin, Action: action, Outcome: "denied", Actor: who.Actor(), Account: who.ID, Challenge: who.SignIn})
		return nil
	}), err)
}
