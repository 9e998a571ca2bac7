package disclosure

import (
	"bytes"
	"errors"
	"slices"

	"github.com/postern/postern/internal/payload"
)

var errRepeats = errors.New("it repeats withheld values in a way that cannot be taken out")

var blockTypes = []string{"text", "image", "audio", "resource", "resource_link"}

// concealer takes a result's secrets out of the parts that are shown.
type concealer struct {
	*secrets
	encoded *literals // the echoes in base64
	renamed bool
	err     error
}

// concealer may be called once all of a result of this size has been filtered.
func (f *filter) concealer(size int) *concealer {
	c := &concealer{secrets: &f.secrets}
	if len(c.values) == 0 {
		return c
	}
	c.index(size)
	for _, data := range f.shown {
		c.release(data)
	}
	for _, resolved := range f.Echoes {
		if text := scalar(resolved.Value); len(text) >= MinSecret {
			if c.encoded == nil {
				c.encoded = new(literals)
			}
			c.encoded.add(string(text), resolved.Alias)
		}
	}
	return c
}

// conceal returns valid JSON without the secrets, unless it sets err.
func (c *concealer) conceal(raw []byte) []byte {
	if len(c.values) == 0 {
		return raw
	}
	out := raw
	if c.work -= len(raw); c.work > 0 {
		out = rewrite(raw, c.edit)
	}
	if c.work <= 0 || c.renamed && payload.Check(out) != nil { // two names of one object may have become the same
		c.err = errRepeats
	}
	return out
}

// edit leaves the names of members alone unless they are data, as the keys of a table are.
func (c *concealer) edit(l leaf) ([]byte, bool) {
	switch {
	case len(l.text) < minNamed, l.isName && !distinctive(l.text), l.binary(), IsAlias(l.text), isMask(l.text),
		string(l.member) == "type" && slices.Contains(blockTypes, string(l.text)):
		return nil, false
	case len(bytes.TrimSpace(l.text)) >= minNamed && structured(l.text):
		// A withheld value may itself be JSON, and then no leaf of it matches.
		if whole := c.exactly(c.fold(bytes.TrimSpace(l.text))); whole != nil {
			return []byte(whole.with), true
		}
		out := c.conceal(l.text)
		return out, !bytes.Equal(out, l.text)
	}
	out, changed := replace(l.text, c.spans)
	c.renamed = c.renamed || changed && l.isName
	return out, changed
}

func (c *concealer) spans(found []span, text []byte) []span {
	if found = c.find(found, text); c.encoded != nil {
		found = c.encoded.find(found, text)
	}
	return found
}
