package home

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/target/native"
)

// Registry is what native services have published.
func (h *Home) Registry() *native.Registry { return native.NewRegistry(h.Store) }

// EnrolPublisher makes the token with which a native service publishes.
func (h *Home) EnrolPublisher(ctx context.Context, service, actor string) (string, error) {
	revision, err := h.Serving(ctx)
	if err != nil {
		return "", err
	}
	if s := revision.Services[service]; s == nil || s.Native == nil {
		return "", fmt.Errorf("there is no native service %q; add it under `services` with `native: {url: ...}`, and run `postern apply`", service)
	}
	return h.Registry().Enrol(ctx, service, actor)
}
