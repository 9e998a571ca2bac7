package gate

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/store"
)

// The lists that a caller has, by the member that holds each in MCP.
const (
	Tools     = "tools"
	Prompts   = "prompts"
	Resources = "resources"
	Templates = "resourceTemplates"
)

// ListProse is List for Prompts, Resources or Templates. Checkpoint tells the entries apart, and Tool is each as MCP lists it.
func (g *Gate) ListProse(ctx context.Context, caller Caller, list string) (listed []Listed, _ error) {
	r := g.newRequest(Call{Caller: caller}, "list")
	defer r.release()
	err := g.govern(ctx, r, g.limit, func(ctx context.Context, r *request) error {
		each := *r // is decided on for each resource in turn
		listed = g.prose(ctx, &each, list)
		return g.commit(ctx, r, func(tx *store.Tx) error {
			if each.read == nil {
				return nil
			}
			each.read.Started, each.read.Ends = tx.Now(), tx.Now()
			return each.read.Note(tx)
		})
	})
	if err != nil {
		return nil, err
	}
	return listed, nil
}

func (g *Gate) prose(ctx context.Context, r *request, list string) (listed []Listed) {
	revision := r.state.revision
	shown := slices.DeleteFunc(slices.Clone(revision.Catalog.Prose()), func(c *catalog.Checkpoint) bool {
		return (c.Kind == catalog.Prompt) != (list == Prompts) || revision.Services[c.Service] == nil || !revision.Policy.Lists(&r.caller, c)
	})
	if list == Resources {
		return g.resources(ctx, r, shown)
	}
	offers := map[string]int{}
	for _, c := range shown {
		offers[c.Name]++
	}
	for _, c := range shown {
		entry := c.Listing()
		if list == Templates && payload.Get(entry, "uriTemplate") == nil {
			continue
		} else if list == Templates && offers[c.Name] > 1 {
			entry = payload.Set(entry, "uriTemplate", payload.AppendString(nil, qualifier+c.Service+"/"+c.Own()))
		}
		listed = append(listed, Listed{Checkpoint: c.Ref(), Tool: entry})
	}
	return listed
}

// resources lists the URIs that the caller may read.
func (g *Gate) resources(ctx context.Context, r *request, shown []*catalog.Checkpoint) (listed []Listed) {
	ctx, cancel := context.WithTimeout(ctx, relistWait)
	defer cancel()
	var services []string
	for _, c := range shown {
		services = append(services, c.Service)
	}
	services = slices.Compact(services)
	for _, service := range services {
		listing := g.fleet.Listing(ctx, service, r.agent.Account)
		if listing == nil {
			continue
		}
		for _, uri := range listing.URIs {
			entry := g.resource(r, service, uri, listing.Entries[uri])
			if entry == nil {
				continue
			}
			qualified := qualifier + service + "/" + uri
			if offering, _ := g.offering(noWait, r, services, uri); len(offering) > 1 || strings.HasPrefix(uri, qualifier) {
				entry = payload.Set(entry, "uri", payload.AppendString(nil, qualified))
			}
			listed = append(listed, Listed{Checkpoint: g.fleet.Scrubber().Text(qualified), Tool: entry})
		}
	}
	return listed
}

// resource gives the entry of one URI, or nil. One that is not pinned by itself
// is the service's live word, so it is cut down, and filtered and labelled like a result.
func (g *Gate) resource(r *request, service, uri string, live []byte) (entry []byte) {
	revision := r.state.revision
	c := revision.Catalog.ByURI(service, uri)
	if c == nil {
		return nil
	}
	var err error
	r.checkpoint, r.ran = c, c
	if r.input, err = Prepare(revision, &r.caller, c, uriInput(uri)); err != nil {
		return nil
	}
	switch r.decision = g.question(r); {
	case !r.decision.Allowed:
		return nil
	case payload.Get(c.Definition, "uri") != nil:
		return c.Listing()
	case slices.Contains(r.decision.Flow.Gives, catalog.Untrusted): // clients list unasked, so every agent would carry that label
		return nil
	}
	for _, name := range []string{"uri", "name", "title", "mimeType", "size"} {
		if value := payload.Get(live, name); value != nil {
			entry = payload.Set(entry, name, value)
		}
	}
	if entry = g.notice(r, entry); payload.Get(entry, "uri") == nil {
		return nil
	}
	for _, label := range r.decision.Flow.Gives {
		if r.read == nil {
			r.read = &flow.Read{ID: r.id, Delegation: r.agent.ID, Checkpoint: c.Ref(), Resource: g.loggedResources(r)[0]}
		}
		if !slices.Contains(r.read.Labels, label) {
			r.read.Labels = append(r.read.Labels, label)
		}
	}
	return entry
}

// changedProse names the lists besides the tools that differ from those whose digests are in seen, which it updates.
func (g *Gate) changedProse(r *request, seen map[string][sha256.Size]byte) (changed []string) {
	for name, lists := range map[string][]string{Prompts: {Prompts}, Resources: {Resources, Templates}} {
		digest := sha256.New()
		for _, list := range lists {
			for _, entry := range g.prose(noWait, r, list) {
				digest.Write(entry.Tool)
			}
		}
		if sum := [sha256.Size]byte(digest.Sum(nil)); sum != seen[name] {
			seen[name], changed = sum, append(changed, name)
		}
	}
	return changed
}
