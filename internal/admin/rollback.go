package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
)

// Rollback shows how an earlier revision differs from the active one, and applies it again under a new number. 0 stands
// for the one before the active one. Tokens, grants, disabled accounts, pauses and drift are no part of a revision.
func Rollback(ctx context.Context, h *home.Home, number int64, writeFiles bool, o Operator) error {
	current, active, err := h.Authority.Active(ctx)
	switch {
	case err != nil:
		return err
	case number == 0 && current == 1:
		return errors.New("revision 1 is the only one, so there is none to go back to")
	case number == 0:
		number = current - 1
	}
	revision, err := Stored(ctx, h, number)
	if err != nil {
		return err
	}
	if problems := append(schemaProblems(revision), folderProblems(h.Paths, revision.File)...); problems != nil {
		return fmt.Errorf("revision %d can no longer be used:\n%w", number, problems)
	}
	if active.Equal(revision.Source) {
		o.Say("Revision %d is the same as the active one, number %d.", number, current)
	} else if err := restore(ctx, h, current, active, number, revision, o); err != nil {
		return err
	}
	return settleFiles(h.Paths, number, revision.Source, writeFiles, o)
}

func restore(ctx context.Context, h *home.Home, current int64, active config.Source, number int64, revision *config.Revision, o Operator) error {
	o.Say("From revision %d back to revision %d:\n", current, number)
	if err := showChange(ctx, h, active, revision, o); err != nil {
		return err
	}
	o.Say("What was revoked, used, disabled or paused stays so. A version that its service no longer publishes is refused as drift.")
	if err := o.confirm(fmt.Sprintf("Restore revision %d?", number)); err != nil {
		return err
	}
	restored, err := h.Authority.Replace(ctx, current, revision, number, o.Name)
	if err == nil {
		o.Say("Revision %d, a copy of revision %d, is active on every node.", restored, number)
	}
	return err
}

// settleFiles says what the files now are to the active revision or, if asked, makes them the same.
func settleFiles(paths home.Paths, number int64, active config.Source, write bool, o Operator) error {
	files, err := paths.Source()
	switch {
	case err == nil && files.Equal(active):
		o.Say("The files are the same as it.")
		return nil
	case !write:
		o.Say("The files were not changed, so `postern apply` would undo this. Correct them, or replace them with `postern rollback %d --write-files`.", number)
		return nil
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return err
	}
	kept, err := os.MkdirTemp(paths.State, "replaced-") // they may hold edits that no revision has
	if err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(filepath.Join(kept, config.ConfigName), files.Config, 0o600), os.WriteFile(filepath.Join(kept, config.LockName), files.Lock, 0o600))
	if err == nil {
		err = errors.Join(replaceFile(paths.Config, active.Config), replaceFile(paths.Lock, active.Lock))
	}
	if err != nil {
		return fmt.Errorf("the revision is active, but the files could not be replaced: %w", err)
	}
	o.Say("The files are now the same as it. What they held is in %s.", kept)
	return nil
}
