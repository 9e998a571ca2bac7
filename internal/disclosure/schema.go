package disclosure

import (
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Bounds on a derived schema, past which it says nothing more. References can
// make a small schema stand for a huge or endless one.
const (
	maxSchemaDepth = 8
	maxSchemaNodes = 2000
)

// shape is what a schema, with its references and alternatives, says about one value.
type shape struct {
	types       []string // nil if any type can occur
	description []byte
	enum        []byte
	names       []string            // of properties, in order
	properties  map[string][][]byte // each property's schemas
	items       [][]byte
	exact       bool // there are no alternatives, so what is said of the parts holds
}

// reader reads shapes out of one schema document.
type reader struct {
	document []byte
	budget   int
}

func (r *reader) shape(schemas [][]byte) *shape {
	s := &shape{properties: map[string][][]byte{}, exact: len(schemas) == 1}
	for _, schema := range schemas {
		r.gather(s, schema, 0, false)
	}
	if !s.exact {
		s.types, s.enum = nil, nil
	}
	return s
}

func (r *reader) gather(s *shape, schema []byte, depth int, alternative bool) {
	if r.budget--; depth > maxSchemaDepth || r.budget < 0 {
		return
	}
	for keyword, value := range payload.Members(schema) {
		switch string(keyword) {
		case "type":
			if !alternative && s.types == nil {
				visit(value, nil, func(_ []string, l leaf) { s.types = append(s.types, string(l.text)) })
			}
		case "description":
			if s.description == nil && value[0] == '"' {
				s.description = value
			}
		case "enum":
			s.enum = value
		case "properties":
			for name, property := range payload.Members(value) {
				if s.properties[string(name)] == nil {
					s.names = append(s.names, string(name))
				}
				s.properties[string(name)] = append(s.properties[string(name)], property)
			}
		case "items":
			s.items = append(s.items, value)
		case "prefixItems":
			s.exact = false
		case "$ref":
			r.gather(s, r.follow(value), depth+1, alternative)
		case "allOf", "anyOf", "oneOf":
			either := string(keyword) != "allOf"
			options := slices.DeleteFunc(slices.Collect(payload.Elements(value)), func(option []byte) bool {
				return either && string(payload.Get(option, "type")) == `"null"` // it has no parts to disagree about
			})
			s.exact = s.exact && (!either || len(options) == 1)
			for _, option := range options {
				r.gather(s, option, depth+1, alternative || either)
			}
		}
	}
}

// follow resolves a reference within the document, or returns nil.
func (r *reader) follow(quoted []byte) []byte {
	ref, err := url.PathUnescape(string(unquote(quoted)))
	if ref != "#" && !strings.HasPrefix(ref, "#/") || err != nil {
		return nil
	}
	path := strings.Split(ref, "/")[1:]
	for i, name := range path {
		path[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(name)
	}
	return payload.Get(r.document, path...)
}

// Schema derives the output schema of filtered results from the service's own.
// It keeps names, types and descriptions, and drops every demand that filtering
// could break: required fields, formats, patterns, bounds and enums, which become
// examples. With untyped it drops types too, for a caller whose view varies.
func (e *Exposure) Schema(published []byte, untyped bool) []byte {
	d := deriver{reader: reader{published, maxSchemaNodes}}
	root := everything
	if e != nil {
		root, d.numbersChange = e.root, e.withholds
	}
	out := d.derive([][]byte{published}, root, 0, !untyped)
	if kind := payload.Get(published, "type"); kind != nil {
		out = payload.Set(out, "type", kind) // clients insist on "object" here
	}
	return out
}

type deriver struct {
	reader
	numbersChange bool // a shown number that repeats a withheld one becomes its stand-in
}

func (d *deriver) derive(schemas [][]byte, n *node, depth int, typed bool) []byte {
	out := []byte("{}")
	if depth > maxSchemaDepth {
		return out
	}
	s := d.shape(schemas)
	typed = typed && s.exact
	description, _ := payload.String(s.description)
	switch n.mode {
	case mask:
		description += " Masked: most of it is hidden."
	case alias:
		description += " An alias that stands for the value. Pass it as it is to a tool that takes it."
	}
	if description = strings.TrimSpace(description); description != "" {
		out = payload.Set(out, "description", payload.AppendString(nil, description))
	}
	if typed && s.types != nil {
		out = payload.Set(out, "type", d.types(s.types, n.mode))
	}
	if s.enum != nil && s.enum[0] == '[' && n.mode >= show && n.mode != nested {
		out = payload.Set(out, "examples", s.enum)
	}
	if s.items != nil {
		out = payload.Set(out, "items", d.derive(s.items, n, depth+1, typed))
	}
	if n.mode < all {
		return out
	}
	properties := []byte("{")
	for _, name := range s.names {
		if child := n.child([]byte(name)); child.mode > approver && d.budget > 0 {
			properties = append(payload.AppendString(separate(properties), name), ':')
			properties = append(properties, d.derive(s.properties[name], child, depth+1, typed)...)
		}
	}
	if len(properties) > 1 {
		out = payload.Set(out, "properties", append(properties, '}'))
	}
	return out
}

func (d *deriver) types(types []string, m mode) []byte {
	var quoted []string
	for _, kind := range types {
		if m < show && kind != "null" && kind != "array" {
			kind = "string"
		}
		if quoted = append(quoted, string(payload.AppendString(nil, kind))); d.numbersChange && (kind == "number" || kind == "integer") {
			quoted = append(quoted, `"string"`)
		}
	}
	slices.Sort(quoted)
	if quoted = slices.Compact(quoted); len(quoted) == 1 {
		return []byte(quoted[0])
	}
	return []byte("[" + strings.Join(quoted, ",") + "]")
}
