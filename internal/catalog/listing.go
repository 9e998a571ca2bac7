package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/disclosure"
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

// VaryingListing is Listing for a caller whose results policy may filter further,
// so that its output schema can promise no types.
func (c *Checkpoint) VaryingListing() []byte { return c.withOutputSchema(c.Listing(), true) }

func (c *Checkpoint) withOutputSchema(tool []byte, untyped bool) []byte {
	published := payload.Get(c.Definition, "outputSchema")
	if published == nil || published[0] != '{' {
		return tool
	}
	exposure, err := c.Exposure()
	if err != nil {
		return payload.Delete(tool, "outputSchema")
	}
	return payload.Set(tool, "outputSchema", exposure.Schema(published, untyped))
}

// derive makes a tool's schemas match what agents send and are given.
func (c *Checkpoint) derive(tool []byte) []byte {
	aliased := c.Aliased()
	for _, name := range aliased {
		var path []string
		for member := range strings.SplitSeq(name, ".") {
			path = append(path, "properties", member)
		}
		tool = payload.Set(tool, "inputSchema", editTopLevel(payload.Get(tool, "inputSchema"), func(schema []byte) []byte {
			return payload.Replace(schema, path, func(property []byte) []byte { return aliasSchema(property, c.Input[name].Alias) })
		}))
	}
	if c.Output == nil && aliased == nil {
		return tool
	}
	return c.withOutputSchema(tool, aliased != nil) // an echoed value of any type comes back as its alias
}

func aliasSchema(property []byte, field string) []byte {
	description, _ := payload.String(payload.Get(property, "description"))
	description += fmt.Sprintf(" Takes only the alias of this record's %s, as a read of the record gives it.", field)
	schema := []byte(`{"type":"string","pattern":"` + disclosure.AliasPattern + `"}`)
	if string(payload.Get(property, "type")) == `"array"` {
		schema = payload.Set([]byte(`{"type":"array"}`), "items", schema)
	}
	return payload.Set(schema, "description", payload.AppendString(nil, strings.TrimSpace(description)))
}
