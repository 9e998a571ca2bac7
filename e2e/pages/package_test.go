package pages

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

func TestLibraryPacksForNpm(t *testing.T) {
	t.Parallel()
	web, dir := filepath.Join(kit.Root(t), "web"), kit.TempDir(t)
	tools := filepath.Join(web, "node_modules", ".bin")
	if _, err := os.Stat(tools); err != nil {
		testenv.Missing(t, "tsc: run `npm ci --prefix web`")
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(web, "page"))); err != nil {
		t.Fatal(err)
	}
	pack := exec.Command("npm", "pack", "--dry-run", "--offline")
	pack.Dir, pack.Env = dir, append(os.Environ(), "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := pack.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	kit.Contains(t, string(out), "B postern.d.ts", "B postern.js", "total files: 3")
}
