package home

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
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
	if err := checkScope(revision, terms.Scope); err != nil {
		return nil, "", err
	}
	return h.Identity.Delegate(ctx, terms, actor)
}

// Narrow narrows delegations, unless by names a checkpoint that does not
// exist: a misspelling would take more than was meant, and for good.
func (h *Home) Narrow(ctx context.Context, which identity.Selection, by policy.Scope, actor string) ([]*identity.Delegation, error) {
	revision, err := h.Serving(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkScope(revision, by); err != nil {
		return nil, err
	}
	return h.Identity.Narrow(ctx, which, by, actor)
}

func checkScope(revision *config.Revision, scope policy.Scope) error {
	if name := scope.Task; name != "" && revision.Tasks[name] == nil {
		return evidence.Refusal(fmt.Sprintf("there is no task %q that is active; add it under `tasks` and run `postern apply`", name))
	}
	for _, pattern := range scope.Checkpoints {
		if !slices.ContainsFunc(revision.Catalog.All(), func(c *catalog.Checkpoint) bool { return resource.Glob(pattern, c.ID()) }) {
			return evidence.Refusal(fmt.Sprintf("%q matches no pinned checkpoint; a pattern looks like shop/refund or shop/*", pattern))
		}
	}
	return nil
}
