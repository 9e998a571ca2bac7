package page

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
)

const maxCapabilities = 1000

// Manifest is what a page declares. A file and a tab give it in the same form.
type Manifest struct {
	Capabilities []Capability `json:"capabilities"`
	Declared
}

// Capability is one thing that a page can be asked to do.
type Capability struct {
	Name        string         `json:"name"`
	Title       string         `json:"title,omitempty"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"inputSchema,omitzero"`
	Terms
}

// Terms are a capability's proposal. They are part of its fingerprint.
type Terms struct {
	Effect  catalog.Effect    `json:"effect,omitempty"`
	Risk    catalog.Risk      `json:"risk,omitempty"`
	Record  string            `json:"record,omitempty"`  // collection/{argument}
	Aliases map[string]string `json:"aliases,omitempty"` // the field whose alias each argument takes
	Summary string            `json:"summary,omitempty"`
	Output  disclosure.Fields `json:"output,omitzero"`
	Errors  bool              `json:"errors,omitzero"` // agents may read its error messages
}

var recordForm = regexp.MustCompile(`^([\w-]+)/\{(\w+)\}$`)

// ParseManifest reads a manifest, and refuses what it does not know.
func ParseManifest(raw []byte) (*Manifest, error) {
	m := new(Manifest)
	if err := json.Unmarshal(bytes.TrimPrefix(raw, []byte("\uFEFF")), m, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if len(m.Capabilities) > maxCapabilities {
		return nil, fmt.Errorf("it declares more than %d capabilities", maxCapabilities)
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	seen := map[string]bool{describe.Name: m.describes()}
	for _, c := range m.Capabilities {
		switch {
		case seen[c.Name]:
			return nil, fmt.Errorf("the name %q is taken, by another capability or by the built-in read", c.Name)
		case c.Record != "" && !recordForm.MatchString(c.Record):
			return nil, fmt.Errorf(`the record of %q is %q; write a collection and an argument, as "tickets/{ticket}"`, c.Name, c.Record)
		}
		seen[c.Name] = true
	}
	return m, nil
}

// encode is for values made of checked JSON and Go strings, which cannot fail.
func encode(v any) []byte {
	raw, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return raw
}

func text(object []byte, name string) string {
	value, _ := payload.String(payload.Get(object, name))
	return value
}
