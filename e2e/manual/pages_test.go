// Package manual_test holds the README and the pages under docs to the product.
package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func page(t *testing.T, name string) string {
	t.Helper()
	return kit.ReadFile(t, filepath.Join(kit.Root(t), name))
}

// all returns the first group of each match.
func all(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func files(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(kit.Root(t), pattern))
		if len(matches) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		paths = append(paths, matches...)
	}
	return paths
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	punctuation := regexp.MustCompile(`[^\w\- ]`)
	for _, path := range files(t, "*.md", "docs/*.md", "examples/*/*.md") {
		for _, link := range all(`\]\(([^):]+)\)`, kit.ReadFile(t, path)) {
			name, anchor, _ := strings.Cut(link, "#")
			target := path
			if name != "" {
				target = filepath.Join(filepath.Dir(path), name)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is not there", path, link)
			} else if anchor != "" && !slices.ContainsFunc(all(`(?m)^#+ (.*)`, kit.ReadFile(t, target)), func(heading string) bool {
				return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			}) {
				t.Errorf("%s links to %s, which has no such heading", path, link)
			}
		}
	}
	for _, path := range files(t, "docs/*.md") {
		kit.Contains(t, page(t, "README.md"), "(docs/"+filepath.Base(path)+")")
	}
}

func TestSecurityPageNamesRealTests(t *testing.T) {
	t.Parallel()
	var tests []string
	for _, path := range files(t, "e2e/*/*_test.go") {
		tests = append(tests, all(`(?m)^func (Test\w+)`, kit.ReadFile(t, path))...)
	}
	named := all("`(Test\\w+)`", page(t, "docs/security.md"))
	if missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return slices.Contains(tests, name) }); len(named) == 0 || len(missing) > 0 {
		t.Errorf("of %d tests named, these do not exist: %v", len(named), missing)
	}
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(page(t, "docs/architecture.md"), "| Row | Packages |")
	rows := all(`(?m)^(\| .*)`, table)
	short := strings.NewReplacer("github.com/postern/postern/internal/", "", "github.com/postern/postern/", "").Replace
	rowOf := func(name string) int {
		for ; name != "."; name = filepath.ToSlash(filepath.Dir(name)) {
			if i := slices.IndexFunc(rows, func(row string) bool { return strings.Contains(row, "`"+name+"`") }); i >= 0 {
				return i
			}
		}
		return -1
	}
	kit.Binary(t) // reads all the source, so that the go command does not reuse a pass after it changed
	list := exec.Command("go", "list", "-deps", "-f", `{{if and .Module .Module.Main}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./cmd/postern")
	list.Dir = kit.Root(t)
	for line := range strings.Lines(kit.Run(t, list).OK("internal/gate").Stdout) {
		imports := strings.Fields(line)
		name := short(imports[0])
		row := rowOf(name)
		if row < 0 {
			if !strings.HasPrefix(name, "examples/") {
				t.Errorf("%s is in no row of docs/architecture.md", name)
			}
			continue
		}
		for _, imported := range imports[1:] {
			if other := rowOf(short(imported)); short(imported) != imported && other >= 0 && other < row {
				t.Errorf("%s imports %s, which is above it", name, short(imported))
			}
			if strings.HasPrefix(rows[row], "| Pure") && slices.Contains([]string{"os", "os/exec", "net", "net/http", "database/sql", "log/slog"}, imported) {
				t.Errorf("%s is pure, and imports %s", name, imported)
			}
		}
	}
}
