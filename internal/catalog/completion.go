package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/schema"
)

// PrepareCompletion is Prepare for a request to complete an argument, given as
// {"argument": {"name", "value"}, "context": {"arguments"}}. Suggestions can
// name any value, so it stands for every resource that the argument could select.
func (c *Checkpoint) PrepareCompletion(raw []byte, ctx Context) (*Input, error) {
	if err := errors.Join(c.Compile(), payload.Check(raw)); err != nil {
		return nil, err
	}
	name, named := payload.String(payload.Get(raw, "argument", "name"))
	typed, valued := payload.String(payload.Get(raw, "argument", "value"))
	if !named || !valued || c.Input[name].From != "" {
		return nil, errors.New("argument needs a value and the name of one of the listed arguments")
	}
	known := map[string]any{}
	for other, value := range payload.Members(payload.Get(raw, "context", "arguments")) {
		if text, ok := payload.String(value); ok {
			known[string(other)] = text
		}
	}
	k, err := c.compiled, error(nil)
	known[name] = typed
	for _, guarded := range k.guarded {
		err = errors.Join(err, schema.CheckCase(known, guarded))
	}
	whole := maps.Clone(known)
	delete(known, name)
	for _, filled := range k.filled {
		value, failure := c.fill(filled, ctx)
		known[filled], err = value, errors.Join(err, failure)
	}
	for _, a := range k.paths {
		err = errors.Join(err, cleanPaths(known, a, ctx.Base, map[string]string{}), cleanPaths(whole, a, ctx.Base, map[string]string{}))
	}
	if err != nil {
		return nil, err
	}
	found := []resource.Resource{{ID: c.Service, Subtree: c.Kind == Resource}}
	if c.Kind == Resource && c.uriTemplate() != nil {
		t := c.uriTemplate()
		if stem, err := resource.FromURI(c.Service, t.Stem[:strings.LastIndex(t.Stem, "/")+1], ctx.Resolve); err == nil {
			for i := range stem {
				stem[i].Subtree = true
			}
			found = stem
		}
		if uri := t.Fill(whole); strings.HasPrefix(strings.ToLower(uri), "file:") { // the folder that is being looked into
			files, err := resource.FromURI(c.Service, uri, ctx.Resolve)
			if err != nil {
				return nil, fmt.Errorf("the URI %w", err)
			}
			found = append(found, files...)
		}
	}
	if len(k.paths) > 0 {
		files, _ := resource.Extract(k.templates, whole, ctx.Resolve) // withTemplates reports what is wrong
		found = slices.Concat(found, files)
	}
	in := &Input{Value: known}
	in.Bytes = payload.Canonical(nil, map[string]any{
		"argument": map[string]any{"name": name, "value": typed}, "context": map[string]any{"arguments": known},
	})
	in.Digest = sha256.Sum256(append(payload.AppendString(nil, "complete "+c.Ref()), in.Bytes...))
	in.Resources, err = c.withTemplates(found, known, ctx)
	return in, err
}
