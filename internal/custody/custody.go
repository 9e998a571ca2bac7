// Package custody does for the audit log's owner what postern.yaml schedules: it prunes old records,
// and sends signed heads elsewhere. Every node looks, and one of them does each turn.
package custody

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/store"
)

const pruneEvery = time.Hour

// Keeper runs the schedule on one node.
type Keeper struct {
	Home   *home.Home
	Alerts *alert.Watch
	Log    *slog.Logger
	// Settings gives those of the revision that the node serves, and their epoch.
	Settings func() (config.Audit, int64)
}

// Prune deletes the records from before a time, but none from the start of a break-glass that awaits
// its review. It returns their number, and the id of the break-glass that held it back, if one did.
func Prune(ctx context.Context, h *home.Home, before time.Time, actor string) (count int64, heldBy string, err error) {
	unsettled, err := h.Evidence.UnsettledOpenings(ctx)
	if err != nil {
		return 0, "", err
	}
	if len(unsettled) > 0 && unsettled[0].Created.Before(before) {
		before, heldBy = unsettled[0].Created, unsettled[0].ID
	}
	count, err = h.Log.Prune(ctx, before, actor)
	return count, heldBy, err
}

// Prune prunes the log if that is due.
func (k *Keeper) Prune(ctx context.Context) error {
	settings, epoch := k.Settings()
	if settings.Retention == 0 {
		return nil
	}
	return k.inTurn(ctx, "retention", pruneEvery, epoch, func() error {
		_, _, err := Prune(ctx, k.Home, time.Now().Add(-settings.Retention), "retention")
		return err
	})
}

// SendHead sends the log's signed head if that is due.
func (k *Keeper) SendHead(ctx context.Context) error {
	settings, epoch := k.Settings()
	to := settings.Heads
	if to == nil {
		return nil
	}
	return k.inTurn(ctx, "heads", to.Every, epoch, func() error {
		head, err := k.Home.Log.Head(ctx)
		if err != nil {
			return err
		}
		if to.Folder != "" {
			err = save(k.Home.Beside(to.Folder), head)
		}
		if to.Webhook == "" {
			return err
		}
		n := notice.Notice{Type: "audit.head", Text: "A signed head of the audit log.", Page: "/console/audit", Data: map[string]string{"head": string(head)}}
		return errors.Join(err, k.Home.Store.Write(ctx, func(tx *store.Tx) error { return notice.PostTo(tx, n, to.Webhook) }))
	})
}

// save adds a file and never changes one, so the folder can be write-once. It makes no folder: an absent
// one may be a mount that has gone. The name follows from the head, so an idle log adds nothing.
func save(folder string, head []byte) error {
	sum := sha256.Sum256(head)
	name := filepath.Join(folder, fmt.Sprintf("postern-%x.head", sum[:12]))
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(head)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(name) // half a head would fail every check
	}
	return err
}

// inTurn runs a job unless some node has begun it within the period. A job that fails is an alert, and waits for its next turn.
func (k *Keeper) inTurn(ctx context.Context, job string, period time.Duration, epoch int64, run func() error) error {
	const taken = `SELECT EXISTS (SELECT 1 FROM schedule WHERE job = $1 AND started > $2 AND started < $3)`
	// A time far ahead is from a wrong clock, and must not stop the schedule.
	isTaken := func(from store.Querier) (bool, error) {
		now := time.Now()
		return store.One[bool](from.QueryRow(ctx, taken, job, now.Add(-period).UnixMilli(), now.Add(period).UnixMilli()))
	}
	skip, err := isTaken(k.Home.Store)
	if skip || err != nil {
		return err
	}
	err = k.Home.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if skip, err = isTaken(tx.Reader()); skip || err != nil || tx.Epoch() != epoch {
			skip = true
			return err
		}
		_, err = tx.Exec(`INSERT INTO schedule (job, started) VALUES ($1, $2) ON CONFLICT (job) DO UPDATE SET started = $2`, job, tx.Now().UnixMilli())
		return err
	})
	if skip || err != nil {
		return err
	}
	if err := run(); err != nil && ctx.Err() == nil {
		k.Log.Error("the audit log's schedule failed", "job", job, "error", err)
		k.Alerts.Note(alert.Cause{Kind: alert.AuditFailure, About: job}, 1)
	}
	return nil
}
