package disclosure

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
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
	for _, lead := range []byte{'\\', '%'} {
		if bytes.IndexByte(text, lead) < 0 {
			continue
		}
		buffer := buffers.Get().(*[]byte)
		*buffer = unescape((*buffer)[:0], text, lead)
		changed := len(*buffer) < len(text)
		if changed {
			found = append(found, relocate(search(*buffer, find, depth+1), text, lead)...)
		}
		buffers.Put(buffer)
		if changed {
			break
		}
	}
	return found
}

// unescape undoes the escapes that begin with lead and copies all else.
func unescape(dst, text []byte, lead byte) []byte {
	dst = slices.Grow(dst, len(text))
	for {
		i := bytes.IndexByte(text, lead)
		if i < 0 {
			return append(dst, text...)
		}
		var n int
		dst, n = appendEscape(append(dst, text[:i]...), text[i:])
		text = text[i+n:]
	}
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
	for _, c := range text[at : at+digits] {
		if c-'0' > 9 && (c|0x20)-'a' > 5 {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(string(text[at:at+digits]), 16, 16)
	return rune(n), err == nil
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
