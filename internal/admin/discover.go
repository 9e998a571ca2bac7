package admin

import (
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/fleet"
	"github.com/postern/postern/internal/target/page"
)

// Starting more children than this together would make each miss its time limit on a laptop.
const discoveries = 8

// Discovery is what one service publishes, or why that is not known.
type Discovery struct {
	target.Offer
	Err error
}

// Discover asks the named services what they publish, side by side, and tells of each as it answers.
func Discover(ctx context.Context, h *home.Home, file *config.File, names []string, secrets map[string]string, o Operator) map[string]Discovery {
	options := h.Targets(slog.New(slog.DiscardHandler), func(name string) (string, bool) {
		value, ok := secrets[name]
		return value, ok
	})
	options.Account = o.As
	var (
		mu    sync.Mutex
		found = map[string]Discovery{}
		group errgroup.Group
	)
	discover := func(name string) (target.Offer, error) {
		if service := file.Services[name]; service != nil && service.Page != nil {
			offer, err := page.Discover(ctx, h.Store, h.Keys, h.Dir(), name, service.Page)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				o.Say("  %s is read from %s", name, offer.Instance)
			}
			return offer, err
		}
		return fleet.Discover(ctx, name, file, options)
	}
	o.Say("Asking %s for what is published...", Count(len(names), "service"))
	group.SetLimit(discoveries)
	for _, name := range names {
		group.Go(func() error {
			offer, err := discover(name)
			mu.Lock()
			defer mu.Unlock()
			found[name] = Discovery{offer, err}
			if err != nil {
				o.Say("  [%d/%d] %s FAILED: %s", len(found), len(names), name, err)
			} else {
				o.Say("  [%d/%d] %s: %s", len(found), len(names), name, Count(len(offer.Checkpoints), "checkpoint"))
			}
			for _, note := range offer.Notes {
				o.Say("        %s", note)
			}
			for _, skipped := range offer.Skipped {
				o.Say("        %s is left out: %s", skipped.Name, skipped.Reason)
			}
			return nil
		})
	}
	_ = group.Wait() // each error is in its Discovery
	return found
}
