package assertion

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/service"
)

var encoding = base64.RawURLEncoding

// The type comes first, since the scrubber knows an assertion by how it begins.
func (k *Keys) headerOf(kind string) string {
	return encoding.EncodeToString([]byte(`{"typ":"`+kind+`","alg":"EdDSA","kid":"`+k.id+`"}`)) + "."
}

// Sign returns a as a JWT with an id of its own. It is on the path of a call, so the claims are written by hand.
func (k *Keys) Sign(a *service.Assertion, digest []byte) string {
	b := begin(make([]byte, 0, 768), a.Audience, a.Account, a.Expires)
	b = append(b, `,"attributes":{`...)
	for name, value := range a.Attributes {
		b = payload.AppendString(append(payload.AppendString(comma(b), name), ':'), value)
	}
	b = member(append(b, '}'), "originator", a.Originator)
	b = list(list(b, "path", a.Path), "resources", a.Resources)
	b = member(member(member(b, "checkpoint", a.Checkpoint), "command", a.Command), "trace", a.Trace)
	if a.Approval != "" {
		b = member(b, "approval", a.Approval)
	}
	b = append(encoding.AppendEncode(append(b, `,"digest":"`...), digest), `","chain":[`...)
	for _, p := range a.Chain {
		b = member(member(append(comma(b), '{'), "delegation", p.Delegation), "surface", p.Surface)
		if p.Declared != "" {
			b = member(b, "declared", p.Declared)
		}
		b = append(b, '}')
	}
	return k.seal(k.header, append(b, "]}"...))
}

// Subject returns a JWT that only names an account, for an authorization server to exchange. Its type keeps it from
// passing for the assertion of a call.
func (k *Keys) Subject(account, audience string) string {
	return k.seal(k.headerOf("JWT"), append(begin(nil, audience, account, time.Now().Add(time.Minute).Unix()), '}'))
}

func begin(b []byte, audience, account string, expires int64) []byte {
	b = member(member(member(append(b, `{"iss":"postern"`...), "aud", audience), "sub", account), "jti", rand.Text())
	b = strconv.AppendInt(append(b, `,"iat":`...), time.Now().Unix(), 10)
	return strconv.AppendInt(append(b, `,"exp":`...), expires, 10)
}

func (k *Keys) seal(header string, claims []byte) string {
	b := append(make([]byte, 0, len(header)+encoding.EncodedLen(len(claims)+ed25519.SignatureSize)+4), header...)
	b = encoding.AppendEncode(b, claims)
	signature := ed25519.Sign(k.signing, b)
	return string(encoding.AppendEncode(append(b, '.'), signature))
}

func comma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

func member(b []byte, name, value string) []byte {
	return payload.AppendString(append(append(append(comma(b), '"'), name...), `":`...), value)
}

func list(b []byte, name string, values []string) []byte {
	b = append(append(append(b, `,"`...), name...), `":[`...)
	for _, value := range values {
		b = payload.AppendString(comma(b), value)
	}
	return append(b, ']')
}
