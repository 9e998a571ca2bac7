package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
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

// checkExposure finds the mistakes in output, in aliases and in allow_credentials.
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
	for _, name := range slices.Sorted(maps.Keys(old.Input)) {
		if now := s.Input[name]; old.Input[name].Sensitive && !now.Sensitive && now.Alias == "" {
			add("%s is no longer marked sensitive, so the audit log may hold its value", name)
		}
	}
	for _, entry := range s.AllowCredentials {
		if !slices.Contains(old.AllowCredentials, entry) {
			add("credentials may pass in %s", entry)
		}
	}
}

// Suggestion is an output setting for the operator to consider, or "".
func (c *Checkpoint) Suggestion() string {
	if c.Output != nil {
		return ""
	}
	return disclosure.Propose(payload.Get(c.Definition, "outputSchema"))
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
