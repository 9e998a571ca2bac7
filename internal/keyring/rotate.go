package keyring

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/postern/postern/internal/store"
)

// NextVariable holds the new root key for a rotation, when the present one is in Variable.
const NextVariable = "POSTERN_NEW_KEY"

// Rotate seals the master under a new root key, and calls record in the same transaction. Running nodes are
// not affected. Unless the new key came from NextVariable, it replaces the key file and returns the file that now
// holds the old key, without which earlier backups would be lost.
//
// The new key is on disk before the commit, and Open finishes a rotation that crashed after it.
func Rotate(ctx context.Context, s *store.Store, dir string, record func(*store.Tx)) (retired string, err error) {
	root, source, err := rootKey(dir, false)
	if err != nil {
		return "", err
	}
	var next *Ring
	nextFile := filepath.Join(dir, nextKeyFile)
	switch text := os.Getenv(NextVariable); {
	case source == Variable && text == "":
		err = fmt.Errorf("the root key comes from %s, so put the new one in %s (`openssl rand -base64 32`) and keep it safe first", Variable, NextVariable)
	case source == Variable:
		next, err = parseKey(NextVariable, text)
	case text != "":
		err = fmt.Errorf("%s is set, but the root key is the file %s; unset it to have a new key made there", NextVariable, source)
	default:
		retired = source + ".retired-" + time.Now().UTC().Format("20060102T150405.000000Z")
		if err = os.Link(source, retired); err == nil {
			next, err = createKey(nextFile)
		}
	}
	if err != nil {
		return "", err
	}
	if next.master == root.master {
		return "", errors.New("the new root key is the same as the present one")
	}
	err = s.Write(ctx, func(tx *store.Tx) error {
		var sealed []byte
		if err := tx.QueryRow(selectMaster).Scan(&sealed); err != nil {
			return err
		}
		master, err := root.Open(masterContext, sealed)
		if err != nil {
			return fmt.Errorf("%s: %w", source, ErrWrongKey)
		}
		record(tx)
		_, err = tx.Exec(`UPDATE keyring SET master = $1 WHERE id = 1`, next.Seal(masterContext, master))
		return err
	})
	if err != nil {
		return "", err
	}
	if retired != "" {
		// A process that started just now may have renamed it already.
		if err := os.Rename(nextFile, source); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return retired, s.Scrub(ctx)
}
