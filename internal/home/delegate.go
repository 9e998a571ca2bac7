package home

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/resource"
)

// Serving returns the revision that a server would serve: the active one or,
// in a store that has none yet, the files.
func (h *Home) Serving(ctx context.Context) (*config.Revision, error) {
	revision, err := h.Revision(ctx)
	if errors.Is(err, authority.ErrNoRevision) {
		revision, err = h.files()
	}
	if err != nil {
		return nil, err
	}
	roster, err := h.Identity.Roster(ctx, identity.Roster{}, 0)
	return roster.Over(revision), err
}

func (h *Home) files() (*config.Revision, error) {
	source, err := h.Source()
	if err != nil {
		return nil, err
	}
	return config.Compile(source)
}

// Delegate creates a delegation and its token, unless the terms name an
// account, task or checkpoint that does not exist.
func (h *Home) Delegate(ctx context.Context, terms identity.Terms, actor string) (*identity.Delegation, string, error) {
	revision, err := h.Serving(ctx)
	if err != nil {
		return nil, "", err
	}
	if revision.Account(terms.Account) == nil {
		return nil, "", fmt.Errorf("there is no account %q that is active; see `postern account list`, or add it under `accounts` and run `postern apply`", terms.Account)
	}
	if name := terms.Scope.Task; name != "" && revision.Tasks[name] == nil {
		return nil, "", fmt.Errorf("there is no task %q that is active; add it under `tasks` and run `postern apply`", name)
	}
	for _, pattern := range terms.Scope.Checkpoints {
		if !slices.ContainsFunc(revision.Catalog.All(), func(c *catalog.Checkpoint) bool { return resource.Glob(pattern, c.ID()) }) {
			return nil, "", fmt.Errorf("%q matches no pinned checkpoint; a pattern looks like shop/refund or shop/*", pattern)
		}
	}
	return h.Identity.Delegate(ctx, terms, actor)
}
