// Package home finds and opens one installation of Postern: its files, its
// store and its key. Every command starts here.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/symlink"
	"github.com/postern/postern/internal/target/fleet"
)

// Options are what a command was told. Empty ones come from the environment,
// and then from the defaults.
type Options struct {
	Config string
	Store  string
	Create bool // make the store even though there is no configuration file yet
}

// Paths say where an installation is. All are absolute.
type Paths struct {
	Config string // postern.yaml
	Lock   string // postern.lock, beside it
	State  string // .postern, beside it
	Store  string // an SQLite file or a postgres:// URL
}

// Locate finds an installation. It never looks in the working directory,
// which an agent may be able to write to.
func Locate(o Options) (Paths, error) {
	file := cmp.Or(o.Config, os.Getenv("POSTERN_CONFIG"))
	if file == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return Paths{}, fmt.Errorf("%w; pass --config or set POSTERN_CONFIG", err)
		}
		file = filepath.Join(dir, "postern", "postern.yaml")
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return Paths{}, err
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		file = filepath.Join(file, "postern.yaml")
	}
	dir := filepath.Dir(file)
	p := Paths{Config: file, Lock: filepath.Join(dir, "postern.lock"), State: filepath.Join(dir, ".postern")}
	p.Store = cmp.Or(o.Store, os.Getenv("POSTERN_STORE"), filepath.Join(p.State, "postern.db"))
	if p.storeIsFile() {
		p.Store, err = filepath.Abs(p.Store)
	}
	return p, err
}

func (p Paths) storeIsFile() bool { return !strings.Contains(p.Store, "://") }

// Dir is the folder of the configuration.
func (p Paths) Dir() string { return filepath.Dir(p.Config) }

// Beside resolves a path that the configuration gives.
func (p Paths) Beside(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir(), path)
}

// Source reads the configuration and the lock file, which may be absent.
func (p Paths) Source() (source config.Source, err error) {
	if source.Config, err = os.ReadFile(p.Config); errors.Is(err, fs.ErrNotExist) {
		return source, fmt.Errorf("%w; run `postern init`, or name the file with --config", err)
	} else if err != nil {
		return source, err
	}
	if source.Lock, err = os.ReadFile(p.Lock); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return source, err
}

// Own lists the files and folders that no agent may reach, both as they are
// named and with symbolic links resolved. The file may be nil.
func (p Paths) Own(file *config.File) []string {
	own := []string{p.Config, p.Lock, p.State}
	if p.storeIsFile() {
		own = append(own, p.Store, p.Store+"-wal", p.Store+"-shm", p.Store+"-journal", p.Store+"-wait")
	}
	if file != nil {
		own = append(own, p.namedIn(file)...)
	}
	for _, path := range own {
		if real, err := symlink.Resolve(path); err == nil {
			own = append(own, real)
		}
	}
	slices.Sort(own)
	return slices.Compact(own)
}

// namedIn lists those of Postern's own files that the configuration names.
func (p Paths) namedIn(file *config.File) (own []string) {
	if file.Server.TLS != nil {
		own = append(own, p.Beside(file.Server.TLS.Key))
	}
	if heads := file.Audit.Heads; heads != nil && heads.Folder != "" {
		own = append(own, p.Beside(heads.Folder))
	}
	for _, service := range file.Services {
		for _, name := range service.Admit.PEMFiles() {
			if path, err := fleet.Absolute(p.Dir(), name); err == nil {
				own = append(own, filepath.Clean(path))
			}
		}
	}
	return own
}
