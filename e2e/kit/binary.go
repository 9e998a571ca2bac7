// Package kit runs the real binary for end-to-end tests.
//
//	shop := kit.NewTarget(t, kit.Read("get", `{"id":{"type":"integer"}}`))
//	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
//	agent := g.Agent("me", "coder")
//	agent.Invoke("shop/get@1", `{"id":1}`).Want(200, "")
//	agent.Call("shop_get", `{"id":2}`).WantCode("")
//	shop.WantCalls(2)
//
// Helpers fail the test themselves. What they start is stopped at clean-up, where the audit log is also verified.
package kit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// Binary returns the path of postern, built from the source as it is now.
func Binary(t testing.TB) string {
	t.Helper()
	return must(binary())(t)
}

// Root returns the folder that holds the project.
func Root(t testing.TB) string {
	t.Helper()
	return must(root())(t)
}

var root = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "postern")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("no cmd/postern above the working directory"), err)
})

// Binaries are kept under the hash of their source and moved into place whole, so that packages can share them.
var binary = sync.OnceValues(func() (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	hash, err := hashSource(dir)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "postern-e2e")
	path := filepath.Join(cache, "postern-"+hash)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if os.Chtimes(path, time.Now(), time.Now()) == nil {
		return path, nil
	}
	prune(cache)
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	build := exec.Command("go", "build", "-o", draft, "./cmd/postern")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building postern: %w\n%s", err, out)
	}
	if after, err := hashSource(dir); err != nil || after != hash {
		return "", errors.Join(errors.New("the source changed during the build: run the test again"), err)
	}
	return path, os.Rename(draft, path)
})

// hashSource reads every file that can be part of the binary. The go command notes which files a test opens, so this is
// also what stops it from reusing a cached pass after one of them changed.
func hashSource(dir string) (string, error) {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, runtime.Version(), os.Getenv("GOFLAGS"), os.Getenv("CGO_ENABLED"))
	tree := os.DirFS(dir)
	for _, top := range []string{"go.mod", "go.sum", "cmd", "internal", "service", "web", "examples"} {
		err := fs.WalkDir(tree, top, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == "node_modules"):
				return fs.SkipDir
			case !entry.Type().IsRegular() || strings.HasSuffix(name, "_test.go"):
				return nil
			}
			content, err := fs.ReadFile(tree, name)
			_, _ = fmt.Fprintf(sum, "%s %d %s", name, len(content), content)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8]), nil
}

// prune removes binaries that have gone unused for longer than a test run may last.
func prune(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 30*time.Minute {
			_ = os.Remove(filepath.Join(cache, entry.Name()))
		}
	}
}
