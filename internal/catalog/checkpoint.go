// Package catalog holds pinned checkpoints: their definitions and settings, the
// lock file that keeps them, and the checks that input passes before a decision.
// It does no I/O.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// Kind says what a checkpoint's result is.
type Kind string

// The kinds of checkpoint.
const (
	Tool      Kind = "tool"      // an MCP tool result
	Operation Kind = "operation" // a plain JSON value
)

// Published is a checkpoint as its service offers it now.
type Published struct {
	Name       string
	Version    int // the service's own number for it, or 0 if Postern gives one
	Kind       Kind
	Definition jsontext.Value // an MCP tool object, whole
	Binding    jsontext.Value // optional: how the target makes the call
	Proposal   Settings       // optional: the target's own proposal
}

// Fingerprint identifies the kind, definition and binding, however they are spelt.
func (p Published) Fingerprint() string {
	text := payload.AppendString(nil, string(p.Kind))
	for _, raw := range [][]byte{p.Definition, p.Binding} {
		text = append(text, '\n')
		if v, err := payload.Parse(raw); err == nil {
			text = payload.Canonical(text, v)
		} else { // absent, or never pinned
			text = append(text, raw...)
		}
	}
	return hash(text)
}

func hash(text []byte) string {
	sum := sha256.Sum256(text)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// A Checkpoint is one operation at one version. It must not change once it is in
// use, and is then safe for concurrent use.
type Checkpoint struct {
	Service     string   `json:"service"`
	Name        string   `json:"name"`
	Version     int      `json:"version"`
	Retired     bool     `json:"retired,omitzero"`  // superseded: only a task that holds it can call it
	Numbered    bool     `json:"numbered,omitzero"` // Version is the service's own, and serves beside its others
	Tasks       []string `json:"tasks,omitempty"`   // that are bound to it
	Kind        Kind     `json:"kind"`
	Tool        string   `json:"tool"`   // its name over MCP
	Prefix      string   `json:"prefix"` // that Tool was made from
	Settings    `json:"settings"`
	Proposal    Settings       `json:"proposal"` // what holds where the operator says nothing
	Definition  jsontext.Value `json:"definition"`
	Binding     jsontext.Value `json:"binding,omitzero"`
	Fingerprint string         `json:"fingerprint"` // of what the service published
	Digest      string         `json:"digest"`      // of the whole version, but for Retired and Tasks

	id, ref string // set by the catalog, to spare the path of a call

	compileOnce sync.Once
	compiled    *compiled
	compileErr  error
	listingOnce sync.Once
	listing     []byte

	templateOnce sync.Once
	template     *resource.URITemplate

	exposureOnce sync.Once
	exposure     *disclosure.Exposure
	exposureErr  error
}

// ID is the name without a version: "shop/refund".
func (c *Checkpoint) ID() string {
	if c.id != "" {
		return c.id
	}
	return c.Service + "/" + c.Name
}

// Ref is the name with its version: "shop/refund@3".
func (c *Checkpoint) Ref() string {
	if c.ref != "" {
		return c.ref
	}
	return c.ID() + "@" + strconv.Itoa(c.Version)
}

// Writes reports whether a call may change anything.
func (c *Checkpoint) Writes() bool { return c.Effect != Read }

// Matches reports whether c is still what the operator's settings for it say.
// If not, or if c.Prefix is not its service's prefix, it needs a new pin.
func (c *Checkpoint) Matches(operator Settings) bool {
	return c.Equal(Effective(operator, c.Proposal))
}

func (c *Checkpoint) published() Published {
	p := Published{Name: c.Name, Kind: c.Kind, Definition: c.Definition, Binding: c.Binding}
	if c.Numbered {
		p.Version = c.Version
	}
	return p
}

func (c *Checkpoint) digest() string {
	return hash(encode([]any{c.Service, c.Key(), c.Version, c.Tool, c.Prefix, c.Settings, c.Proposal, c.Fingerprint}))
}

// retired copies c, because a catalog that is still serving may hold it.
func (c *Checkpoint) retired() *Checkpoint {
	return &Checkpoint{
		Service: c.Service, Name: c.Name, Version: c.Version, Retired: true, Kind: c.Kind, Tool: c.Tool, Prefix: c.Prefix,
		Settings: c.Settings, Proposal: c.Proposal, Definition: c.Definition, Binding: c.Binding,
		Fingerprint: c.Fingerprint, Digest: c.Digest, Numbered: c.Numbered, Tasks: c.Tasks, id: c.id, ref: c.ref,
	}
}
