// Package disclosure decides what of a result may be seen: field exposure, masks
// and aliases, and the scrubbing of credentials. It does no I/O and reads no clock.
package disclosure

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"strings"
)

// Scrubber replaces credentials with placeholders: the values it was given, and
// well-known formats. It is safe for concurrent use.
type Scrubber struct {
	key        []byte
	configured *literals
	formats    bool
	exempt     map[[sha256.Size]byte]bool
}

// NewScrubber returns a scrubber that finds well-known formats, and the configured
// values as they are, JSON-escaped, URL-encoded or in base64. The key tags its placeholders.
func NewScrubber(key []byte, configured []string) *Scrubber {
	s := &Scrubber{key: key, configured: new(literals), formats: true}
	for _, value := range configured {
		value = strings.TrimSpace(value)
		// A password such as "postgres" is also a word of ordinary data.
		word := len(value) < 12 && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
		if len(value) >= MinSecret && !word {
			s.configured.add(value, s.placeholder("configured", []byte(value)))
		}
	}
	return s
}

// Plus returns a scrubber that finds these values too, without the cost of making s again.
func (s *Scrubber) Plus(configured []string) *Scrubber {
	wider := NewScrubber(s.key, configured)
	wider.configured.older = s.configured
	return wider
}

// Configured returns a scrubber for the configured values alone.
func (s *Scrubber) Configured() *Scrubber {
	return &Scrubber{key: s.key, configured: s.configured}
}

// Except returns a scrubber that lets the values with these SHA-256 hashes
// pass. A configured value is never exempt.
func (s *Scrubber) Except(hashes ...[sha256.Size]byte) *Scrubber {
	if len(hashes) == 0 {
		return s
	}
	wider := *s
	wider.exempt = make(map[[sha256.Size]byte]bool, len(s.exempt)+len(hashes))
	maps.Copy(wider.exempt, s.exempt)
	for _, hash := range hashes {
		wider.exempt[hash] = true
	}
	return &wider
}

const (
	placeholderPrefix = "[postern-redacted:"
	tagLength         = 8
)

// placeholder is the same for the same value, so that a reader can tell two
// credentials apart. The second half of its tag proves that this key made it.
func (s *Scrubber) placeholder(kind string, value []byte) string {
	head := placeholderPrefix + kind + ":" + s.tag(value)
	return head + s.tag([]byte(head)) + "]"
}

func (s *Scrubber) tag(data []byte) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:tagLength/2])
}

// scan is a scrubber's work on one text.
type scan struct {
	*Scrubber
	work budget
}

func (s *scan) find(found []span, text []byte) []span {
	found = s.configured.find(found, text)
	if s.formats && len(text) >= minToken {
		wellKnown().credentials(text, &s.work, func(kind string, start, end int) {
			if value := text[start:end]; !s.exempt[sha256.Sum256(value)] {
				found = append(found, span{start, end, s.placeholder(kind, value)})
			}
		})
	}
	return found
}

// Text returns text with its credentials replaced, or one placeholder for all of it if it is Flooded.
func (s *Scrubber) Text(text string) string {
	scan := scan{s, budgetFor(len(text))}
	switch out, changed := replaceNested([]byte(text), scan.find, 0); {
	case scan.work.spent():
		return s.placeholder(unchecked, nil)
	case changed:
		return string(out)
	}
	return text
}

// JSON returns valid JSON with the credentials in it replaced, and every other
// byte as it was. If there are none it returns raw itself, and if raw is Flooded, nil.
func (s *Scrubber) JSON(raw []byte) []byte {
	scan := scan{s, budgetFor(len(raw))}
	if holds(raw, scan.find) && !scan.work.spent() {
		raw = rewrite(raw, scan.edit)
	}
	if scan.work.spent() {
		return nil
	}
	return raw
}

func (s *scan) edit(l leaf) ([]byte, bool) {
	if !l.binary() {
		return replaceNested(l.text, s.find, 0)
	}
	// A format could match in base64 by chance, but a configured value cannot.
	if len(s.configured.find(nil, l.text)) == 0 {
		return nil, false
	}
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(l.text, "="))
	if out, changed := replace(decoded, s.configured.find); err == nil && changed {
		return base64.StdEncoding.AppendEncode(nil, out), true
	}
	return replace(l.text, s.configured.find)
}

// holds reports whether find finds anything in the strings of raw. It is the
// one pass that clean JSON costs.
func holds(raw []byte, find finder) bool {
	if bytes.IndexByte(raw, '\\') >= 0 {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = unescape((*buffer)[:0], raw, '\\')
		raw = *buffer
	}
	return len(search(raw, find, 0)) > 0
}
