package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

// Limits of one listing, far above any real catalog.
const (
	maxPages     = 20_000
	maxListBytes = 256 << 20
)

// Discover lists the server's tools, prompts and resources, after connecting if this is its first use.
func (t *Target) Discover(ctx context.Context) (target.Offer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.link == nil {
		if err := t.connect(ctx); err != nil {
			return target.Offer{}, err
		}
	}
	tools, err := t.list(ctx, "tools/list", "tools")
	if fault, ok := errors.AsType[*faultError](err); err != nil && (!ok || t.server.has("tools") || fault.code != mcpwire.CodeMethodNotFound) {
		return target.Offer{}, fmt.Errorf("listing tools: %w", err)
	}
	offer := target.Offer{Instance: t.server.name}
	first, ambiguous := map[string][]byte{}, map[string]bool{}
	for _, tool := range tools {
		name, _ := payload.String(payload.Get(tool, "name"))
		if earlier, seen := first[name]; seen {
			ambiguous[name] = ambiguous[name] || !bytes.Equal(earlier, tool)
			continue
		}
		first[name] = tool
		offer.Checkpoints = append(offer.Checkpoints, catalog.Published{Name: name, Kind: catalog.Tool, Definition: tool})
	}
	offer.Checkpoints = slices.DeleteFunc(offer.Checkpoints, func(p catalog.Published) bool {
		var reason string
		switch _, badHeader := mcpwire.Params(p.Definition); {
		case p.Name == "":
			reason = "it has no name"
		case strings.HasPrefix(p.Name, "prompt:") || strings.HasPrefix(p.Name, "resource:"):
			reason = "names that start this way are those of prompts and resources"
		case ambiguous[p.Name]:
			reason = "the server lists two different tools under this name"
		case badHeader != nil && t.server.modern && t.options.URL != nil:
			reason = badHeader.Error()
		default:
			return false
		}
		offer.Skipped = append(offer.Skipped, target.Skipped{Name: p.Name, Reason: reason})
		return true
	})
	t.discoverProse(ctx, &offer)
	return offer, nil
}

// list gathers the elements of member from every page of method.
func (t *Target) list(ctx context.Context, method, member string) ([][]byte, error) {
	var items [][]byte
	seen, size := map[string]bool{}, 0
	for params := ""; ; {
		page, err := t.query(ctx, t.link, t.ask(t.server.modern, method, params))
		if err != nil {
			return nil, err
		}
		found := payload.Get(page, member)
		if len(found) == 0 || found[0] != '[' && found[0] != 'n' {
			return nil, fmt.Errorf("the server's answer has no list of %s", member)
		}
		items = slices.AppendSeq(items, payload.Elements(found))
		cursor := string(payload.Get(page, "nextCursor"))
		switch size += len(page); {
		case cursor == "" || cursor == "null" || cursor == `""`:
			return items, nil
		case seen[cursor]:
			return nil, errors.New("the server's page cursor does not advance, so the list would never end")
		case len(seen) >= maxPages || size > maxListBytes:
			return nil, fmt.Errorf("the list does not end within %d pages and %d MiB", maxPages, maxListBytes>>20)
		}
		seen[cursor], params = true, `"cursor":`+cursor
	}
}
