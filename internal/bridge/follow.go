package bridge

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const (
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
				b.missed(nil, b.restore(ctx))
			}
		}, func(message []byte) {
			switch method, _ := payload.String(payload.Get(message, "method")); method {
			case "": // Postern's goodbye, which is not the subscription's end
			case "notifications/subscriptions/acknowledged":
				if !acknowledged {
					b.write(message)
				}
				acknowledged = true
				if params := payload.Get(message, "params"); again {
					b.missed(payload.Delete(params, "notifications"), payload.Get(params, "notifications"))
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

// restore asks again for the log level and subscriptions of the older era, which
// a restart has lost. It returns what the client listens for, as the newer era says it.
func (b *bridge) restore(ctx context.Context) (filter []byte) {
	b.mu.Lock()
	standing := maps.Clone(b.standing)
	b.mu.Unlock()
	var uris [][]byte
	for uri, m := range standing {
		// If this fails, so does the stream, and both are tried again.
		_ = b.exchange(ctx, m, nil, func(reply []byte) {
			if uri != "" && payload.Get(reply, "result") != nil {
				uris = append(uris, payload.AppendString(nil, uri))
			}
		})
	}
	return fmt.Appendf(nil, `{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":[%s]}`, bytes.Join(uris, []byte(",")))
}

// missed sends every notice that a filter asks for.
func (b *bridge) missed(params, filter []byte) {
	for _, list := range []string{"tools", "prompts", "resources"} {
		if string(payload.Get(filter, list+"ListChanged")) == "true" {
			b.write(mcpwire.AppendRequest(nil, nil, "notifications/"+list+"/list_changed", params))
		}
	}
	for uri := range payload.Elements(payload.Get(filter, "resourceSubscriptions")) {
		b.write(mcpwire.AppendRequest(nil, nil, "notifications/resources/updated", payload.Set(params, "uri", uri)))
	}
}
