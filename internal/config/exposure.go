package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
)

// Credentials are the exceptions to the scrubbing of well-known credential formats.
type Credentials struct {
	Allow []string `yaml:"allow"` // hashes, as sha256:HEX, so that the file holds no secret

	Hashes [][sha256.Size]byte `yaml:"-"`
}

func (s *Credentials) check(c *checker, at Key) {
	for i, entry := range s.Allow {
		digits, named := strings.CutPrefix(entry, "sha256:")
		if hash, err := hex.DecodeString(digits); named && err == nil && len(hash) == sha256.Size {
			s.Hashes = append(s.Hashes, [sha256.Size]byte(hash))
		} else { // not quoted: it may be the credential itself
			c.fail(at.At("allow", i), "this is not a hash", "Write sha256: and what `printf %s \"$VALUE\" | sha256sum` prints, never the value.")
		}
	}
}

// exposure checks the form of a checkpoint's output setting.
func (c *checker) exposure(s catalog.Settings, at Key) {
	_, err := disclosure.Compile(s.Output)
	if mistake, ok := errors.AsType[*disclosure.FieldError](err); ok {
		at = at.At("output")
		for _, name := range mistake.Path {
			at = at.At(name)
		}
		c.fail(at, mistake.Error(), "See docs/exposure.md.")
	}
}
