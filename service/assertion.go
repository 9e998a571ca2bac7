// Package service is for the authors of services that stand behind Postern.
package service

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/payload"
)

// Where an assertion travels, to a service and back to Postern, and where its keys are.
const (
	AssertionHeader = "Postern-Assertion" // over HTTP
	AssertionMeta   = "postern/assertion" // in an MCP request's _meta, over stdio
	AssertionType   = "postern+jwt"       // the typ of its JWT header
	KeysPath        = "/v1/keys"
)

// Why an assertion is refused. Any other error means that it could not be checked.
var (
	ErrForged   = errors.New("the assertion is missing, or was not signed by this Postern")
	ErrAudience = errors.New("the assertion is for another service")
	ErrExpired  = errors.New("the assertion has expired")
	ErrInput    = errors.New("the assertion is for another call")
	ErrReplayed = errors.New("the assertion has been used before")
)

// Assertion is what Postern vouches for about one call.
type Assertion struct {
	ID         string            `json:"jti"`
	Audience   string            `json:"aud"` // the service's name in postern.yaml
	Expires    int64             `json:"exp"` // Unix seconds
	Account    string            `json:"sub"`
	Attributes map[string]string `json:"attributes"` // of the account, such as its tenant
	Originator string            `json:"originator"` // the agent, verified
	Path       []string          `json:"path"`
	Checkpoint string            `json:"checkpoint"` // the exact version, such as shop/refund@3
	Resources  []string          `json:"resources"`
	Digest     string            `json:"digest"` // of checkpoint and input
	Command    string            `json:"command"`
	Trace      string            `json:"trace"`
	Approval   string            `json:"approval"` // empty if no person was asked
	Chain      []Participant     `json:"chain"`    // the originator first, then each service that called on
}

// Participant is one caller on a call's path.
type Participant struct {
	Delegation string `json:"delegation"`
	Surface    string `json:"surface"`
	Declared   string `json:"declared"` // what it calls itself, unverified
}

// Name is the checkpoint's own name, such as refund.
func (a *Assertion) Name() string {
	name := strings.TrimPrefix(a.Checkpoint, a.Audience+"/")
	return name[:max(strings.LastIndexByte(name, '@'), 0)]
}

// Covers reports whether input, however it is spelled, is what Postern decided on. Nil stands for {}.
func (a *Assertion) Covers(input []byte) bool {
	if len(input) == 0 {
		input = []byte("{}")
	}
	value, err := payload.Parse(input)
	if err != nil {
		return false
	}
	digest := sha256.Sum256(payload.Canonical(payload.AppendString(nil, a.Checkpoint), value))
	return a.Digest == encoding.EncodeToString(digest[:])
}

var encoding = base64.RawURLEncoding.Strict()

// ParseAssertion checks a token's signature, audience and expiry, but neither its input nor whether it has been used:
// a service wants Verifier. Key gives the public key of an id, or nil.
func ParseAssertion(token, audience string, now time.Time, key func(id string) (ed25519.PublicKey, error)) (*Assertion, error) {
	parts := strings.SplitN(token, ".", 4)
	var header struct {
		Type      string `json:"typ"`
		Algorithm string `json:"alg"`
		Key       string `json:"kid"`
	}
	if len(parts) != 3 || decodePart(parts[0], &header) != nil || header.Type != AssertionType || header.Algorithm != "EdDSA" {
		return nil, ErrForged
	}
	public, err := key(header.Key)
	if err != nil {
		return nil, fmt.Errorf("reading Postern's keys: %w", err)
	}
	signature, err := encoding.DecodeString(parts[2])
	signed := token[:len(parts[0])+1+len(parts[1])]
	a := new(Assertion)
	switch {
	case err != nil || len(public) != ed25519.PublicKeySize || !ed25519.Verify(public, []byte(signed), signature) || decodePart(parts[1], a) != nil:
		return nil, ErrForged
	case a.Audience != audience:
		return nil, ErrAudience
	case now.Unix() >= a.Expires:
		return nil, ErrExpired
	}
	return a, nil
}

func decodePart(part string, into any) error {
	raw, err := encoding.DecodeString(part)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}
