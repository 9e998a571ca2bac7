// Package keyring derives every key that Postern uses from one master secret. The master is kept in the store,
// sealed under a root key that is not, so changing the root key changes no digest, alias or signature.
package keyring

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrForged means that sealed or stamped bytes were changed, or made under another key or context.
var ErrForged = errors.New("the data was changed, or was not made under this key")

// A Ring seals and authenticates data. It is safe for concurrent use.
type Ring struct {
	master [32]byte
	aead   cipher.AEAD
	macs   sync.Pool
}

type mac struct {
	hash.Hash
	scratch []byte
}

// New returns the ring of a master secret.
func New(master [32]byte) *Ring {
	r := &Ring{master: master}
	// XChaCha's nonces are long enough to be random however many values are sealed.
	aead, err := chacha20poly1305.NewX(r.derive("seal"))
	if err != nil {
		panic(err) // only for a key of the wrong length
	}
	key := r.derive("mac")
	r.aead, r.macs.New = aead, func() any { return &mac{Hash: hmac.New(sha256.New, key)} }
	return r
}

func (r *Ring) derive(label string) []byte {
	h := hmac.New(sha256.New, r.master[:])
	h.Write([]byte(label))
	return h.Sum(nil)
}

// Derive returns a 32-byte key for one purpose. It is the same on every node and after every restart.
func (r *Ring) Derive(purpose string) []byte { return r.derive("key/" + purpose) }

// Seal encrypts plain. The context names where the value belongs, such as its table and row, so that
// it cannot be moved to another.
func (r *Ring) Seal(context string, plain []byte) []byte {
	nonce := make([]byte, r.aead.NonceSize(), r.aead.NonceSize()+len(plain)+r.aead.Overhead())
	_, _ = rand.Read(nonce) // never fails
	return r.aead.Seal(nonce, nonce, plain, []byte(context))
}

// Open decrypts what Seal returned for the same context.
func (r *Ring) Open(context string, sealed []byte) ([]byte, error) {
	n := r.aead.NonceSize()
	if len(sealed) < n {
		return nil, ErrForged
	}
	plain, err := r.aead.Open(nil, sealed[:n], sealed[n:], []byte(context))
	if err != nil {
		return nil, ErrForged
	}
	return plain, nil
}

// MAC returns a keyed digest of data for one purpose. Where one part ends and the next begins counts.
func (r *Ring) MAC(purpose string, data ...[]byte) [32]byte {
	m := r.macs.Get().(*mac)
	defer r.macs.Put(m)
	m.Reset()
	m.scratch = append(binary.AppendUvarint(m.scratch[:0], uint64(len(purpose))), purpose...)
	m.scratch = binary.AppendUvarint(m.scratch, uint64(len(data)))
	for _, part := range data {
		m.scratch = binary.AppendUvarint(m.scratch, uint64(len(part)))
	}
	m.Write(m.scratch)
	for _, part := range data {
		m.Write(part)
	}
	m.scratch = m.Sum(m.scratch[:0])
	return [32]byte(m.scratch)
}

// Stamp appends to body its MAC for one purpose.
func (r *Ring) Stamp(purpose string, body []byte) []byte {
	sum := r.MAC(purpose, body)
	return append(body, sum[:]...)
}

// Unstamp returns the body of what Stamp returned for the same purpose.
func (r *Ring) Unstamp(purpose string, stamped []byte) ([]byte, error) {
	n := len(stamped) - sha256.Size
	if n < 0 {
		return nil, ErrForged
	}
	if sum := r.MAC(purpose, stamped[:n]); !hmac.Equal(sum[:], stamped[n:]) {
		return nil, ErrForged
	}
	return stamped[:n], nil
}
