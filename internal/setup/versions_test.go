package setup

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/internal/setup/clientfile"
)

func TestExactVersions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins for npm and uv are shell scripts")
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"npm": `#!/bin/sh
case "$3" in *@latest) echo '"2.0.0"';; *@^1) echo '["1.10.0", "1.9.0"]';; *) exit 1;; esac`,
		"uv":                            "#!/bin/sh\necho tool==3.1",
		"node_modules/own/package.json": `{"version": "0.1.0"}`,
		"node_modules/.bin/tsx":         "",
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	for line, want := range map[string]string{
		"npx -y @a/b /srv":                       "-y @a/b@2.0.0 /srv",
		"npx b@latest -p 80":                     "b@2.0.0 -p 80",
		"npx b@^1":                               "b@1.10.0",
		"npx b@0.0.1-rc.1":                       "b@0.0.1-rc.1",
		"npx --package=a -p b run":               "--package=a@2.0.0 -p b@2.0.0 run",
		"cmd /c npx -y b":                        "/c npx -y b@2.0.0",
		"npx own":                                "own@0.1.0",
		"npx tsx s.ts":                           "tsx s.ts, not fixed",
		"npx b@gone":                             "b@gone, not fixed",
		"npx github:a/b":                         "github:a/b, not fixed",
		"npx --registry https://r.example b":     "--registry https://r.example b, not fixed",
		"uvx --python 3.12 tool@latest --flag x": "--python 3.12 tool==3.1 --flag x",
		"uvx --from tool[cli]>=2 run":            "--from tool[cli]==3.1 run",
		"uvx tool==1.0":                          "tool==1.0",
		"node server.js":                         "server.js",
	} {
		fields := strings.Fields(line)
		err := fixVersions(t.Context(), clientfile.Server{Command: fields[0], Args: fields[1:], Dir: dir})
		got := strings.Join(fields[1:], " ")
		if err != nil {
			got += ", not fixed"
		}
		if got != want {
			t.Errorf("%s: got %s (%v), want %s", line, got, err, want)
		}
	}
}
