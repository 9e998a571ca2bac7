package audit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/store"
)

// A Proof shows that some records are in the log under a signed head. It reveals no other record.
type Proof struct {
	Head    string         `json:"head"`
	Records []ProvenRecord `json:"records"`
}

// A ProvenRecord is a stored line, less its tag, and the hashes that lead from it to the root (RFC 6962).
type ProvenRecord struct {
	Index int64            `json:"index"`
	Line  string           `json:"line"`
	Path  tlog.RecordProof `json:"path"`
}

// Prove returns a proof of every record of a command.
func (l *Log) Prove(ctx context.Context, command string) (*Proof, error) {
	var indexes []int64
	for e, err := range l.Search(ctx, Filter{Command: command}) {
		if err != nil || command == "" {
			return nil, cmp.Or(err, errors.New("name the command to prove"))
		}
		indexes = append(indexes, e.Index)
	}
	if len(indexes) == 0 {
		return nil, fmt.Errorf("the log has no record of the command %q; `postern audit list` shows commands", command)
	}
	p := &Proof{}
	err := l.store.Snapshot(ctx, func(q store.Querier) error {
		head, err := l.head(ctx, q)
		if err != nil {
			return err
		}
		signed, err := l.sign(head)
		if err != nil {
			return err
		}
		p.Head = string(signed)
		n, err := l.nodes(ctx, q, head.size)
		if err != nil {
			return err
		}
		for _, index := range indexes {
			ln, err := n.line(index)
			if err != nil {
				return err
			}
			path, err := tlog.ProveRecord(head.size, index, n)
			if err != nil {
				return err
			}
			p.Records = append(p.Records, ProvenRecord{index, ln.public + "|" + ln.secret, path})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if _, err := p.check(l.Key()); err != nil {
		return nil, fmt.Errorf("%w; run `postern audit verify`", err)
	}
	return p, nil
}

// CheckProof verifies a proof, in JSON, by the log's public key alone, and returns its records.
func CheckProof(proof []byte, key string) ([]Entry, error) {
	var p Proof
	if err := json.Unmarshal([]byte(plain(string(proof))), &p, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the proof is not as `postern audit prove` printed it: %w", err)
	}
	return p.check(key)
}

func (p *Proof) check(key string) (entries []Entry, _ error) {
	head, err := openHead([]byte(p.Head), key)
	if err != nil {
		return nil, err
	}
	if len(p.Records) == 0 {
		return nil, errors.New("the proof holds no record")
	}
	for i, r := range p.Records {
		ln := splitLine(r.Index, "|"+r.Line)
		if tlog.CheckRecord(r.Path, head.size, head.root, r.Index, sha256.Sum256(ln.appendLeaf([]byte{0}))) != nil {
			return nil, fmt.Errorf("record %d is not in the log that was signed", r.Index)
		}
		if i > 0 && r.Index <= p.Records[i-1].Index {
			return nil, fmt.Errorf("record %d is repeated or out of order in the proof", r.Index)
		}
		entries = append(entries, ln.entry())
	}
	return entries, nil
}

// nodes finds the hash of any whole subtree: from the prune mark, from summaries, or from lines.
type nodes struct {
	read      func(start int64) ([]line, error)
	hasher    hasher
	known     map[int64]tlog.Hash // by tlog's stored hash index
	summaries map[int64]*summary
	lines     map[int64]*line
}

func (l *Log) nodes(ctx context.Context, q store.Querier, size int64) (*nodes, error) {
	pruned, err := l.pruned(ctx, q)
	if err != nil {
		return nil, err
	}
	n := &nodes{known: map[int64]tlog.Hash{}, lines: map[int64]*line{}}
	n.read = func(start int64) ([]line, error) { return readBlock(ctx, q, start, nil) }
	var covered int64
	for _, hash := range pruned.frontier {
		level := bits.Len64(uint64(pruned.size-covered)) - 1
		n.known[tlog.StoredHashIndex(level, covered>>level)] = hash
		covered += 1 << level
	}
	n.summaries, err = readSummaries(ctx, q, 0, size, false)
	return n, err
}

// ReadHashes implements tlog.HashReader.
func (n *nodes) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if hashes[i], err = n.hash(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
		n.known[index] = hashes[i]
	}
	return hashes, nil
}

func (n *nodes) hash(level int, at int64) (tlog.Hash, error) {
	if hash, ok := n.known[tlog.StoredHashIndex(level, at)]; ok {
		return hash, nil
	}
	if s := n.summaries[at<<level]; level == blockLevel && s != nil && len(s.hash) == tlog.HashSize {
		return tlog.Hash(s.hash), nil
	}
	if level == 0 {
		ln, err := n.line(at)
		if err != nil {
			return tlog.Hash{}, err
		}
		return n.hasher.hash(ln), nil
	}
	left, err := n.hash(level-1, 2*at)
	if err != nil {
		return left, err
	}
	right, err := n.hash(level-1, 2*at+1)
	return tlog.NodeHash(left, right), err
}

func (n *nodes) line(index int64) (*line, error) {
	if n.lines[index] == nil {
		lines, err := n.read(blockOf(index))
		if err != nil {
			return nil, err
		}
		for i := range lines {
			n.lines[lines[i].index] = &lines[i]
		}
	}
	if n.lines[index] == nil {
		return nil, damaged(index)
	}
	return n.lines[index], nil
}

func damaged(index int64) error {
	return fmt.Errorf("record %d is missing or damaged; run `postern audit verify`", index)
}
