package audit

import (
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

var b64 = base64.RawURLEncoding.Strict()

// A line is a record as it is stored, in one of two forms:
//
//	tag|public|salt|personal
//	tag|public|commitment|time|mac     once the personal part is erased
//
// The leaf is "public|commitment", and the commitment is the SHA-256 of "salt|personal". The tag is a short MAC of
// the leaf and its index: the tree shows that something was changed, and the tag shows which record.
type line struct {
	index  int64
	text   string
	tag    string
	public string
	secret string // salt|personal, or commitment|time|mac
	erased bool
}

func splitLine(index int64, text string) line {
	l := line{index: index, text: text}
	l.tag, text, _ = strings.Cut(text, "|")
	l.public, l.secret, _ = strings.Cut(text, "|")
	l.erased = strings.Count(l.secret, "|") > 1
	return l
}

// A hasher hashes lines without allocating. It is for one goroutine.
type hasher struct {
	tags  cipher.Block
	buf   []byte
	block [16]byte
}

// appendLeaf appends the bytes that stand for a record in the tree.
func appendLeaf[T string | []byte](b []byte, public, secret T) []byte {
	start := len(b)
	b = append(b, secret...)
	commitment := sha256.Sum256(b[start:])
	return b64.AppendEncode(append(append(b[:start], public...), '|'), commitment[:])
}

func (l *line) appendLeaf(b []byte) []byte {
	if !l.erased {
		return appendLeaf(b, l.public, l.secret)
	}
	commitment, _, _ := strings.Cut(l.secret, "|")
	return append(append(append(b, l.public...), '|'), commitment...)
}

// hash is tlog.RecordHash of the line's leaf.
func (h *hasher) hash(l *line) tlog.Hash {
	h.buf = l.appendLeaf(append(h.buf[:0], 0))
	return sha256.Sum256(h.buf)
}

// tag is valid until the hasher is next used.
func (h *hasher) tag(index int64, leaf tlog.Hash) []byte {
	binary.BigEndian.PutUint64(h.block[:], binary.BigEndian.Uint64(leaf[:])^uint64(index))
	copy(h.block[8:], leaf[8:])
	h.tags.Encrypt(h.block[:], h.block[:])
	h.buf = b64.AppendEncode(h.buf[:0], h.block[:9])
	return h.buf
}

// A view is the part of a line that searches look at, still escaped.
type view struct {
	time           int64
	public         [fieldCheckpoint + 1]string
	account, agent string
	resources      string
}

func (l *line) view() (v view) {
	f := fields(l.public)
	v.time, _ = strconv.ParseInt(f.next('\t'), 10, 64) // a line that does not parse also fails its tag
	f.next('\t')
	for i := range v.public {
		v.public[i] = f.next('\t')
	}
	if !l.erased {
		f = fields(l.secret)
		f.next('|')
		v.account, v.agent = f.next('\t'), f.next('\t')
		for range len(new(Record).personal()) - 2 {
			f.next('\t')
		}
		v.resources = f.next('\t')
	}
	return v
}

func (l *line) record() (r Record) {
	f := fields(l.public)
	when, _ := strconv.ParseInt(f.next('\t'), 10, 64)
	r.Time = time.UnixMilli(when).UTC()
	r.Revision, _ = strconv.ParseInt(f.next('\t'), 10, 64)
	for _, field := range r.public() {
		*field = unescape(f.next('\t'))
	}
	if l.erased {
		return r
	}
	f = fields(l.secret)
	f.next('|')
	for _, field := range r.personal() {
		*field = unescape(f.next('\t'))
	}
	r.Resources, r.Path = items(f.next('\t')), items(f.next('\t'))
	if detail := items(f.next('\t')); len(detail) > 0 {
		r.Detail = map[string]string{}
		for ; len(detail) >= 2; detail = detail[2:] {
			r.Detail[detail[0]] = detail[1]
		}
	}
	return r
}

// fields is text that is read from the left. Past its end every field is empty.
type fields string

func (f *fields) next(separator byte) string {
	s := string(*f)
	i := strings.IndexByte(s, separator)
	if i < 0 {
		*f = ""
		return s
	}
	*f = (*f)[i+1:]
	return s[:i]
}

func items(list string) (items []string) {
	for f := fields(list); f != ""; {
		items = append(items, unescape(f.next(',')))
	}
	return items
}

func unescape(s string) string {
	if strings.IndexByte(s, '%') >= 0 {
		if plain, err := url.PathUnescape(s); err == nil {
			return plain
		}
	}
	return s
}
