package notice

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// Direct sends a notice from memory, for when the store cannot take it, and reports whether any webhook
// that wants it still lacks it. While one does, calling it again tries only those, under the same id, and no
// more often than every few seconds. One goroutine may call it.
func (s *Sender) Direct(ctx context.Context, n Notice, settings Settings) error {
	d := &s.direct
	if d.id == "" || time.Since(d.created) > maxBackoff {
		body, err := json.Marshal(n)
		if err != nil {
			return err
		}
		*d = direct{queued: queued{id: "msg_" + rand.Text(), body: string(body), created: time.Now()}, reached: new(sync.Map)}
	} else if time.Now().Before(d.due) {
		return errUndelivered
	}
	var sending sync.WaitGroup
	for name, hook := range settings.Webhooks {
		if _, reached := d.reached.Load(name); !reached && hook.Wants(n.Type) {
			sending.Go(func() {
				if err := d.sendTo(ctx, name, settings); err != nil {
					s.log.Warn("a notice was not delivered", "webhook", name, "error", err)
				} else {
					d.reached.Store(name, true)
				}
			})
		}
	}
	sending.Wait()
	for name, hook := range settings.Webhooks {
		if _, reached := d.reached.Load(name); !reached && hook.Wants(n.Type) {
			d.attempts, d.due = d.attempts+1, time.Now().Add(time.Second<<min(d.attempts, 6))
			return errUndelivered
		}
	}
	*d = direct{}
	return nil
}

var errUndelivered = errors.New("a webhook has not taken the notice")

type direct struct {
	queued
	due     time.Time
	reached *sync.Map // names of webhooks
}
