package disclosure

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// span is a part of a text and what is to stand in its place.
type span struct {
	start, end int
	with       string
}

// finder appends the parts of text that must not be seen.
type finder func(found []span, text []byte) []span

// maxNesting is how many layers of escaping are undone: JSON in JSON in a text
// block takes three. Each layer costs one pass, so time stays linear.
const maxNesting = 5

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// search runs find on text as it stands and with each layer of JSON and URL
// escapes undone. The spans it returns are positions in text itself.
func search(text []byte, find finder, depth int) []span {
	found := find(nil, text)
	if depth == maxNesting {
		return found
	}
	// Most text has few escapes, so only the lines or words that hold one are read again.
	again := func(from, to int, lead byte) {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = unescape((*buffer)[:0], text[from:to], lead)
		for _, s := range relocate(search(*buffer, find, depth+1), text[from:to], lead) {
			found = append(found, span{from + s.start, from + s.end, s.with})
		}
	}
	for at := 0; at < len(text); {
		from, to := escapedLines(text, at)
		for at < from {
			var start int
			if start, at = escapedWord(text[:from], at); start < at {
				again(start, at, '%')
			}
		}
		if at = to; from < to {
			again(from, to, '\\')
		}
	}
	return found
}

// nextEscape returns the position of the first escape from at on, or the end of text.
func nextEscape(text []byte, at int, lead byte) int {
	var scratch [utf8.UTFMax]byte
	for ; ; at++ {
		n := bytes.IndexByte(text[at:], lead)
		if n < 0 {
			return len(text)
		}
		at += n
		if _, size := appendEscape(scratch[:0], text[at:]); size > 1 {
			return at
		}
	}
}

// escapedLines returns the next run of lines that each hold a JSON escape. It is empty at the end of text.
func escapedLines(text []byte, at int) (from, to int) {
	if to = nextEscape(text, at, '\\'); to == len(text) {
		return to, to
	}
	from = at + bytes.LastIndexByte(text[at:to], '\n') + 1
	for to < len(text) {
		end := len(text)
		if n := bytes.IndexByte(text[to:], '\n'); n >= 0 {
			end = to + n + 1
		}
		if nextEscape(text[:end], to, '\\') == end {
			break
		}
		to = end
	}
	return from, to
}

// escapedWord returns the next word that holds a URL escape. It is empty at the end of text.
func escapedWord(text []byte, at int) (from, to int) {
	if to = nextEscape(text, at, '%'); to == len(text) {
		return to, to
	}
	inWord := func(c byte) bool { return c > ' ' && c != '"' }
	for from = to; from > at && inWord(text[from-1]); {
		from--
	}
	for to < len(text) && inWord(text[to]) {
		to++
	}
	return from, to
}

// unescape undoes the escapes that begin with lead and copies all else. It moves
// eight bytes at a time, since JSON inside JSON has an escape every few bytes.
func unescape(dst, text []byte, lead byte) []byte {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	done := len(dst)
	dst = slices.Grow(dst, len(text))[:done+len(text)]
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			binary.LittleEndian.PutUint64(dst[done:], word)
			word ^= ones * uint64(lead)
			if word = (word - ones) &^ word & highs; word == 0 {
				i, done = i+8, done+8
				continue
			}
			n := bits.TrailingZeros64(word) / 8
			i, done = i+n, done+n
		}
		switch {
		case text[i] != lead:
			dst[done] = text[i]
			i, done = i+1, done+1
		case lead == '\\' && i+1 < len(text) && simpleEscapes[text[i+1]] != 0:
			dst[done] = simpleEscapes[text[i+1]]
			i, done = i+2, done+1
		default:
			decoded, n := appendEscape(dst[:done], text[i:]) // never longer than what it reads
			i, done = i+n, len(decoded)
		}
	}
	return dst[:done]
}

var simpleEscapes = [256]byte{'"': '"', '\'': '\'', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendEscape decodes the escape that text begins with and says how long it was.
func appendEscape(dst, text []byte) ([]byte, int) {
	if text[0] == '%' {
		if b, ok := hexAt(text, 1, 2); ok {
			return append(dst, byte(b)), 3
		}
	} else if len(text) > 1 {
		if b := simpleEscapes[text[1]]; b != 0 {
			return append(dst, b), 2
		}
		if r, ok := hexAt(text, 2, 4); ok && text[1] == 'u' {
			if low, ok := hexAt(text, 8, 4); ok && text[6] == '\\' && text[7] == 'u' {
				if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
					return utf8.AppendRune(dst, pair), 12
				}
			}
			return utf8.AppendRune(dst, r), 6
		}
	}
	return append(dst, text[0]), 1
}

func hexAt(text []byte, at, digits int) (rune, bool) {
	if at+digits > len(text) {
		return 0, false
	}
	var n rune
	for _, c := range text[at : at+digits] {
		if c-'0' > 9 && (c|0x20)-'a' > 5 {
			return 0, false
		}
		n = n<<4 | rune(c&15+c>>6*9)
	}
	return n, true
}

// relocate turns positions in the unescaped form of text into positions in text.
func relocate(found []span, text []byte, lead byte) []span {
	found = merge(found)
	var raw, plain int
	var scratch [utf8.UTFMax]byte
	seek := func(to int) int {
		for plain < to {
			n, size := 1, 1
			if text[raw] == lead {
				var decoded []byte
				decoded, n = appendEscape(scratch[:0], text[raw:])
				size = len(decoded)
			}
			raw, plain = raw+n, plain+size
		}
		return raw
	}
	for i := range found {
		found[i].start = seek(found[i].start)
		found[i].end = seek(found[i].end)
	}
	return found
}

// merge orders spans and joins those that overlap.
func merge(found []span) []span {
	if len(found) < 2 {
		return found
	}
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := found[:0]
	for _, s := range found {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// replace returns text with all that find finds replaced, and whether there was any.
func replace(text []byte, find finder) ([]byte, bool) {
	found := merge(search(text, find, 0))
	if len(found) == 0 {
		return text, false
	}
	out := make([]byte, 0, len(text))
	done := 0
	for _, s := range found {
		before := text[done:s.start]
		// Half an escape left behind would break JSON that the text holds.
		if (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 1 && simpleEscapes[text[s.start]] != 0 {
			before = before[:len(before)-1]
		}
		out = append(append(out, before...), s.with...)
		done = s.end
	}
	return append(out, text[done:]...), true
}
