package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/target"
)

// Listing gives the resources that a service listed at its last check, or nil. If a check is due, it waits for it
// until ctx ends.
func (f *Fleet) Listing(ctx context.Context, service, account string) *target.Listing {
	s := (*f.services.Load())[service].listing(ctx, account)
	if s == nil {
		return nil
	}
	for needed := s.doubts.Load(); ; {
		v := s.view.Load()
		if v.covers >= needed {
			return v.listing
		}
		select {
		case <-v.replaced:
		case <-ctx.Done():
			return v.listing
		}
	}
}

// Relisted is closed when some service next lists other resources.
func (f *Fleet) Relisted() <-chan struct{} {
	f.relisted.CompareAndSwap(nil, new(make(chan struct{})))
	return *f.relisted.Load()
}

// takeListing completes a view that is about to be published, and returns what announces it. Where resources come and
// go, so do their titles and descriptions. Agents see the pinned ones regardless, so that is no drift.
func (s *service) takeListing(v *view, listing *target.Listing, pins map[string]pin) (announce func()) {
	if v.listing = listing; listing == nil {
		return func() {}
	}
	for _, pin := range pins {
		if uri, ok := strings.CutPrefix(pin.name, "resource:"); ok && listing.Entries[uri] != nil && (listing.ComeAndGo || v.live[pin.name] == "") {
			v.live[pin.name] = pin.fingerprint
		}
	}
	before := s.view.Load().listing
	return func() {
		if before == nil && len(listing.URIs) > 0 || before != nil && !slices.Equal(before.URIs, listing.URIs) {
			if waiting := s.fleet.relisted.Swap(new(make(chan struct{}))); waiting != nil {
				close(*waiting)
			}
		}
	}
}
