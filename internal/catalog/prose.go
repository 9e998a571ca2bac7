package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// The kinds of checkpoint that an MCP server has besides tools. Their names start with the kind and a colon.
const (
	Prompt   Kind = "prompt"   // its input is the prompt's arguments
	Resource Kind = "resource" // its input is {"uri": ...}; its definition has uri, uriTemplate or uriPrefix
)

// Listed names the checkpoint that stands for whatever else its service lists at the time.
const Listed = "resource:listed"

// IsProse reports whether k is a prompt or a resource.
func (k Kind) IsProse() bool { return k == Prompt || k == Resource }

// namespace keeps the names of prompts and resources apart from those of tools, which have no colon.
func (k Kind) namespace() string {
	if k.IsProse() {
		return string(k) + ":"
	}
	return ""
}

// Own is the service's name for c: that of a tool or prompt, or a URI or its template.
func (c *Checkpoint) Own() string { return strings.TrimPrefix(c.Name, c.Kind.namespace()) }

// ByPrompt finds the serving version of a prompt by the name that agents see. It is nil if there is none.
func (c *Catalog) ByPrompt(name string) *Checkpoint { return c.byTool[Prompt.namespace()+name] }

// Prose lists the serving prompts and resources. The caller must not change it.
func (c *Catalog) Prose() []*Checkpoint { return c.prose }

// uris holds the resource checkpoints of one service.
type uris struct {
	folded   map[string]*Checkpoint
	patterns []*Checkpoint // the most specific first
}

func (c *Catalog) indexProse(v *Checkpoint) {
	if c.prose = append(c.prose, v); v.Kind != Resource {
		return
	}
	u := c.uris[v.Service]
	if u == nil {
		u = &uris{folded: map[string]*Checkpoint{}}
		c.uris[v.Service] = u
	}
	switch t := v.uriTemplate(); {
	case t != nil:
		i := slices.IndexFunc(u.patterns, func(other *Checkpoint) bool { return other.uriTemplate().Literal < t.Literal })
		if i < 0 {
			i = len(u.patterns)
		}
		u.patterns = slices.Insert(u.patterns, i, v)
	case v.Name != Listed:
		u.folded[resource.FoldURI(v.Own())] = v
	}
}

// uriTemplate is nil unless c is pinned by template or prefix.
func (c *Checkpoint) uriTemplate() *resource.URITemplate {
	c.templateOnce.Do(func() {
		if payload.Get(c.Definition, "uri") == nil && c.Name != Listed {
			if t, err := resource.ParseURITemplate(c.Own()); err == nil {
				c.template = t
			}
		}
	})
	return c.template
}

// URIServices lists the services that have resources, by name.
func (c *Catalog) URIServices() []string { return slices.Sorted(maps.Keys(c.uris)) }

// ByURI finds the one checkpoint of a service that decides on a URI: the most
// specific that it even resembles, so that no other spelling reaches a laxer one.
func (c *Catalog) ByURI(service, uri string) *Checkpoint {
	u := c.uris[service]
	if u == nil || len(uri) > resource.MaxLength {
		return nil
	}
	if v := c.byID[service+"/"+Resource.namespace()+uri]; v != nil && v.uriTemplate() == nil {
		return v
	}
	folded := resource.FoldURI(uri)
	if v := u.folded[folded]; v != nil {
		return v
	}
	for _, v := range u.patterns {
		if t := v.uriTemplate(); t.Resembles(folded) || t.Match(uri) != nil {
			return v
		}
	}
	return c.byID[service+"/"+Listed]
}

// proseSchema is the input schema of a prompt or resource, which publish none.
func (c *Checkpoint) proseSchema() []byte {
	if c.Kind == Resource {
		return []byte(`{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"],"additionalProperties":false}`)
	}
	properties, required := []byte("{}"), [][]byte{}
	for argument := range payload.Elements(payload.Get(c.Definition, "arguments")) {
		name, _ := payload.String(payload.Get(argument, "name"))
		if string(payload.Get(argument, "required")) == "true" && payload.Get(properties, name) == nil {
			required = append(required, payload.AppendString(nil, name))
		}
		properties = payload.Set(properties, name, []byte(`{"type":"string"}`))
	}
	return fmt.Appendf(nil, `{"type":"object","properties":%s,"required":[%s]}`, properties, bytes.Join(required, []byte(",")))
}

func (c *Checkpoint) proseListing() []byte {
	if c.Kind == Resource {
		return c.Definition
	}
	listing := payload.Set(c.Definition, "name", payload.AppendString(nil, strings.TrimPrefix(c.Tool, Prompt.namespace())))
	all := slices.Collect(payload.Elements(payload.Get(listing, "arguments")))
	if shown := slices.DeleteFunc(all, func(argument []byte) bool {
		name, _ := payload.String(payload.Get(argument, "name"))
		return c.Input[name].From != ""
	}); len(shown) < len(all) {
		return payload.Set(listing, "arguments", fmt.Appendf(nil, "[%s]", bytes.Join(shown, []byte(","))))
	}
	return listing
}

// uriResources derives what reading a URI acts on.
func (c *Checkpoint) uriResources(uri string, ctx Context) ([]resource.Resource, error) {
	found, err := resource.FromURI(c.Service, uri, ctx.Resolve)
	if err != nil {
		return nil, fmt.Errorf("the URI %w", err)
	}
	variables := map[string]any{}
	if t := c.uriTemplate(); t != nil {
		variables = t.Match(uri)
	} else if c.Name != Listed && uri != c.Own() {
		variables = nil
	}
	if variables == nil {
		return nil, errors.New("the URI is spelt otherwise than the resource or template that it resembles")
	}
	variables["uri"] = uri
	return c.withTemplates(found, variables, ctx)
}

// withTemplates puts the operator's templates, if any, in place of what a URI
// names by itself. A file stays, so that no setting can uncover Postern's own.
func (c *Checkpoint) withTemplates(found []resource.Resource, variables map[string]any, ctx Context) ([]resource.Resource, error) {
	if len(c.compiled.templates) == 0 {
		return found, nil
	}
	for _, a := range c.compiled.paths {
		if err := cleanPaths(variables, a, ctx.Base, map[string]string{}); err != nil {
			return nil, err
		}
	}
	own, err := resource.Extract(c.compiled.templates, variables, ctx.Resolve)
	return append(own, slices.DeleteFunc(found, func(r resource.Resource) bool { return r.File == "" })...), err
}
