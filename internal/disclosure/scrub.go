// Package disclosure decides what of a result may be seen: field exposure, masks
// and aliases, and the scrubbing of credentials. It does no I/O and reads no clock.
package disclosure

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Scrubber replaces credentials with placeholders. It is safe for concurrent use.
type Scrubber struct {
	key        []byte
	configured literals
}

// NewScrubber returns a scrubber that finds the configured values as they are,
// JSON-escaped, URL-encoded or in base64. The key tags its placeholders.
func NewScrubber(key []byte, configured []string) *Scrubber {
	s := &Scrubber{key: key}
	for _, value := range configured {
		if value = strings.TrimSpace(value); len(value) >= MinSecret {
			s.configured.add(value, s.placeholder("configured", []byte(value)))
		}
	}
	return s
}

const placeholderPrefix = "[postern-redacted:"

// placeholder is the same for the same value, so that a reader can tell two
// credentials apart. The second half of its tag proves that this key made it.
func (s *Scrubber) placeholder(kind string, value []byte) string {
	head := placeholderPrefix + kind + ":" + s.tag(value)
	return head + s.tag([]byte(head)) + "]"
}

func (s *Scrubber) tag(data []byte) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:4])
}

func (s *Scrubber) find(found []span, text []byte) []span {
	return s.configured.find(found, text)
}

// Text returns text with its credentials replaced.
func (s *Scrubber) Text(text string) string {
	if out, changed := replace([]byte(text), s.find); changed {
		return string(out)
	}
	return text
}

// JSON returns valid JSON with the credentials in its strings replaced, and
// every other byte as it was. If there are none it returns raw itself.
func (s *Scrubber) JSON(raw []byte) []byte {
	if len(search(raw, s.find, 0)) == 0 {
		return raw
	}
	return rewrite(raw, func(name, text []byte) ([]byte, bool) {
		if string(name) == "blob" || string(name) == "data" {
			if decoded, err := base64.StdEncoding.AppendDecode(nil, text); err == nil {
				if out, changed := replace(decoded, s.find); changed {
					return base64.StdEncoding.AppendEncode(nil, out), true
				}
			}
		}
		return replace(text, s.find)
	})
}

// rewrite passes each string (member names too) and number of raw through edit,
// with the name of the member that holds it. What is changed becomes a string.
func rewrite(raw []byte, edit func(name, text []byte) ([]byte, bool)) []byte {
	var out, name []byte
	done := 0
	for i := 0; i < len(raw); {
		start, end := i, i+1
		var text []byte
		switch c := raw[i]; {
		case c == '"':
			end = stringEnd(raw, i)
			text = unquote(raw[i:end])
		case c == '-' || c-'0' <= 9:
			end = len(raw) - len(bytes.TrimLeft(raw[i:], "+-.0123456789eE"))
			text = raw[i:end]
		default:
			i++
			continue
		}
		i = end
		isName := bytes.HasPrefix(bytes.TrimLeft(raw[end:], " \t\r\n"), []byte(":"))
		if isName {
			name = nil
		}
		if edited, changed := edit(name, text); changed {
			out = appendQuoted(append(out, raw[done:start]...), edited)
			done = end
		}
		if isName {
			name = text
		}
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// stringEnd returns the position after the JSON string that starts at raw[i].
func stringEnd(raw []byte, i int) int {
	for i++; ; i++ {
		n := bytes.IndexByte(raw[i:], '"')
		if n < 0 {
			return len(raw)
		}
		body := raw[i : i+n]
		if i += n; (len(body)-len(bytes.TrimRight(body, `\`)))%2 == 0 {
			return i + 1
		}
	}
}

// unquote returns the text of a JSON string, without a copy if it has no escapes.
func unquote(quoted []byte) []byte {
	if len(quoted) < 2 {
		return nil
	}
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescape(nil, text, '\\')
}

func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // invalid UTF-8 is replaced as well as reported
	return dst
}
