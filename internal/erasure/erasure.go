// Package erasure removes one data subject from every table that holds anything of theirs, and from the audit log.
// docs/audit.md lists what stays.
package erasure

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/page"
)

// Erase returns the number of audit records that it erased. The log comes last: it tells which commands were on a
// resource, so a run that was cut short can be repeated, and it takes the records of what the erasure itself ends.
func Erase(ctx context.Context, h *home.Home, subject audit.Subject, actor string) (count int64, err error) {
	switch {
	case subject.Account != "" && subject.Resource == "":
		err = eraseAccount(ctx, h, subject.Account, actor)
	case subject.Resource != "" && subject.Account == "":
		err = eraseResource(ctx, h, subject.Resource, actor)
	}
	if err != nil {
		return 0, err
	}
	return h.Log.Erase(ctx, subject, actor)
}

func eraseAccount(ctx context.Context, h *home.Home, name, actor string) error {
	revision, err := h.Serving(ctx)
	if err != nil {
		return err
	}
	if _, declared := revision.Accounts[name]; declared {
		return fmt.Errorf("nothing was erased, since the account %q is still declared; remove it from postern.yaml and run `postern apply` first", name)
	}
	err = h.Store.Write(ctx, func(tx *store.Tx) error {
		// In this order, since the earlier find their rows through those of the later.
		for _, erase := range []func() error{
			func() error { return passkey.EraseAccount(tx, name) },
			func() error { return h.Evidence.EraseAccount(tx, name, actor) },
			func() error { return command.EraseAccount(tx, name) },
			func() error { return page.EraseAccount(tx, name, actor) },
			func() error { return flow.EraseAccount(tx, name) },
			func() error { return h.Identity.EraseAccount(tx, name, actor) },
			func() error { return alert.EraseAccount(tx, name) },
			func() error { return notice.EraseAccount(tx, name) },
		} {
			if err := erase(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(
		h.Evidence.EraseVotes(ctx, name),
		alias.New(h.Store, h.Keys).Erase(ctx, func(o alias.Owner, _ string) bool { return o.Account == name }),
	)
}

// step is how many commands one commit erases, since it holds up calls.
const step = 50

func eraseResource(ctx context.Context, h *home.Home, resource, actor string) error {
	var commands []string
	flush := func() error {
		defer func() { commands = commands[:0] }()
		return h.Store.Write(ctx, func(tx *store.Tx) error {
			for _, id := range commands {
				if err := errors.Join(evidence.EraseCommand(tx, id, actor), command.Erase(tx, id)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for entry, err := range h.Log.Search(ctx, audit.Filter{Kind: audit.Decision, Resource: resource}) {
		if commands = append(commands, entry.Command); err == nil && len(commands) == step {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	within := h.Log.Within(resource)
	return errors.Join(
		flush(), flow.EraseResources(ctx, h.Store, within),
		alias.New(h.Store, h.Keys).Erase(ctx, func(_ alias.Owner, record string) bool { return within(record) }),
	)
}
