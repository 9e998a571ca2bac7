// Package dpop makes and checks proofs that a request's sender holds a device's
// private key (RFC 9449).
package dpop

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/zitadel/oidc/v3/pkg/oidc"
)

// Window is how far a proof's time may be from the server's, either way.
const Window = time.Minute

// Algorithms are those that a proof may be signed with.
var Algorithms = []jose.SignatureAlgorithm{jose.ES256, jose.EdDSA}

// Request is what a proof is good for.
type Request struct {
	Method, URL string
	Token       string // empty at the token endpoint
}

type claims struct {
	ID     string `json:"jti"`
	Method string `json:"htm"`
	URL    string `json:"htu"`
	Issued int64  `json:"iat"`
	Token  string `json:"ath,omitempty"`
}

func (r Request) tokenHash() string {
	if r.Token == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(r.Token))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Prove signs a proof for one request.
func (k *Key) Prove(r Request) (string, error) {
	return jwt.Signed(k.signer).Claims(claims{rand.Text(), r.Method, r.URL, time.Now().Unix(), r.tokenHash()}).Serialize()
}

// Verify checks a proof against the thumbprint of a key. The caller must refuse
// the id that it returns if it has seen it within twice the Window.
func Verify(proof, thumbprint string, r Request, now time.Time) (id string, err error) {
	token, err := jwt.ParseSigned(proof, Algorithms)
	if err != nil {
		return "", errors.New("there is no DPoP proof that is signed with ES256 or EdDSA")
	}
	header := token.Headers[0]
	if header.ExtraHeaders[jose.HeaderType] != string(oidc.DPoPProofType) || header.JSONWebKey == nil {
		return "", errors.New("the proof's header needs the typ dpop+jwt and a jwk")
	}
	var c claims
	if signer, err := oidc.JWKThumbprint(header.JSONWebKey); err != nil || signer != thumbprint || token.Claims(header.JSONWebKey, &c) != nil {
		return "", errors.New("the proof was not signed with the device's key")
	}
	switch off := now.Sub(time.Unix(c.Issued, 0)).Abs(); {
	case c.ID == "" || c.Method != r.Method || c.Token != r.tokenHash():
		return "", errors.New("the proof has no jti, or is for another method or token")
	case normal(c.URL) != normal(r.URL):
		return "", fmt.Errorf("the proof is not for %s", r.URL)
	case off > Window:
		return "", errors.New("the proof's time is more than a minute from Postern's; check the device's clock")
	}
	return thumbprint + c.ID, nil
}

// normal spells an address one way, without its query.
func normal(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort) + u.Path
}
