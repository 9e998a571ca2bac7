package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/payload"
)

const lockFormat = 1

type lockFile struct {
	Format      int           `json:"format"`
	Checkpoints []*Checkpoint `json:"checkpoints"`
}

// Lock returns the text of postern.lock. The same catalog always gives the same text.
func (c *Catalog) Lock() []byte { return reviewable(lockFile{lockFormat, c.versions}) }

// reviewable writes v as indented JSON in which no character is hidden from a reader.
func reviewable(v any) []byte {
	text := encode(v, jsontext.WithIndent("  "))
	out := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r == '\n' || !payload.Invisible(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return append(out, '\n')
}

// ParseLock reads postern.lock. An empty one is an empty catalog. A version whose
// content is not what was pinned makes the whole file an error.
func ParseLock(text []byte) (*Catalog, error) {
	c, err := parseLock(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%w; only `postern pin` may change the lock file, so restore it from version control or a backup", err)
	}
	return c, nil
}

func parseLock(text []byte) (*Catalog, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return New()
	}
	var file lockFile
	err := json.Unmarshal(text, &file, json.RejectUnknownMembers(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("line %d is not valid JSON in UTF-8: %w", line, syntax.Err)
	}
	if file.Format > lockFormat {
		return nil, fmt.Errorf("format %d needs a newer Postern", file.Format)
	}
	if err != nil {
		return nil, err
	}
	if file.Format != lockFormat {
		return nil, errors.New(`"format" is missing`)
	}
	for _, c := range file.Checkpoints {
		if c == nil {
			return nil, errors.New("a checkpoint is null")
		}
		if c.Fingerprint != c.published().Fingerprint() || c.Digest != c.digest() {
			return nil, fmt.Errorf("%q differs from what was pinned: its digest does not match", c.Ref())
		}
		c.Definition, c.Binding = compact(c.Definition), compact(c.Binding)
	}
	return New(file.Checkpoints...)
}

// compact copies checked JSON without white space or needless escapes. Numbers
// and the order of members stay.
func compact(raw jsontext.Value) jsontext.Value {
	if len(raw) == 0 {
		return nil
	}
	return encode(raw)
}
