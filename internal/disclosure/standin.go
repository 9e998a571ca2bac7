package disclosure

import (
	"bytes"
	"encoding/base32"
	"unicode/utf8"
)

const (
	stars    = "****"
	withheld = "[withheld]"

	aliasPrefix = "alias_"
	aliasLength = len(aliasPrefix) + 16 // 80 bits
	// AliasPattern is the form of an alias, for schemas.
	AliasPattern = "^" + aliasPrefix + "[a-z2-7]{16}$"
)

var aliasEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// masked shows enough for a person to recognize a value: at most four
// characters, at most a quarter of them, and nothing of a short value or of its length.
func masked(text []byte) string {
	n := utf8.RuneCount(text)
	if n < 8 {
		return stars
	}
	if at := bytes.LastIndexByte(text, '@'); at > 0 && at < len(text)-1 {
		first, _ := utf8.DecodeRune(text)
		host, _ := utf8.DecodeRune(text[at+1:])
		return string(first) + stars + "@" + string(host) + stars
	}
	from := len(text)
	for range min(4, n/4) {
		_, size := utf8.DecodeLastRune(text[:from])
		from -= size
	}
	return stars + string(text[from:])
}

// isMask reports whether text shows no more than a mask does.
func isMask(text []byte) bool {
	return len(text) <= 24 && bytes.Contains(text, []byte(stars)) && utf8.RuneCount(text)-bytes.Count(text, []byte("*")) <= 4
}

// AliasOf spells a keyed hash as an alias.
func AliasOf(mac [32]byte) string {
	return string(aliasEncoding.AppendEncode(append(make([]byte, 0, aliasLength), aliasPrefix...), mac[:10]))
}

// IsAlias reports whether text has the form of an alias.
func IsAlias(text []byte) bool {
	return len(text) == aliasLength && bytes.HasPrefix(text, []byte(aliasPrefix)) &&
		!bytes.ContainsFunc(text[len(aliasPrefix):], func(r rune) bool { return (r < 'a' || r > 'z') && (r < '2' || r > '7') })
}

// Aliases returns what has the form of an alias anywhere in JSON.
func Aliases(raw []byte) (aliases []string) {
	if bytes.Contains(raw, []byte(`\u00`)) {
		raw = unescape(nil, raw, '\\')
	}
	for {
		start := bytes.Index(raw, []byte(aliasPrefix))
		if start < 0 || start+aliasLength > len(raw) {
			return aliases
		}
		if raw = raw[start:]; IsAlias(raw[:aliasLength]) {
			aliases = append(aliases, string(raw[:aliasLength]))
		}
		raw = raw[len(aliasPrefix):]
	}
}
