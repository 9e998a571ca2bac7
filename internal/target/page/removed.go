package page

import (
	"slices"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/store"
)

// EndRemoved ends the connections of each origin that its service no longer lists.
func EndRemoved(tx *store.Tx, before, after *config.File, actor string) (err error) {
	for name, was := range before.Services {
		if was.Page == nil {
			continue
		}
		for _, origin := range was.Page.Origins {
			if now := after.Services[name]; err == nil && (now == nil || now.Page == nil || !slices.Contains(now.Page.Origins, origin)) {
				err = end(tx, "origin_removed", actor, `c.service = $1 AND c.origin = $2`, name, origin)
			}
		}
	}
	return err
}
