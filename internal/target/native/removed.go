package native

import (
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/store"
)

// RevokeRemoved ends the token of each service that is no longer a native one.
func RevokeRemoved(tx *store.Tx, before, after *config.File, actor string) error {
	for name, was := range before.Services {
		if now := after.Services[name]; was.Native == nil || now != nil && now.Native != nil {
			continue
		}
		ended, err := tx.Exec(`DELETE FROM publishers WHERE service = $1`, name)
		if err != nil {
			return err
		}
		if ended > 0 {
			audit.Done(tx, &audit.Record{Action: "publisher.revoke", Actor: actor, Service: name})
		}
	}
	return nil
}
