package kit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// NodeJS is Node with the packages that e2e/package.json locks.
type NodeJS struct {
	Path    string // of the node program
	Modules string // e2e/node_modules, with symbolic links resolved

	t testing.TB
}

// Node finds Node and the packages, or skips the test.
func Node(t testing.TB) NodeJS {
	t.Helper()
	path, err := exec.LookPath("node")
	if err != nil {
		testenv.Missing(t, "Node 22 or newer")
	}
	modules, _ := filepath.EvalSymlinks(filepath.Join(Root(t), "e2e", "node_modules"))
	if _, err := os.Stat(filepath.Join(modules, "@modelcontextprotocol")); err != nil {
		testenv.Missing(t, "the npm packages for tests: run `npm ci --prefix e2e`")
	}
	return NodeJS{path, modules, t}
}

// Script returns the main script of an official package, such as "server-filesystem" or "conformance".
func (n NodeJS) Script(name string) string {
	return filepath.Join(n.Modules, "@modelcontextprotocol", name, "dist", "index.js")
}

// Run runs the source of an ES module that can import the packages, with args from process.argv[1] on.
func (n NodeJS) Run(source string, args ...string) Output {
	n.t.Helper()
	cmd := exec.Command(n.Path, append([]string{"--input-type=module", "--eval", source, "--"}, args...)...)
	cmd.Dir = filepath.Dir(n.Modules)
	return Run(n.t, cmd)
}
