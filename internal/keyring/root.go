package keyring

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/store"
)

const (
	// Variable names the environment variable that holds the root key, in place of the key file.
	Variable = "POSTERN_KEY"
	// TreePurpose is the purpose under which the audit log's tree is stamped in the store's head.
	TreePurpose = "audit/tree"

	keyFile       = "key"
	nextKeyFile   = "key.new" // during a rotation
	masterContext = "keyring/master"
	selectMaster  = `SELECT master FROM keyring WHERE id = 1`
)

// ErrWrongKey means that the store was made under another root key.
var ErrWrongKey = errors.New("this is not the store's root key")

// Open returns the store's ring. The root key is POSTERN_KEY, or else the file "key" in dir, which is made
// if create is set and the store is new.
func Open(ctx context.Context, s *store.Store, dir string, create bool) (*Ring, error) {
	var sealed []byte
	err := s.QueryRow(ctx, selectMaster).Scan(&sealed)
	fresh := errors.Is(err, sql.ErrNoRows)
	if err != nil && !fresh {
		return nil, fmt.Errorf("read the store's keyring: %w", err)
	}
	root, source, err := rootKey(dir, create && fresh)
	if err != nil {
		return nil, err
	}
	if fresh {
		if sealed, err = plant(ctx, s, root); err != nil {
			return nil, err
		}
	}
	master, err := root.Open(masterContext, sealed)
	if err != nil && source != Variable {
		// A rotation stopped after its commit and before its rename.
		if next, readErr := readKey(filepath.Join(dir, nextKeyFile)); readErr == nil {
			if master, err = next.Open(masterContext, sealed); err == nil {
				_ = os.Rename(filepath.Join(dir, nextKeyFile), source) // else the next start tries again
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; every node and command needs the key that the store was made with or last rotated to", source, ErrWrongKey)
	}
	return New([32]byte(master)), nil
}

// plant makes the master, unless another process just has. The empty audit log is stamped in the same commit:
// were it started later, whoever emptied the log could have Postern start it again.
func plant(ctx context.Context, s *store.Store, root *Ring) (sealed []byte, err error) {
	master := randomKey()
	err = s.Write(ctx, func(tx *store.Tx) error {
		if !tx.Plant(New(master).Stamp(TreePurpose, nil)) {
			return tx.QueryRow(selectMaster).Scan(&sealed)
		}
		sealed = root.Seal(masterContext, master[:])
		_, err := tx.Exec(`INSERT INTO keyring (id, master) VALUES (1, $1)`, sealed)
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		err = errors.New("the store has an audit log but its keyring was deleted; restore it from a backup")
	}
	return sealed, err
}

func rootKey(dir string, create bool) (root *Ring, source string, err error) {
	if text := os.Getenv(Variable); text != "" {
		root, err = parseKey(Variable, text)
		return root, Variable, err
	}
	path := filepath.Join(dir, keyFile)
	root, err = readKey(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		root, err = createKey(path)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no root key: set %s or restore the key file (for a new store, run `postern init`): %w", Variable, err)
	}
	return root, path, err
}

func readKey(path string) (*Ring, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseKey(path, string(text))
}

func parseKey(source, text string) (*Ring, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil || len(key) != 32 {
		return nil, fmt.Errorf("%s: a root key is 32 bytes in base64, as `openssl rand -base64 32` prints", source)
	}
	return New([32]byte(key)), nil
}

// createKey makes the key file, or reads the one that another process made first. The file appears whole
// or not at all, and is on disk before anything is sealed under it.
func createKey(path string) (*Ring, error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(dir, ".key-*")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	key := randomKey()
	_, err = fmt.Fprintln(f, base64.StdEncoding.EncodeToString(key[:]))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if d, err := os.Open(dir); err == nil {
		_, _ = d.Sync(), d.Close() // Windows cannot sync a folder
	}
	return readKey(path)
}

func randomKey() (key [32]byte) {
	_, _ = rand.Read(key[:]) // never fails
	return key
}
