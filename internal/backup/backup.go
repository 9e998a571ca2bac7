// Package backup copies a store into one file and back. The file is an SQLite
// database whatever the store is, so it also moves a store from one kind to
// the other. It does not hold the root key.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/postern/postern/internal/assertion"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/native"
)

// Take writes a consistent copy of the store to a new file, while servers go on.
func Take(ctx context.Context, h *home.Home, file, actor string) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists, and a backup never overwrites; name a new file", file)
	}
	err := h.Store.Write(ctx, func(tx *store.Tx) error {
		audit.Done(tx, &audit.Record{Action: "backup", Actor: actor})
		return nil
	})
	if err != nil {
		return err
	}
	// The file gets its name only when it is whole.
	return inScratch(filepath.Dir(file), func(scratch string) error {
		if err := withStore(ctx, scratch, func(s *store.Store) error { return store.Copy(ctx, h.Store, s) }); err != nil {
			return err
		}
		return os.Rename(scratch, file)
	})
}

// Restore fills an unused store from a backup. Authority is ended in a scratch
// copy first, so the store never holds it, not even after a crash half way.
func Restore(ctx context.Context, paths home.Paths, file, actor string) error {
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return err
	}
	return inScratch(paths.State, func(scratch string) error {
		if err := copyFile(file, scratch); err != nil {
			return err
		}
		return withStore(ctx, scratch, func(from *store.Store) error {
			if err := disarm(ctx, paths, from, actor); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			return withStore(ctx, paths.Store, func(to *store.Store) error {
				if used, err := isUsed(ctx, to); used || err != nil {
					return errors.Join(err, errors.New("this store holds records, and a restore never overwrites them. "+
						"Stop Postern and move the store away, or name a new one with --store"))
				}
				return store.Copy(ctx, from, to)
			})
		})
	})
}

// disarm leaves a backup's records and takes away all that could run a call.
// What was revoked or used up since the backup was taken is not known.
func disarm(ctx context.Context, paths home.Paths, s *store.Store, actor string) error {
	if used, err := isUsed(ctx, s); !used {
		return errors.Join(err, errors.New("this is not a backup of Postern"))
	}
	h, err := home.On(ctx, paths, s)
	if err != nil {
		return err
	}
	revision, err := h.Serving(ctx)
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *store.Tx) error {
		audit.Done(tx, &audit.Record{
			Action: "restore", Actor: actor,
			Reason: "log_break", // whatever followed the record before this one is lost
		})
		return errors.Join(
			authority.PauseIn(tx, authority.Everything, actor),
			command.MarkRestored(tx, revision.Limits.ReplayWindow), // first, or what was pending would be told as refused
			native.RevokeAll(tx),
			evidence.EndAll(tx, actor),
			identity.EndAll(tx, actor),
			assertion.Withdraw(tx),
		)
	})
}

func isUsed(ctx context.Context, s *store.Store) (used bool, err error) {
	err = s.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM audit_batches)`).Scan(&used)
	return used, err
}

func withStore(ctx context.Context, location string, use func(*store.Store) error) error {
	s, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

func inScratch(parent string, use func(file string) error) error {
	dir, err := os.MkdirTemp(parent, ".postern-backup-")
	if err != nil {
		return err
	}
	return errors.Join(use(filepath.Join(dir, "store.db")), os.RemoveAll(dir))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	destination, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Close())
}
