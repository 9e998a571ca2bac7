package passkey

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

const maxName = 100

// enrolment is the passkey that a code is about to add, and its question.
func (p *Party) enrolment(ctx context.Context, code string) (*Passkey, question, error) {
	account, err := p.codeHolder(ctx, code)
	if err != nil {
		return nil, question{}, err
	}
	// The handle is keyed: an authenticator keeps one credential for each
	// handle and host name, and two gateways may both be at localhost.
	handle := p.keys.MAC("passkey user", []byte(account))
	key := &Passkey{Account: account}
	key.held.Handle = handle[:]
	return key, question{purpose: "enrol", scope: p.hashCode(code)}, nil
}

// BeginEnrol returns the account that a code is for, and the options for
// navigator.credentials.create. The code is not used up yet.
func (p *Party) BeginEnrol(ctx context.Context, code string) (string, jsontext.Value, error) {
	party, err := p.webauthn()
	if err != nil {
		return "", nil, err
	}
	key, q, err := p.enrolment(ctx, code)
	if err != nil {
		return "", nil, err
	}
	others, err := p.List(ctx, key.Account)
	if err != nil {
		return "", nil, err
	}
	creation, _, err := party.BeginRegistration(user{key}, webauthn.WithExclusions(descriptors(others)))
	if err != nil {
		return "", nil, err
	}
	creation.Response.Challenge = p.issue(q)
	options, err := json.Marshal(creation.Response, jsonv1.DefaultOptionsV1())
	return key.Account, options, err
}

// FinishEnrol uses the code up, keeps the new passkey under a name of its
// person's choosing, and signs them in. It returns the sign-in's cookie value.
func (p *Party) FinishEnrol(ctx context.Context, code, name string, answer []byte) (string, error) {
	if utf8.RuneCountInString(name) > maxName || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return "", evidence.Refusal("a passkey's name is text of at most 100 characters")
	}
	party, err := p.webauthn()
	if err != nil {
		return "", err
	}
	key, q, err := p.enrolment(ctx, code)
	if err != nil {
		return "", err
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes(answer)
	if err != nil {
		return "", refused(err)
	}
	signed := parsed.Response.CollectedClientData.Challenge
	challenge, err := p.answered(signed, q)
	if err != nil {
		return "", err
	}
	credential, err := party.CreateCredential(user{key}, webauthn.SessionData{
		Challenge: signed, UserID: key.held.Handle, UserVerification: protocol.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}, parsed)
	if err != nil {
		return "", refused(err)
	}
	key.ID, key.Name = passkeyID(credential.ID), cmp.Or(strings.TrimSpace(name), "Passkey")
	key.held.Credential = *credential
	return p.signIn(ctx, p.proof(challenge, key), func(tx *store.Tx) error {
		if err := p.spendCode(tx, code); err != nil {
			return err
		}
		if err := p.add(tx, key); err != nil {
			return err
		}
		audit.Done(tx, &audit.Record{
			Action: "passkey.add", Actor: evidence.Actor(key.Account), Account: key.Account, Challenge: challenge.ID,
			Detail: map[string]string{"passkey": key.ID},
		})
		return tell(tx, "added", key.Account)
	})
}
