package payload

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// plain returns the index of the first byte from i on that is a quote, a
// backslash, a control character or not ASCII. It reads eight bytes at a time,
// because long strings are most of what large calls carry.
func plain(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if found := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// string reads the string at the cursor, and returns its text if decode is set.
func (p *parser) string(decode bool) (string, error) {
	s, start := p.text, p.at+1
	p.respelt = false
	i := plain(s, start)
	if i < len(s) && s[i] == '"' {
		p.at = i + 1
		return s[start:i], nil
	}
	var out strings.Builder
	for ; ; i = plain(s, i) {
		p.at = i
		switch {
		case i == len(s) || s[i] < ' ':
			return "", p.fail("control character in a string")
		case s[i] == '"':
			p.at++
			if out.Len() == 0 {
				return s[start:i], nil
			}
			out.WriteString(s[start:i])
			return out.String(), nil
		case s[i] == '\\':
			r, size := unescape(s[i:])
			if size == 0 {
				return "", p.fail("invalid escape")
			}
			if utf16.IsSurrogate(r) && (p.strict || decode && !p.lenient) {
				return "", p.fail("invalid UTF-8 (half of a surrogate pair)")
			}
			p.respelt = p.respelt || size > 2 || r == '/'
			if decode {
				if out.Len() == 0 {
					out.Grow(stringEnd(s, start-1) - start)
				}
				out.WriteString(s[start:i])
				out.WriteRune(r)
				start = i + size
			}
			i += size
		default:
			for i < len(s) && s[i] >= utf8.RuneSelf {
				_, size := utf8.DecodeRuneInString(s[i:])
				if size == 1 {
					p.at = i
					return "", p.fail("invalid UTF-8")
				}
				i += size
			}
		}
	}
}

var unescaped = [256]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that starts s. Its size is 0 if it is invalid.
func unescape(s string) (r rune, size int) {
	if len(s) >= 2 && unescaped[s[1]] != 0 {
		return unescaped[s[1]], 2
	}
	r, ok := codeUnit(s)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(s[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil
}

// String returns the text of raw, if raw is a JSON string. Half of a surrogate
// pair becomes U+FFFD.
func String(raw []byte) (string, bool) {
	p := parser{text: view(raw), lenient: true}
	if p.peek() != '"' {
		return "", false
	}
	start := p.at
	s, err := p.string(true)
	if err != nil {
		return "", false
	}
	if len(s) == p.at-start-2 { // no escapes, so s still points into raw
		s = strings.Clone(s)
	}
	return s, true
}

var escaped = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends s as a JSON string with the fewest escapes. Invalid UTF-8
// becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := plain(s, 0); i < len(s); i = plain(s, i) {
		c := s[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, s[start:i]...)
		switch {
		case c >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case escaped[c] != 0:
			dst = append(dst, '\\', escaped[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		i++
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

// Invisible reports whether a person reading text would not see r for what it
// is: controls, odd spaces, and characters that have no width or change direction.
func Invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Visible returns s with every Invisible character, line breaks included, and
// every invalid byte written as an escape. It is then safe on a terminal.
func Visible(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, Invisible) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, s[0])
		case !Invisible(r):
			out = append(out, s[:size]...)
		case r < ' ' && escaped[r] != 0:
			out = append(out, '\\', escaped[r])
		case r > 0xffff:
			out = fmt.Appendf(out, `\U%08x`, r)
		default:
			out = fmt.Appendf(out, `\u%04x`, r)
		}
		s = s[size:]
	}
	return string(out)
}
