package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A signer signs heads with a key derived from the master, which is the same on every node.
type signer struct {
	note.Verifier
	private ed25519.PrivateKey
	public  string
}

func (s *signer) Sign(text []byte) ([]byte, error) { return ed25519.Sign(s.private, text), nil }

func newSigner(seed, origin []byte) (s *signer, err error) {
	s = &signer{private: ed25519.NewKeyFromSeed(seed)}
	if s.public, err = note.NewEd25519VerifierKey("postern/"+hex.EncodeToString(origin[:8]), s.private.Public().(ed25519.PublicKey)); err != nil {
		return nil, err
	}
	s.Verifier, err = note.NewVerifier(s.public)
	return s, err
}

// Key returns the public key that checks this log's heads and proofs, as a signed-note verifier key.
func (l *Log) Key() string { return l.signer.public }

// Head returns the log's size and root hash, signed, in the format of c2sp.org/tlog-checkpoint.
func (l *Log) Head(ctx context.Context) ([]byte, error) {
	t, err := l.head(ctx, l.store)
	if err != nil {
		return nil, err
	}
	return l.sign(t)
}

func (l *Log) sign(t tree) ([]byte, error) {
	return note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", l.signer.Name(), t.size, t.root())}, l.signer)
}

type signedTree struct {
	size int64
	root tlog.Hash
}

// openHead checks a signed head against a public key. The head may have been through an editor or a mail.
func openHead(signed []byte, key string) (t signedTree, err error) {
	verifier, err := note.NewVerifier(plain(key))
	if err != nil {
		return t, fmt.Errorf("the public key is not one that `postern audit key` prints: %w", err)
	}
	n, err := note.Open([]byte(plain(string(signed))+"\n"), note.VerifierList(verifier))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return t, fmt.Errorf("the head is not signed by %s: it is another log's, or the store was replaced by a new one", verifier.Name())
	} else if err != nil {
		return t, fmt.Errorf("the head is not as `postern audit head` printed it: %w", err)
	}
	f := fields(n.Text)
	origin := f.next('\n')
	size, sizeErr := strconv.ParseInt(f.next('\n'), 10, 64)
	root, rootErr := tlog.ParseHash(f.next('\n'))
	if origin != verifier.Name() || sizeErr != nil || rootErr != nil {
		return t, errors.New("the signed text is not a head of this log")
	}
	return signedTree{size, root}, nil
}

// plain undoes what saving text in a file does to it.
func plain(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}
