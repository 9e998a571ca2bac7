package home

import (
	"context"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
)

// Erase erases a data subject from the alerts, which name no resource, and from the audit
// log, and returns the number of records. docs/audit.md lists what stays elsewhere.
func (h *Home) Erase(ctx context.Context, subject audit.Subject, actor string) (int64, error) {
	if subject.Account != "" && subject.Resource == "" {
		// First, since the log's erasure ends by overwriting the freed space.
		if err := h.Store.Write(ctx, func(tx *store.Tx) error { return alert.Erase(tx, subject.Account) }); err != nil {
			return 0, err
		}
	}
	return h.Log.Erase(ctx, subject, actor)
}
