// Package history gives a store a past. Writing it straight in takes a tenth of the time of making the calls.
package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
)

// Fill adds delegations of the account "me", and the audit records of a day of calls.
func Fill(ctx context.Context, where home.Options, records, delegations int) error {
	h, err := home.Open(ctx, where)
	if err != nil {
		return err
	}
	return errors.Join(delegate(ctx, h, delegations), record(ctx, h, records), h.Close())
}

// Command is the handle of one of those calls.
func Command(call int) string { return fmt.Sprintf("cmd_%026d", call) }

func delegate(ctx context.Context, h *home.Home, count int) error {
	var group errgroup.Group
	group.SetLimit(256)
	for i := range count {
		group.Go(func() error {
			_, _, err := h.Identity.Delegate(ctx, identity.Terms{Account: "me", Agent: fmt.Sprint("agent-", i)}, "bench")
			return err
		})
	}
	return group.Wait()
}

func record(ctx context.Context, h *home.Home, count int) (err error) {
	const perCommit, day = 64, 24 * time.Hour
	start := time.Now().Add(-day)
	for from := 0; from < count && err == nil; from += perCommit {
		err = h.Store.Write(ctx, func(tx *store.Tx) error {
			for i := from; i < min(from+perCommit, count); i++ {
				call := i / 2
				r := &audit.Record{
					Kind: audit.Decision, Time: start.Add(day / time.Duration(count) * time.Duration(i)), Action: "invoke", Outcome: "allowed",
					Command: Command(call), Trace: fmt.Sprintf("%032x", call), Account: "me", Agent: fmt.Sprint("agent-", call%5),
					Service: "shop", Checkpoint: "shop/refund@1", Digest: fmt.Sprintf("%064x", call), Mode: "automatic",
					Resources: []string{fmt.Sprintf("customers/%d/orders/%d", call%100, call)},
				}
				if call%1000 == 1 {
					r.Outcome = "denied"
				} else if i%2 == 1 {
					r.Kind, r.Outcome = audit.Outcome, "succeeded"
				}
				audit.Append(tx, r)
			}
			return nil
		})
	}
	return err
}
