package page

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
)

// ErrNothingToCapture means that a service has neither a manifest nor a connected tab.
var ErrNothingToCapture = errors.New("it has no manifest, and no tab is connected to capture one from; " +
	"run `postern apply` and `postern serve`, open the page, press Connect, and pin again")

// Discover reports what a page service publishes: its manifest, read from dir, or else what a connected tab declares.
func Discover(ctx context.Context, s *store.Store, keys *keyring.Ring, dir, service string, settings *config.Page) (target.Offer, error) {
	var raw []byte
	var err error
	source := settings.Manifest
	if source == "" {
		raw, source, err = Capture(ctx, s, keys, service)
	} else if filepath.IsAbs(source) {
		raw, err = os.ReadFile(source)
	} else {
		raw, err = os.ReadFile(filepath.Join(dir, source))
	}
	if err != nil {
		return target.Offer{}, err
	}
	m, err := ParseManifest(raw)
	if err != nil {
		return target.Offer{}, fmt.Errorf("%s is not a manifest: %w; see docs/pages.md", source, err)
	}
	return target.Offer{Checkpoints: m.Published(), Instance: source}, nil
}

// Capture returns the manifest of the service's tab that was used last, and whose tab that is.
func Capture(ctx context.Context, s *store.Store, keys *keyring.Ring, service string) (manifest []byte, source string, err error) {
	var id, account, origin string
	now := time.Now()
	err = s.QueryRow(ctx, `SELECT t.id, c.account, c.origin, t.manifest `+liveTabs+` AND c.service = $3 ORDER BY t.used DESC LIMIT 1`,
		now.UnixMilli(), now.Add(-silence).UnixMilli(), service).Scan(&id, &account, &origin, &manifest)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, "", ErrNothingToCapture
	} else if err != nil {
		return nil, "", err
	}
	manifest, err = keys.Open("page manifest "+id, manifest)
	return manifest, fmt.Sprintf("the tab of account %s at %s", account, origin), err
}
