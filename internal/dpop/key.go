package dpop

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
)

// Key is a device's private key.
type Key struct {
	Thumbprint string // names its public half (RFC 7638)
	signer     jose.Signer
}

// Create makes a key file that only its owner can read, unless it exists, and loads it.
func Create(path string) (*Key, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = errors.Join(pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), file.Sync(), file.Close())
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	return Load(path)
}

// Load reads a key file.
func Load(path string) (*Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the device's key: %w", err)
	}
	var parsed any
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ = x509.ParsePKCS8PrivateKey(block.Bytes) // nil on failure, which is told below
	}
	private, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || private.Curve != elliptic.P256() {
		return nil, fmt.Errorf("%s is not a P-256 key in PKCS #8 form; make one with `postern device key FILE`", path)
	}
	var key Key
	if key.Thumbprint, err = oidc.JWKThumbprint(&jose.JSONWebKey{Key: private.Public()}); err != nil {
		return nil, err
	}
	options := &jose.SignerOptions{EmbedJWK: true}
	key.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: private}, options.WithType(oidc.DPoPProofType))
	return &key, err
}
