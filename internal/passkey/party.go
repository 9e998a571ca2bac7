// Package passkey knows people: their WebAuthn credentials, the codes by which
// they enrol, and their sign-ins to the console. A passkey with user
// verification is the one proof of a person, because an agent could store a
// password or the seed of a one-time code.
package passkey

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

const (
	promptLifetime = 5 * time.Minute
	stampSize      = 24 // a deadline and a nonce
)

// ErrScope means that an answer is to another question than the one asked now.
var ErrScope = evidence.Refusal("this passkey answer was made for something else; start again")

// Options are what a Party needs from the server around it.
type Options struct {
	// Origin returns the console's origin. It is matched exactly, port
	// included, since an agent can serve a page of its own on localhost.
	Origin func() string
	// Account returns an account of the active revision, or nil.
	Account func(ctx context.Context, name string) (*policy.Account, error)
	// NoPasskey accepts a click for a passkey. Anything that can reach the
	// port can then approve, so only the demo sets it.
	NoPasskey bool
}

// Party is the relying party: it runs the ceremonies of one console.
type Party struct {
	*Registry
	Options
}

// NewParty returns the ceremonies over r.
func NewParty(r *Registry, o Options) *Party { return &Party{Registry: r, Options: o} }

func (p *Party) webauthn() (*webauthn.WebAuthn, error) {
	origin, err := url.Parse(p.Origin())
	if err != nil {
		return nil, err
	}
	if err := protocol.ValidateRPID(origin.Hostname()); err != nil {
		return nil, evidence.Refusal("browsers offer no passkeys at " + origin.Host + "; set server.url in postern.yaml to an https address with a host name")
	}
	return webauthn.New(&webauthn.Config{
		RPID: origin.Hostname(), RPDisplayName: "Postern", RPOrigins: []string{origin.Scheme + "://" + origin.Host},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			UserVerification: protocol.VerificationRequired,
			ResidentKey:      protocol.ResidentKeyRequirementRequired, RequireResidentKey: protocol.ResidentKeyRequired(),
		},
	})
}

// question is what a challenge is bound to.
type question struct {
	purpose string
	asked   string // the sign-in that is asked, if any
	scope   []byte
}

// issue makes the bytes that an authenticator signs: a stamp, and a keyed hash
// of it and the question. Any node can check them, also after a restart.
func (p *Party) issue(q question) []byte {
	stamp := make([]byte, stampSize)
	binary.BigEndian.PutUint64(stamp, uint64(time.Now().Add(promptLifetime).UnixMilli()))
	_, _ = rand.Read(stamp[8:]) // never fails
	return p.bind(stamp, q)
}

func (p *Party) bind(stamp []byte, q question) []byte {
	sum := p.keys.MAC("challenge", stamp, fmt.Appendf(nil, "%q %q %x", q.purpose, q.asked, q.scope))
	return slices.Concat(stamp, sum[:])
}

// answered checks that signed, from an answer's client data, was issued for q.
func (p *Party) answered(signed string, q question) (*evidence.Challenge, error) {
	raw, err := base64.RawURLEncoding.DecodeString(signed)
	if err != nil || len(raw) < stampSize || !hmac.Equal(raw, p.bind(raw[:stampSize], q)) {
		return nil, ErrScope
	}
	return &evidence.Challenge{
		ID: fmt.Sprintf("chl_%x", raw[8:stampSize]), Purpose: q.purpose, Scope: raw[stampSize:], Method: "passkey", Strength: policy.Passkey,
		Deadline: time.UnixMilli(int64(binary.BigEndian.Uint64(raw))),
	}, nil
}

// Ask returns the options for navigator.credentials.get by which a signed-in
// person answers for scope. With NoPasskey they are null, and so is the answer.
func (p *Party) Ask(ctx context.Context, who *Person, purpose string, scope []byte) (jsontext.Value, error) {
	if p.NoPasskey {
		return jsontext.Value("null"), nil
	}
	keys, err := p.List(ctx, who.ID)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, evidence.Refusal("this account has no passkey; enrol one first")
	}
	return p.ask(question{purpose, who.SignIn, scope}, descriptors(keys))
}

func (p *Party) ask(q question, allowed []protocol.CredentialDescriptor) (jsontext.Value, error) {
	party, err := p.webauthn()
	if err != nil {
		return nil, err
	}
	request, _, err := party.BeginDiscoverableLogin(webauthn.WithChallenge(p.issue(q)), webauthn.WithAllowedCredentials(allowed))
	if err != nil {
		return nil, err
	}
	return json.Marshal(request.Response, jsonv1.DefaultOptionsV1())
}

// Proof is a verified answer that has not been used yet.
type Proof struct {
	*evidence.Challenge
	key *Passkey
	in  *Registry
}

// Verify checks the answer to Ask. The caller must Spend the proof in the
// commit of the act that it was given for.
func (p *Party) Verify(ctx context.Context, who *Person, purpose string, scope, answer []byte) (*Proof, error) {
	q := question{purpose, who.SignIn, scope}
	if p.NoPasskey {
		return p.unproven(who.ID, q)
	}
	proof, err := p.verify(ctx, q, answer)
	if err == nil && proof.Account != who.ID {
		return nil, evidence.Refusal("this passkey belongs to another account")
	}
	return proof, err
}

// Act checks the answer to Ask, and runs act in the commit that spends it.
func (p *Party) Act(ctx context.Context, who *Person, purpose string, scope, answer []byte, act func(*store.Tx, *Proof) error) error {
	proof, err := p.Verify(ctx, who, purpose, scope, answer)
	if err != nil {
		return err
	}
	return p.store.Write(ctx, func(tx *store.Tx) error {
		if err := proof.Spend(tx); err != nil {
			return err
		}
		return act(tx, proof)
	})
}

func (p *Party) verify(ctx context.Context, q question, answer []byte) (*Proof, error) {
	party, err := p.webauthn()
	if err != nil {
		return nil, err
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err != nil {
		return nil, refused(err)
	}
	signed := parsed.Response.CollectedClientData.Challenge
	challenge, err := p.answered(signed, q)
	if err != nil {
		return nil, err
	}
	key, err := p.find(ctx, parsed.RawID)
	if err != nil {
		return nil, err
	}
	expected := webauthn.SessionData{Challenge: signed, UserID: key.held.Handle, UserVerification: protocol.VerificationRequired}
	credential, err := party.ValidateLogin(user{key}, expected, parsed)
	if err != nil {
		return nil, refused(err)
	}
	if credential.Authenticator.CloneWarning {
		return nil, evidence.Refusal("this passkey answer was already used, or the passkey has been copied: its counter did not advance")
	}
	key.held.Credential = *credential
	return p.proof(challenge, key), nil
}

func (p *Party) proof(challenge *evidence.Challenge, key *Passkey) *Proof {
	challenge.Account, challenge.Credential = key.Account, key.ID
	return &Proof{Challenge: challenge, key: key, in: p.Registry}
}

// unproven stands in for an answer in the demo, and says so in the audit log.
func (p *Party) unproven(account string, q question) (*Proof, error) {
	challenge, err := p.answered(base64.RawURLEncoding.EncodeToString(p.issue(q)), q)
	if err != nil {
		return nil, err
	}
	challenge.Account, challenge.Method = account, "none"
	return &Proof{Challenge: challenge}, nil
}

// Spend uses the proof up. It fails for one that was used before, or whose
// passkey has been removed since it was verified.
func (proof *Proof) Spend(tx *store.Tx) error {
	if proof.key != nil {
		if err := proof.in.used(tx, proof.key); err != nil {
			return err
		}
	}
	return evidence.Prove(tx, proof.Challenge)
}

// refused words the library's complaint about an answer for the person.
func refused(err error) error {
	cause := err.Error()
	if detailed, ok := errors.AsType[*protocol.Error](err); ok && detailed.DevInfo != "" {
		cause += ": " + detailed.DevInfo
	}
	return evidence.Refusal("the passkey's answer was not accepted (" + cause + ")")
}
