package admin

import (
	"context"
	"strconv"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/home"
)

// Applied is a revision, with what the audit log still holds of how it came about.
type Applied struct {
	authority.Applied
	Actor    string `json:"actor"`
	Restores int64  `json:"restores,omitzero"` // the revision that it is a copy of
	Active   bool   `json:"active"`
}

// History lists every revision, oldest first.
func History(ctx context.Context, h *home.Home) ([]Applied, error) {
	stored, err := h.Authority.History(ctx)
	if err != nil {
		return nil, err
	}
	records := map[int64]audit.Record{}
	for _, action := range []string{"apply", "rollback"} {
		for e, err := range h.Log.Search(ctx, audit.Filter{Kind: audit.Admin, Action: action}) {
			if err != nil {
				return nil, err
			}
			records[e.Revision] = e.Record
		}
	}
	history := make([]Applied, len(stored))
	for i, r := range stored {
		restores, _ := strconv.ParseInt(records[r.Number].Detail["restores"], 10, 64) // absent from an apply
		history[i] = Applied{r, records[r.Number].Actor, restores, i == len(stored)-1}
	}
	return history, nil
}
