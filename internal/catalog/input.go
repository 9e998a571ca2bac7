package catalog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/operation"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/schema"
)

// Context is what Prepare needs to know beyond the input.
type Context struct {
	Fill    func(from string) (string, bool)  // the value of "account.id" and the like
	Base    string                            // the service's base folder, if any
	Resolve func(path string) (string, error) // follows symbolic links; nil unless the service is a stdio child
}

// Input is what is decided on, shown and sent.
type Input struct {
	Bytes     []byte // may be the slice given to Prepare
	Value     any    // Bytes as a map[string]any; a member that Prepare had no need to read is a *payload.Lazy
	Digest    [32]byte
	Resources []resource.Resource // never empty
}

type compiled struct {
	ref       []byte // as JSON; every digest starts with it
	schema    *schema.Schema
	request   *operation.Binding
	templates []*resource.Template
	paths     []resource.Argument
	filled    []string
	guarded   [][]string // arguments that Postern reads or fills, whether declared or not
}

// Compile reports why c could never be called, such as a schema that is not
// valid. The first use of c does this work otherwise.
func (c *Checkpoint) Compile() error {
	c.compileOnce.Do(func() { c.compiled, c.compileErr = c.compile() })
	return c.compileErr
}

func (c *Checkpoint) compile() (k *compiled, err error) {
	k = &compiled{ref: payload.AppendString(nil, c.Ref())}
	if k.templates, err = c.templates(); err != nil {
		return nil, err
	}
	if k.request, err = operation.Parse(c.Binding); err != nil {
		return nil, err
	}
	if err := c.checkExposure(); err != nil {
		return nil, err
	}
	if k.schema, err = schema.Compile(c.inputSchema()); err != nil {
		return nil, fmt.Errorf("its input schema cannot be used: %w", err)
	}
	if err := c.checkAliased(k.schema.Shape()); err != nil {
		return nil, err
	}
	if err := c.checkSummary(k.schema.Shape()); err != nil {
		return nil, err
	}
	for _, t := range k.templates {
		for _, a := range t.Arguments() {
			k.guarded = append(k.guarded, a.Name)
			if a.Form == resource.Path {
				k.paths = append(k.paths, a)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Input)) {
		k.guarded = append(k.guarded, []string{name})
		if c.Input[name].Alias != "" {
			k.guarded = append(k.guarded, strings.Split(name, "."))
		}
		if c.Input[name].From != "" {
			k.filled = append(k.filled, name)
		}
	}
	return k, nil
}

// Shape tells which arguments the input schema declares.
func (c *Checkpoint) Shape() (schema.Shape, error) {
	if err := c.Compile(); err != nil {
		return nil, err
	}
	return c.compiled.schema.Shape(), nil
}

// Request tells how a call becomes an HTTP request. It is nil unless c comes from an OpenAPI document.
func (c *Checkpoint) Request() *operation.Binding {
	if c.Compile() != nil {
		return nil
	}
	return c.compiled.request
}

// Prepare parses raw strictly, fills arguments, cleans paths, validates the result
// and derives its digest and resources. No input, or null, is an empty object.
// Errors are fit for the agent, and quote nothing of the input.
func (c *Checkpoint) Prepare(raw []byte, ctx Context) (*Input, error) {
	if err := c.Compile(); err != nil {
		return nil, fmt.Errorf("the checkpoint cannot be called until an operator pins it again: %w", err)
	}
	if raw = bytes.Trim(raw, " \t\r\n"); len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	k, in := c.compiled, &Input{Bytes: raw}
	outline, err := payload.Read(k.ref, raw)
	if err != nil {
		return nil, err
	}
	defer func() { outline.Release() }()
	if raw[0] != '{' {
		return nil, errors.New("the input must be a JSON object")
	}
	object := map[string]any{}
	for _, member := range outline.Root().Entries() {
		name := strings.Clone(member.Name())
		if c.Kind == Resource || slices.ContainsFunc(k.guarded, func(path []string) bool { return path[0] == name }) {
			object[name] = member.Tree()
		} else {
			object[name] = member.Lazy()
		}
	}
	in.Value = object
	for _, name := range k.guarded {
		if err := schema.CheckCase(object, name); err != nil {
			return nil, err
		}
	}
	for _, name := range k.filled {
		if _, given := object[name]; given {
			return nil, fmt.Errorf("%s is filled in by Postern; leave it out", name)
		}
		if object[name], err = c.fill(name, ctx); err != nil {
			return nil, err
		}
		in.Bytes = payload.Set(in.Bytes, name, payload.Canonical(nil, object[name]))
	}
	cleaned := map[string]string{}
	for _, a := range k.paths {
		if err := cleanPaths(object, a, ctx.Base, cleaned); err != nil {
			return nil, err
		}
	}
	if k.request != nil {
		if err := k.request.Check(in.Bytes); err != nil {
			return nil, err
		}
	}
	if len(cleaned) > 0 || len(k.filled) > 0 { // what is validated and digested is what is sent
		in.Bytes = replacePaths(in.Bytes, k.paths, cleaned)
		outline.Release()
		if outline, err = payload.Read(k.ref, in.Bytes); err != nil {
			return nil, err
		}
	}
	if err := k.schema.Validate(outline.Root()); err != nil {
		return nil, err
	}
	if uri, _ := object["uri"].(string); c.Kind == Resource {
		if in.Resources, err = c.uriResources(uri, ctx); err != nil {
			return nil, err
		}
	} else if len(k.templates) == 0 {
		in.Resources = []resource.Resource{{ID: c.Service}}
	} else if in.Resources, err = resource.Extract(k.templates, object, ctx.Resolve); err != nil {
		return nil, err
	}
	in.Digest = sha256.Sum256(outline.Canonical)
	return in, nil
}

// fill gives a string, or a number where the schema takes no string.
func (c *Checkpoint) fill(name string, ctx Context) (any, error) {
	from := c.Input[name].From
	var text string
	ok := ctx.Fill != nil
	if ok {
		text, ok = ctx.Fill(from)
	}
	if !ok || text == "" {
		return nil, fmt.Errorf("%s is filled in from %s, which is not set for this caller", name, from)
	}
	if types := c.compiled.schema.Shape().Member(name).Types(); len(types) > 0 && !slices.Contains(types, "string") {
		if v, err := payload.Parse([]byte(text)); err == nil && v != nil {
			return v, nil
		}
	}
	return text, nil
}

// cleanPaths gives each value of a in the tree its clean form, and notes in
// cleaned those that change.
func cleanPaths(tree any, a resource.Argument, base string, cleaned map[string]string) (err error) {
	var clean func(v any, name []string) any
	clean = func(v any, name []string) any {
		switch value := v.(type) {
		case []any:
			for i := range value {
				value[i] = clean(value[i], name)
			}
		case map[string]any:
			if len(name) > 0 && value[name[0]] != nil {
				value[name[0]] = clean(value[name[0]], name[1:])
			}
		case string:
			if len(name) > 0 || err != nil {
				break
			}
			var path string
			if path, err = resource.CleanPath(value, base); err == nil && path != value {
				cleaned[value] = path
				return path
			}
		}
		return v
	}
	if clean(tree, a.Name); err != nil {
		return fmt.Errorf("%s %w", a, err)
	}
	return nil
}

// replacePaths makes the same changes in the bytes, so that the service opens the
// paths that were decided on.
func replacePaths(raw []byte, paths []resource.Argument, cleaned map[string]string) []byte {
	for _, a := range paths {
		raw = payload.Replace(raw, a.Name, func(value []byte) []byte {
			if text, ok := payload.String(value); ok && cleaned[text] != "" {
				return payload.AppendString(nil, cleaned[text])
			}
			return value
		})
	}
	return raw
}
