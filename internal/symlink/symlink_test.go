package symlink_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/symlink"
)

func TestResolve(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir = filepath.ToSlash(dir)
	for _, name := range []string{"/work", "/out/deep"} {
		if err := os.MkdirAll(dir+name, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(dir+"/work/file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{
		"deep": dir + "/out/deep", "dangling": "../out/new", "chain": "dangling", "up": "deep/../x", "loop": "loop", "e\u0301": "../out",
	} {
		if err := os.Symlink(target, dir+"/work/"+name); err != nil {
			t.Skip("cannot make symbolic links:", err)
		}
	}
	for path, want := range map[string]string{
		"/work/file":      "/work/file",
		"/work/file/x":    "/work/file/x",
		"/work/new/newer": "/work/new/newer",
		"/work/deep/a/b":  "/out/deep/a/b",
		"/work/chain":     "/out/new",
		"/work/up":        "/out/x",
		"/work/é/x":       "/out/x",
	} {
		if got, err := symlink.Resolve(dir + path); got != dir+want {
			t.Errorf("%s: got %s, %v", path, got, err)
		}
	}
	for _, path := range []string{dir + "/work/loop", "relative"} {
		if got, err := symlink.Resolve(path); err == nil {
			t.Errorf("%s: got %s", path, got)
		}
	}
}
