package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/keyring"
)

// A block is the run of records that one summary covers. It is a whole subtree.
const (
	blockLevel = 10
	blockSize  = 1 << blockLevel
)

func blockOf(index int64) int64 { return index &^ (blockSize - 1) }

// A tree is all that is needed to extend a Merkle tree: the hashes of its largest whole subtrees, left to right.
type tree struct {
	size     int64
	frontier []tlog.Hash
}

// add appends a leaf. If that completes a block, it returns the block's hash.
func (t *tree) add(hash tlog.Hash) (block tlog.Hash, complete bool) {
	for level := range bits.TrailingZeros64(^uint64(t.size)) {
		last := len(t.frontier) - 1
		hash, t.frontier = tlog.NodeHash(t.frontier[last], hash), t.frontier[:last]
		if level+1 == blockLevel {
			block, complete = hash, true
		}
	}
	t.size, t.frontier = t.size+1, append(t.frontier, hash)
	return block, complete
}

func (t *tree) root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	hash := t.frontier[len(t.frontier)-1]
	for i := len(t.frontier) - 2; i >= 0; i-- {
		hash = tlog.NodeHash(t.frontier[i], hash)
	}
	return hash
}

// stamp encodes the tree with a MAC, so that whoever can write the database but lacks the key cannot make one.
func (t *tree) stamp(ring *keyring.Ring, purpose string) []byte {
	b := make([]byte, 0, 8+tlog.HashSize*(len(t.frontier)+1))
	b = binary.BigEndian.AppendUint64(b, uint64(t.size))
	for _, hash := range t.frontier {
		b = append(b, hash[:]...)
	}
	return ring.Stamp(purpose, b)
}

func unstampTree(ring *keyring.Ring, purpose string, stamped []byte) (tree, error) {
	b, err := ring.Unstamp(purpose, stamped)
	if err != nil || len(b) == 0 {
		return tree{}, err
	}
	t := tree{size: int64(binary.BigEndian.Uint64(b)), frontier: make([]tlog.Hash, 0, len(b)/tlog.HashSize+blockLevel)}
	for b = b[8:]; len(b) > 0; b = b[tlog.HashSize:] {
		t.frontier = append(t.frontier, tlog.Hash(b))
	}
	return t, nil
}
