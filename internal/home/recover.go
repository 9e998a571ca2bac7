package home

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/identity"
)

// Recover tells an operator what became of a request key, and closes it if no
// call has used it. A misspelt agent is an error, not "never accepted".
func (h *Home) Recover(ctx context.Context, account, agent, key, actor string) (*command.Command, error) {
	delegations, err := h.Identity.List(ctx, identity.Selection{Account: account, Agent: agent})
	if err != nil {
		return nil, err
	}
	if len(delegations) == 0 || account == "" || agent == "" {
		return nil, fmt.Errorf("account %q has never delegated to an agent %q", account, agent)
	}
	revision, err := h.Serving(ctx)
	if err != nil {
		return nil, err
	}
	return h.Commands.Recover(ctx, account, agent, key, revision.Limits.ReplayWindow, actor)
}
