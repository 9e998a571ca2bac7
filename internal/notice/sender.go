package notice

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/store"
)

const (
	// lease is how long other nodes leave a notice to the one that is sending
	// it. After a crash it is sent again once this has passed.
	lease      = 30 * time.Second
	maxBackoff = time.Hour
	giveUp     = 3 * 24 * time.Hour
)

// Settings are what a node knows of the webhooks at one epoch.
type Settings struct {
	Epoch    int64
	Webhooks map[string]*config.Webhook
	Secret   func(name string) (string, bool)
	Origin   string // of the console
}

// Sender delivers stored notices. Every node runs one.
type Sender struct {
	store   *store.Store
	log     *slog.Logger
	busy    sync.Map // names of the webhooks being sent to
	sending sync.WaitGroup
	direct  direct
}

// NewSender returns a sender of the notices in s.
func NewSender(s *store.Store, log *slog.Logger) *Sender { return &Sender{store: s, log: log} }

// Wait returns when all sending has ended, which ending its context brings about.
func (s *Sender) Wait() { s.sending.Wait() }

// Look starts sending what is due, to each webhook apart so that a dead one
// holds up no other. It is to be called about once a second.
func (s *Sender) Look(ctx context.Context, settings Settings) error {
	names, err := store.Collect(store.One[string])(s.store.Query(ctx, `SELECT DISTINCT webhook FROM notices WHERE due <= $1`, time.Now().UnixMilli()))
	for _, name := range names {
		if settings.Webhooks[name] == nil {
			if err := s.store.Write(ctx, func(tx *store.Tx) error { return route(tx, name, settings) }); err != nil {
				return err
			}
		} else if _, busy := s.busy.LoadOrStore(name, true); !busy {
			s.sending.Go(func() {
				defer s.busy.Delete(name)
				if err := s.drain(ctx, name, settings); err != nil && ctx.Err() == nil {
					s.log.Warn("a notice was not delivered", "webhook", name, "error", err)
				}
			})
		}
	}
	return err
}

func due(tx *store.Tx, webhook string, limit int) ([]queued, error) {
	return store.Collect(func(row store.Row) (q queued, err error) {
		var created int64
		err = row.Scan(&q.id, &q.body, &created, &q.attempts)
		q.created = time.UnixMilli(created)
		return q, err
	})(tx.Query(`SELECT id, body, created, attempts FROM notices WHERE webhook = $1 AND due <= $2 ORDER BY due LIMIT $3`, webhook, tx.Now().UnixMilli(), limit))
}

func (q queued) remove(tx *store.Tx, webhook string) error {
	_, err := tx.Exec(`DELETE FROM notices WHERE id = $1 AND webhook = $2`, q.id, webhook)
	return err
}

func (q queued) postpone(tx *store.Tx, webhook string, by time.Duration) error {
	_, err := tx.Exec(`UPDATE notices SET due = $1, attempts = $2 WHERE id = $3 AND webhook = $4`, tx.Now().Add(by).UnixMilli(), q.attempts+1, q.id, webhook)
	return err
}

// route copies new notices for the webhooks that want them, and drops those of
// a webhook that is no longer configured.
func route(tx *store.Tx, from string, settings Settings) error {
	if tx.Epoch() != settings.Epoch { // there may be a webhook that this node has not heard of
		return nil
	}
	waiting, err := due(tx, from, 200)
	for _, q := range waiting {
		n, err := q.notice()
		for name, hook := range settings.Webhooks {
			if err == nil && from == unrouted && hook.Wants(n.Type) {
				err = enqueue(tx, q, name)
			}
		}
		if err == nil {
			err = q.remove(tx, from)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// drain sends a webhook's due notices, and stops at the first that fails.
func (s *Sender) drain(ctx context.Context, name string, settings Settings) error {
	for ctx.Err() == nil {
		var claimed []queued
		err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
			if claimed = nil; tx.Epoch() != settings.Epoch {
				return nil
			}
			if claimed, err = due(tx, name, 1); len(claimed) == 0 {
				return err
			}
			return claimed[0].postpone(tx, name, lease)
		})
		if len(claimed) == 0 || err != nil {
			return err
		}
		q := claimed[0]
		failure := q.sendTo(ctx, name, settings)
		err = s.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return q.conclude(tx, name, failure) })
		if err := errors.Join(failure, err); err != nil {
			return err
		}
	}
	return nil
}

func (q queued) sendTo(ctx context.Context, name string, settings Settings) error {
	hook, err := settings.Webhooks[name].Expand(settings.Secret)
	if err != nil {
		return err
	}
	return q.send(ctx, hook, settings.Origin)
}

func (q queued) conclude(tx *store.Tx, webhook string, failure error) error {
	if failure != nil {
		if tx.Now().Sub(q.created) < giveUp {
			return q.postpone(tx, webhook, min(time.Second<<min(q.attempts, 12), maxBackoff))
		}
		audit.Append(tx, &audit.Record{Kind: audit.Admin, Action: "notice.send", Outcome: "failed", Detail: map[string]string{"webhook": webhook, "notice": q.id}})
	}
	return q.remove(tx, webhook)
}
