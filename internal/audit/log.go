package audit

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

const (
	saltSize = 16
	maxRow   = 256 << 10 // a batch of more bytes is split over rows

	insertBatch = `INSERT INTO audit_batches (start, records) VALUES ($1, $2)`
)

var errHead = errors.New("the audit log's head was changed or emptied; run `postern audit verify`")

// A Log is the audit log of one store.
type Log struct {
	// Progress, if set, is told how far each pass over the records has come.
	Progress func(done, total int64)

	store  *store.Store
	ring   *keyring.Ring
	tags   cipher.Block
	signer *signer

	// Only the store's writer uses these.
	hasher hasher
	salts  []byte
	secret []byte
	rows   []byte
}

// Open attaches the log to the store's writer, so that jobs can Append. A damaged log opens, so that
// it can be examined, but one whose head is damaged cannot be extended.
func Open(_ context.Context, s *store.Store, ring *keyring.Ring) (*Log, error) {
	tags, err := aes.NewCipher(ring.Derive("audit/tag"))
	if err != nil {
		return nil, err
	}
	l := &Log{store: s, ring: ring, tags: tags, hasher: hasher{tags: tags}}
	if l.signer, err = newSigner(ring.Derive("audit/sign"), ring.Derive("audit/origin")); err != nil {
		return nil, err
	}
	s.Attach(l.seal)
	return l, nil
}

// seal turns a transaction's journal into lines and extends the tree by them. It keeps nothing from one
// transaction to the next, so it does not matter which node committed last or whether this commit succeeds.
func (l *Log) seal(tx *store.Tx, stamped []byte) ([]byte, error) {
	t, err := unstampTree(l.ring, keyring.TreePurpose, stamped)
	if err != nil {
		return nil, errHead // stamping it again would hide the damage
	}
	rows, row, start := l.rows[:0], 0, t.size
	for journal := tx.Journal; len(journal) > 0; {
		var record []byte
		record, journal, _ = bytes.Cut(journal, []byte{'\n'})
		public, personal, _ := bytes.Cut(record, []byte{'|'})
		l.secret = append(append(b64.AppendEncode(l.secret[:0], l.salt()), '|'), personal...)
		l.hasher.buf = appendLeaf(append(l.hasher.buf[:0], 0), public, l.secret)
		leaf := sha256.Sum256(l.hasher.buf)
		rows = append(append(rows, l.hasher.tag(t.size, leaf)...), '|')
		rows = append(append(append(append(rows, public...), '|'), l.secret...), '\n')

		hash, complete := t.add(leaf)
		if !complete && len(journal) > 0 && len(rows)-row < maxRow {
			continue
		}
		if !complete && len(journal) == 0 {
			tx.Queue(insertBatch, start, rows[row:])
		} else if _, err := tx.Exec(insertBatch, start, rows[row:]); err != nil {
			return nil, err
		}
		if complete {
			if err := summarize(tx, t.size-blockSize, hash[:]); err != nil {
				return nil, err
			}
		}
		row, start = len(rows), t.size
	}
	if cap(rows) <= 4*maxRow {
		l.rows = rows
	}
	return t.stamp(l.ring, keyring.TreePurpose), nil
}

func (l *Log) salt() []byte {
	if len(l.salts) == 0 {
		l.salts = make([]byte, 256*saltSize)
		_, _ = rand.Read(l.salts) // never fails
	}
	salt := l.salts[:saltSize]
	l.salts = l.salts[saltSize:]
	return salt
}

func (l *Log) advance(done, total int64) {
	if l.Progress != nil {
		l.Progress(done, total)
	}
}
