package store

import (
	"context"
	"errors"
)

// IsDown reports whether a write failed through the database, and not because
// its caller gave up, its job refused or the queue was full.
func IsDown(err error) bool {
	return (errors.Is(err, ErrNotStored) || errors.Is(err, ErrUnknown)) && !errors.Is(err, context.Canceled) && !errors.Is(err, errClosed)
}
