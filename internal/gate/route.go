package gate

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
)

const (
	// qualifier starts a URI that names its service, as in postern:shop/orders://7.
	qualifier = "postern:"
	// relistWait is how long a service that has announced a change gets to list its resources again.
	relistWait = 2 * time.Second
)

// route finds the checkpoint of a prompt or URI, or nil. It never guesses
// between services, since either could be posing as the other.
func (g *Gate) route(ctx context.Context, r *request) (*catalog.Checkpoint, error) {
	if r.Prompt != "" {
		return r.state.revision.Catalog.ByPrompt(r.Prompt), nil
	}
	uri, services := r.URI, r.state.revision.Catalog.URIServices()
	if rest, ok := strings.CutPrefix(uri, qualifier); ok {
		services = make([]string, 1)
		services[0], uri, _ = strings.Cut(rest, "/")
	}
	if !r.Completion {
		r.Input = uriInput(uri)
	}
	visible, hidden := g.offering(noWait, r, services, uri)
	if visible == nil {
		ctx, cancel := context.WithTimeout(ctx, relistWait)
		defer cancel()
		visible, hidden = g.offering(ctx, r, services, uri)
	}
	switch len(visible) {
	case 0:
		return hidden, nil // for the audit log to have the true reason
	case 1:
		return visible[0], nil
	}
	return nil, refuse(InvalidInput, "Both %s and %s offer this URI. Put %s%[1]s/ or %[3]s%[2]s/ before it.",
		visible[0].Service, visible[1].Service, qualifier).because("ambiguous_uri")
}

// noWait is a context that has ended.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func uriInput(uri string) []byte { return payload.Set(nil, "uri", payload.AppendString(nil, uri)) }

// offering finds the checkpoints of those services that offer a URI or, to complete it, a template.
func (g *Gate) offering(ctx context.Context, r *request, services []string, uri string) (visible []*catalog.Checkpoint, hidden *catalog.Checkpoint) {
	revision := r.state.revision
	for _, service := range services {
		c := revision.Catalog.ByURI(service, uri)
		if r.Completion {
			c = revision.Catalog.ByID(service + "/resource:" + uri)
		}
		if c == nil || revision.Services[service] == nil {
			continue
		}
		if _, hides := revision.Policy.Hidden(&r.caller, c); hides {
			hidden = c
		} else if g.offers(ctx, r, c, uri) {
			visible = append(visible, c)
		}
	}
	return visible, hidden
}

func (g *Gate) offers(ctx context.Context, r *request, c *catalog.Checkpoint, uri string) bool {
	if c.Name != catalog.Listed {
		return true
	}
	listing := g.fleet.Listing(ctx, c.Service, r.agent.Account)
	return listing != nil && listing.Entries[uri] != nil
}

// vetURI keeps a call that names a resource's checkpoint from choosing a laxer one than its URI has.
func (g *Gate) vetURI(_ context.Context, r *request) error {
	if r.checkpoint.Kind != catalog.Resource || r.URI != "" || r.readsResult() {
		return nil
	}
	uri, _ := payload.String(payload.Get(r.input.Bytes, "uri"))
	if r.state.revision.Catalog.ByURI(r.checkpoint.Service, uri) != r.checkpoint || !g.offers(noWait, r, r.checkpoint, uri) {
		return refuse(InvalidInput, "This checkpoint does not offer that URI.").because("wrong_checkpoint")
	}
	return nil
}

// unattended refuses a completion or subscription where a read would wait for
// a person. They cannot be asked at each keystroke, or for every later update.
func unattended(_ context.Context, r *request) error {
	if (r.Completion || r.watch != nil) && r.isStored() {
		return refuse(Denied, "Reading this needs a person or counts as a write, so it has no completions or subscriptions.").because("needs_person")
	}
	return nil
}
