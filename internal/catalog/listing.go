package catalog

import (
	"bytes"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Listing is the tool object as agents see it: under its MCP name, without the
// arguments that Postern fills, and with schemas that match its exposure. The caller must not change it.
func (c *Checkpoint) Listing() []byte {
	c.listingOnce.Do(func() {
		if c.Kind.IsProse() {
			c.listing = c.proseListing()
			return
		}
		schema := c.inputSchema()
		for name, rule := range c.Input {
			if rule.From != "" {
				schema = hide(schema, name)
			}
		}
		c.listing = c.derive(payload.Set(payload.Set(c.Definition, "name", payload.AppendString(nil, c.Tool)), "inputSchema", schema))
	})
	return c.listing
}

func (c *Checkpoint) inputSchema() []byte {
	if c.Kind.IsProse() {
		return c.proseSchema()
	}
	if schema := payload.Get(c.Definition, "inputSchema"); schema != nil && string(schema) != "null" {
		return schema
	}
	return []byte(`{"type":"object"}`)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// hide removes an argument from a schema.
func hide(root []byte, name string) []byte {
	return editTopLevel(root, func(schema []byte) []byte {
		schema = payload.Replace(schema, []string{"properties"}, func(properties []byte) []byte { return payload.Delete(properties, name) })
		if required := payload.Get(schema, "required"); required != nil {
			kept := slices.DeleteFunc(slices.Collect(payload.Elements(required)), func(raw []byte) bool {
				text, _ := payload.String(raw)
				return text == name
			})
			schema = payload.Set(schema, "required", slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]")))
		}
		return schema
	})
}

// editTopLevel edits every part of a schema that describes the top level.
func editTopLevel(root []byte, edit func(schema []byte) []byte) []byte {
	pointers := []string{"#"}
	var strip func(schema []byte) []byte
	strip = func(schema []byte) []byte {
		if ref, _ := payload.String(payload.Get(schema, "$ref")); strings.HasPrefix(ref, "#/") && !slices.Contains(pointers, ref) {
			pointers = append(pointers, ref)
		}
		schema = edit(schema)
		for _, keyword := range []string{"allOf", "anyOf", "oneOf", "then", "else"} {
			schema = payload.Replace(schema, []string{keyword}, strip)
		}
		return schema
	}
	for i := 0; i < len(pointers); i++ {
		path := strings.Split(pointers[i], "/")[1:]
		for n := range path {
			path[n] = pointerEscapes.Replace(path[n])
		}
		root = payload.Replace(root, path, strip)
	}
	return root
}
