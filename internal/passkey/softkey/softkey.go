// Package softkey is a WebAuthn authenticator and browser in software, for
// tests only. It is written from the specification and shares no code with
// the library that verifies its answers.
package softkey

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"slices"
	"testing"
)

// Key holds one discoverable ES256 credential. Tests change the exported
// fields to make it misbehave.
type Key struct {
	Origin     string // of the page that the browser is showing
	Unverified bool   // skips the PIN or biometric check
	Synced     bool   // can be copied to other devices; set before Create
	Counter    uint32 // counts signatures if it starts above zero

	t       testing.TB
	id      []byte
	private *ecdsa.PrivateKey
	user    string
}

// New makes a key for pages at origin.
func New(t testing.TB, origin string) *Key {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	k := &Key{Origin: origin, t: t, id: []byte(rand.Text()), private: private}
	k.check(err)
	return k
}

// Create answers the options of navigator.credentials.create.
func (k *Key) Create(options []byte) []byte {
	k.t.Helper()
	challenge, user := k.read(options)
	k.user = user
	point, err := k.private.PublicKey.Bytes()
	k.check(err)
	const attested = 0x40
	data := slices.Concat(k.authenticatorData(attested), make([]byte, 16), []byte{0, byte(len(k.id))}, k.id,
		// The COSE key {1: 2, 3: -7, -1: 1, -2: x, -3: y}.
		[]byte{0xa5, 0x01, 0x02, 0x03, 0x26, 0x20, 0x01, 0x21, 0x58, 0x20}, point[1:33], []byte{0x22, 0x58, 0x20}, point[33:])
	object := slices.Concat([]byte("\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58"), []byte{byte(len(data))}, data)
	return k.credential(map[string]string{
		"clientDataJSON":    encode(k.clientData("webauthn.create", challenge)),
		"attestationObject": encode(object),
	})
}

// Get answers the options of navigator.credentials.get.
func (k *Key) Get(options []byte) []byte {
	k.t.Helper()
	challenge, _ := k.read(options)
	if k.Counter > 0 {
		k.Counter++
	}
	data, client := k.authenticatorData(0), k.clientData("webauthn.get", challenge)
	clientHash := sha256.Sum256(client)
	signed := sha256.Sum256(slices.Concat(data, clientHash[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, k.private, signed[:])
	k.check(err)
	return k.credential(map[string]string{
		"clientDataJSON":    encode(client),
		"authenticatorData": encode(data),
		"signature":         encode(signature),
		"userHandle":        k.user,
	})
}

// read takes the options bare or, as a page passes them, under "publicKey".
func (k *Key) read(options []byte) (challenge, user string) {
	k.t.Helper()
	var o struct {
		PublicKey json.RawMessage
		Challenge string
		User      struct{ ID string }
	}
	k.check(json.Unmarshal(options, &o))
	if o.PublicKey != nil {
		return k.read(o.PublicKey)
	}
	return o.Challenge, o.User.ID
}

func (k *Key) authenticatorData(flags byte) []byte {
	const present, verified, backedUp = 0x01, 0x04, 0x18
	flags |= present
	if !k.Unverified {
		flags |= verified
	}
	if k.Synced {
		flags |= backedUp
	}
	origin, err := url.Parse(k.Origin)
	k.check(err)
	party := sha256.Sum256([]byte(origin.Hostname()))
	return binary.BigEndian.AppendUint32(append(party[:], flags), k.Counter)
}

func (k *Key) clientData(ceremony, challenge string) []byte {
	return k.marshal(map[string]string{"type": ceremony, "challenge": challenge, "origin": k.Origin})
}

func (k *Key) credential(response map[string]string) []byte {
	return k.marshal(map[string]any{"id": encode(k.id), "rawId": encode(k.id), "type": "public-key", "response": response})
}

func (k *Key) marshal(v any) []byte {
	b, err := json.Marshal(v)
	k.check(err)
	return b
}

func (k *Key) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatalf("software key: %v", err)
	}
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }
