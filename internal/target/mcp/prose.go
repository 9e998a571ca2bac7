package mcp

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/target"
)

const (
	// maxPinned is how many resources of a changing list are still pinned one by one.
	maxPinned = 100
	// proseWait bounds the lists besides the tools. It is less than calls wait for a check, so one that hangs fails none.
	proseWait = 8 * time.Second
)

// discoverProse adds the server's prompts and resources to an offer.
func (t *Target) discoverProse(ctx context.Context, offer *target.Offer) {
	wait := proseWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	list := func(capability, method, member string) [][]byte {
		if !t.server.has(capability) {
			return nil
		}
		items, err := t.list(ctx, method, member)
		if fault, ok := errors.AsType[*faultError](err); err != nil && (!ok || fault.code != mcpwire.CodeMethodNotFound) {
			offer.Skipped = append(offer.Skipped, target.Skipped{Name: method, Reason: t.options.quote(err.Error())})
		}
		return items
	}
	publish := func(kind catalog.Kind, name string, definition []byte) {
		offer.Checkpoints = append(offer.Checkpoints, catalog.Published{Name: string(kind) + ":" + name, Kind: kind, Definition: definition})
	}
	for _, prompt := range list("prompts", "prompts/list", "prompts") {
		if name, _ := payload.String(payload.Get(prompt, "name")); name != "" {
			publish(catalog.Prompt, name, prompt)
		}
	}
	var patterns []*resource.URITemplate
	pattern := func(text string, definition []byte) {
		if template, err := resource.ParseURITemplate(text); err == nil && text != "" {
			patterns = append(patterns, template)
			publish(catalog.Resource, text, definition)
		}
	}
	for _, template := range list("resources", "resources/templates/list", "resourceTemplates") {
		text, _ := payload.String(payload.Get(template, "uriTemplate"))
		pattern(text, template)
	}
	for _, prefix := range t.options.URIPrefixes {
		pattern(prefix+"{+rest}", payload.Set(nil, "uriPrefix", payload.AppendString(nil, prefix)))
	}
	listing := &target.Listing{Entries: map[string][]byte{}, ComeAndGo: t.server.has("resources", "listChanged")}
	var alone []string
	for _, entry := range list("resources", "resources/list", "resources") {
		uri, _ := payload.String(payload.Get(entry, "uri"))
		if uri == "" || listing.Entries[uri] != nil {
			continue
		}
		listing.URIs, listing.Entries[uri] = append(listing.URIs, uri), entry
		if !slices.ContainsFunc(patterns, func(t *resource.URITemplate) bool { return t.Match(uri) != nil }) {
			alone = append(alone, uri)
		}
	}
	if offer.Listing = listing; listing.ComeAndGo {
		publish(catalog.Resource, "listed", []byte(`{"description":"Every other resource, while the service lists it."}`))
		if len(alone) > maxPinned {
			return
		}
	}
	for _, uri := range alone {
		// Size and date follow the content, which is not what is pinned.
		publish(catalog.Resource, uri, payload.Replace(payload.Delete(listing.Entries[uri], "size"), []string{"annotations"}, func(annotations []byte) []byte {
			return payload.Delete(annotations, "lastModified")
		}))
	}
}

// appendSubject begins the params of r with what is asked for, and sets its method and name.
func (r *request) appendSubject(b []byte) []byte {
	call := r.call
	if call.Checkpoint.Kind == catalog.Resource && !call.Completion {
		r.name, _ = payload.String(payload.Get(call.Input, "uri"))
		return payload.AppendString(append(b, `"uri":`...), r.name)
	}
	if r.name = call.Checkpoint.Own(); !call.Completion {
		return append(append(payload.AppendString(append(b, `"name":`...), r.name), `,"arguments":`...), call.Input...)
	}
	ref := `"ref":{"type":"ref/prompt","name":`
	if call.Checkpoint.Kind == catalog.Resource {
		ref = `"ref":{"type":"ref/resource","uri":`
	}
	b, r.name = payload.AppendString(append(b, ref...), r.name), ""
	return append(append(b, "},"...), call.Input[1:len(call.Input)-1]...)
}

func methodOf(call *target.Request) string {
	switch {
	case call.Completion:
		return "completion/complete"
	case call.Watch != nil:
		return "resources/subscribe"
	case call.Checkpoint.Kind == catalog.Prompt:
		return "prompts/get"
	case call.Checkpoint.Kind == catalog.Resource:
		return "resources/read"
	}
	return "tools/call"
}
