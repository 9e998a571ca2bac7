package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/schema"
)

// Exposure returns the compiled output setting, or nil if there is none.
// It does not compile the input schema, so listing stays cheap.
func (c *Checkpoint) Exposure() (*disclosure.Exposure, error) {
	c.exposureOnce.Do(func() { c.exposure, c.exposureErr = disclosure.Compile(c.Output) })
	return c.exposure, c.exposureErr
}

// Aliased returns the arguments that take an alias, in order.
func (s Settings) Aliased() (arguments []string) {
	for name, rule := range s.Input {
		if rule.Alias != "" {
			arguments = append(arguments, name)
		}
	}
	slices.Sort(arguments)
	return arguments
}

// CredentialFields returns the fields of one side, "input" or "output", that may
// carry credentials. The empty name stands for all.
func (s Settings) CredentialFields(side string) (fields []string) {
	for _, entry := range s.AllowCredentials {
		if first, field, _ := strings.Cut(entry, "."); first == side {
			fields = append(fields, field)
		}
	}
	return fields
}

// checkExposure finds the mistakes in the settings of this file.
func (c *Checkpoint) checkExposure() error {
	if _, err := c.Exposure(); err != nil {
		return err
	}
	for _, name := range c.Aliased() {
		switch {
		case c.Input[name].From != "":
			return fmt.Errorf("input.%s has both from and alias; keep one", name)
		case len(c.Resource) == 0:
			return fmt.Errorf("input.%s takes an alias, which works only on its own record; name that record with resource", name)
		}
	}
	for _, entry := range c.AllowCredentials {
		if side, _, _ := strings.Cut(entry, "."); side != "input" && side != "output" || strings.HasSuffix(entry, ".") {
			return fmt.Errorf("allow_credentials: %q is not input.FIELD, output.FIELD, input or output", entry)
		}
	}
	return nil
}

// exposureWidens is the part of Widens that is about what agents see and send.
func (s Settings) exposureWidens(old Settings, add func(format string, args ...any)) {
	for _, field := range s.Output.Widens(old.Output) {
		if field == "" {
			add("output is removed, so whole results are shown")
		} else {
			add("output shows more of %s", field)
		}
	}
	for _, name := range old.Aliased() {
		if s.Input[name].Alias != old.Input[name].Alias {
			add("%s no longer takes only the alias of %s", name, old.Input[name].Alias)
		}
	}
	for _, entry := range s.AllowCredentials {
		if !slices.Contains(old.AllowCredentials, entry) {
			add("credentials may pass in %s", entry)
		}
	}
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

// Suggestion is an output setting for the operator to consider, or "".
func (c *Checkpoint) Suggestion() string {
	if c.Output != nil {
		return ""
	}
	return disclosure.Propose(payload.Get(c.Definition, "outputSchema"))
}

// Public returns how many segments of a resource of checkpoint k may be logged in
// clear, and false if all may. An argument is sensitive if it takes an alias, is
// marked so, or has the name of a field that is withheld by name: by any checkpoint
// of the same service, since they share their records, or according to withheld.
func (c *Catalog) Public(k *Checkpoint, id string, withheld func(field string) bool) (segments int, private bool) {
	c.sensitiveOnce.Do(c.findSensitive)
	if k.Compile() != nil {
		return 0, true
	}
	names := c.sensitive[k.Service]
	sensitive := func(a resource.Argument) bool {
		last := strings.ToLower(a.Name[len(a.Name)-1])
		return names[last] || withheld(last) || k.Input[a.Name[0]].Sensitive || k.Input[a.Name[0]].Alias != "" || k.Input[a.String()].Alias != ""
	}
	for _, t := range k.compiled.templates {
		if !slices.ContainsFunc(t.Arguments(), sensitive) {
			continue
		}
		if n, ok := t.Private(id, sensitive); ok && (!private || n < segments) {
			segments, private = n, true
		}
	}
	return segments, private
}

func (c *Catalog) findSensitive() {
	c.sensitive = map[string]map[string]bool{}
	for _, k := range c.All() {
		exposure, _ := k.Exposure() // one that fails cannot be called
		for _, name := range exposure.Withheld() {
			if c.sensitive[k.Service] == nil {
				c.sensitive[k.Service] = map[string]bool{}
			}
			c.sensitive[k.Service][name] = true
		}
	}
}

// MayReturn reports whether a result could have a field of this name, in lower case, at any depth.
func (c *Checkpoint) MayReturn(field string) bool {
	known := payload.Get(c.Definition, "outputSchema")
	if output := encode(c.Output); c.Output != nil && !bytes.Contains(output, []byte(`:"all"`)) && !bytes.Contains(output, []byte(`"*":`)) {
		known = output
	} else if !bytes.Contains(known, []byte(`"properties"`)) {
		return true
	}
	return bytes.Contains(bytes.ToLower(known), payload.AppendString(nil, field))
}

// checkAliased refuses a misspelt argument, which would leave the real one open to any value.
func (c *Checkpoint) checkAliased(top schema.Shape) error {
	for _, argument := range c.Aliased() {
		shape := top
		for name := range strings.SplitSeq(argument, ".") {
			if shape = shape.Elements(); !shape.Declares(name) && !shape.Open() {
				return fmt.Errorf("input.%s is to take an alias, but the checkpoint has no such argument", argument)
			}
			shape = shape.Member(name)
		}
	}
	return nil
}
