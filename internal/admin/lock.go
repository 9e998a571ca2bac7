package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/store"
)

// pinned reads the lock file. If that is gone, the active revision's copy stands in, so that changes still show as
// changes.
func pinned(ctx context.Context, h *home.Home, lock []byte) (c *catalog.Catalog, restored bool, err error) {
	if len(lock) == 0 {
		_, active, err := h.Authority.Active(ctx)
		if err != nil && !errors.Is(err, authority.ErrNoRevision) {
			return nil, false, err
		}
		lock, restored = active.Lock, len(active.Lock) > 0
	}
	if c, err = catalog.ParseLock(lock); err != nil {
		return nil, false, fmt.Errorf("%s: %w. Restore it, or delete it and pin again", h.Lock, err)
	}
	return c, restored, nil
}

// Accept records the pins and writes the lock file. After a crash between the two, the log tells of a pin that must be
// made again; no pin is ever without its record.
func (p *Proposal) Accept(ctx context.Context, h *home.Home, actor string) error {
	if now, err := h.Source(); err != nil || !now.Equal(p.source) {
		return cmp.Or(err, errors.New("the files changed meanwhile, so nothing was pinned; run the command again"))
	}
	err := h.Store.Write(ctx, func(tx *store.Tx) error {
		for _, c := range p.Fresh() {
			audit.Done(tx, &audit.Record{
				Action: "pin", Actor: actor, Service: c.Service, Checkpoint: c.Ref(),
				Detail: map[string]string{"version_digest": c.Digest},
			})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return replaceFile(h.Lock, p.Catalog.Lock())
}

// replaceFile leaves the old content or the new, never a part.
func replaceFile(path string, content []byte) error {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".postern.lock.*")
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}
