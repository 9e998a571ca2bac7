package fleet

import (
	"context"
	"time"

	"github.com/postern/postern/internal/target"
)

// timed bounds a call by the service's time limit. The time that its caller takes to answer a question does not count:
// the limit starts again with each answer.
func timed(ctx context.Context, timeout time.Duration, r *target.Request) (context.Context, context.CancelFunc, *target.Request) {
	if r.Client.Capabilities == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		return ctx, cancel, r
	}
	ctx, cancel := context.WithCancelCause(ctx)
	clock := time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	paused := *r
	paused.Client.Ask = func(requests []byte) ([]byte, error) {
		clock.Stop()
		defer clock.Reset(timeout)
		return r.Client.Ask(requests)
	}
	return ctx, func() { clock.Stop(); cancel(nil) }, &paused
}
