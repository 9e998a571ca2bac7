package bridge

import (
	"context"
	"net/http"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const (
	toolsChanged = "notifications/tools/list_changed"

	firstWait, longestWait = 250 * time.Millisecond, 5 * time.Second
	// refusedWait keeps a dead token from using up its address's limit of failed authentications.
	refusedWait = time.Minute
)

// follow keeps a stream of notices open across Postern's restarts: the
// client's subscription, or with none the older era's GET. Opening one runs
// nothing, so it can be repeated. A change may have been missed while it was
// down, so the client is then told of one.
func (b *bridge) follow(ctx context.Context, listen *message) {
	var acknowledged, again bool
	for wait := firstWait; ; wait = min(2*wait, longestWait) {
		began := time.Now()
		f := b.exchange(ctx, listen, func() {
			b.forget()
			if again && listen == nil {
				b.write(mcpwire.AppendRequest(nil, nil, toolsChanged, nil))
			}
		}, func(message []byte) {
			switch method, _ := payload.String(payload.Get(message, "method")); method {
			case "": // Postern's goodbye, which is not the subscription's end
			case "notifications/subscriptions/acknowledged":
				if !acknowledged {
					b.write(message)
				}
				acknowledged = true
				if params := payload.Get(message, "params"); again && string(payload.Get(params, "notifications", "toolsListChanged")) == "true" {
					b.write(mcpwire.AppendRequest(nil, nil, toolsChanged, payload.Delete(params, "notifications")))
				}
			default:
				b.forget()
				b.write(message)
			}
		})
		again = true
		if time.Since(began) > longestWait {
			wait = firstWait
		}
		pause := wait
		if f != nil && f.status != 0 && f.status < http.StatusInternalServerError {
			if listen != nil && f.status != http.StatusTooManyRequests {
				b.report(listen, f)
				return
			}
			b.say(f.text)
			pause = refusedWait
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
