package disclosure

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strings"
)

// MinSecret is the length below which a configured value is not looked for:
// "true" or "8080" also stand in ordinary data, which replacing would corrupt.
const MinSecret = 8

// Any run of MinSecret bytes holds one whole group of four that starts at a
// multiple of stride, so only those groups need a look.
const stride = MinSecret - 4 + 1

// literals finds any of a set of exact strings in one pass.
type literals struct {
	seen   bitset
	groups map[uint32][]literal
	older  *literals // found as well, in a pass of their own
}

type literal struct {
	text   []byte
	offset int // of the group within text
	with   string
}

// bitset says quickly that a key was never added. It may be wrong the other way.
type bitset [1 << 10]uint64

func slot(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> 48 }

func (b *bitset) add(key uint64)      { b[slot(key)/64] |= 1 << (slot(key) % 64) }
func (b *bitset) has(key uint64) bool { return b[slot(key)/64]&(1<<(slot(key)%64)) != 0 }

// add registers value as typed, form-encoded and in base64. Other escapes are undone by search.
func (l *literals) add(value, with string) {
	if l.groups == nil {
		l.groups = map[uint32][]literal{}
	}
	spellings := map[string]bool{value: true, strings.ReplaceAll(value, " ", "+"): true}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		// Inside longer data, such as "user:password", the value can start at any of
		// three positions in a group. Characters shared with its neighbours are left out.
		for shift := range 3 {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("\x00", shift) + value))
			spellings[encoded[(shift*8+5)/6:(shift+len(value))*8/6]] = true
		}
		spellings[encoding.EncodeToString([]byte(value))] = true
	}
	for spelling := range spellings {
		text := []byte(spelling)
		for offset := range stride {
			group := binary.LittleEndian.Uint32(text[offset:])
			l.seen.add(uint64(group))
			l.groups[group] = append(l.groups[group], literal{text, offset, with})
		}
	}
}

func (l *literals) find(found []span, text []byte) []span {
	if l.older != nil {
		found = l.older.find(found, text)
	}
	if l.groups == nil {
		return found
	}
	for i := 0; i+4 <= len(text); i += stride {
		group := binary.LittleEndian.Uint32(text[i:])
		if !l.seen.has(uint64(group)) {
			continue
		}
		for _, c := range l.groups[group] {
			if start := i - c.offset; start >= 0 && bytes.HasPrefix(text[start:], c.text) {
				found = append(found, span{start, start + len(c.text), c.with})
			}
		}
	}
	return found
}
