package audit

import (
	"context"

	"github.com/postern/postern/internal/store"
)

// NoteReading records that someone is about to read the log. The challenge is that of their sign-in, if they have one.
// The detail names filters and never gives their values, since a resource may be a withheld value.
func (l *Log) NoteReading(ctx context.Context, actor, challenge string, detail map[string]string) error {
	return l.store.Write(ctx, func(tx *store.Tx) error {
		Done(tx, &Record{Action: "audit.read", Actor: actor, Challenge: challenge, Detail: detail})
		return nil
	})
}
