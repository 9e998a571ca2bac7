package kit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/testenv"
)

// AllowAll is the start of a configuration in which the account "me" may reach everything. Add services and layers.
const AllowAll = `accounts: {me: {}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me"], checkpoints: ["*"]}]
`

// Gateway is one installation of Postern, and one node of it once started.
type Gateway struct {
	Dir     string   // holds postern.yaml, postern.lock and .postern
	Config  string   // the path of postern.yaml
	Store   string   // a SQLite file or a postgres:// URL
	Env     []string // NAME=value, added for every later command
	URL     string   // set by Start, and the same after a restart
	Damaged bool     // set it if the test spoils the log or the store: clean-up then skips `audit verify`

	t       testing.TB
	served  bool
	process *process
	log     lockedBuffer
}

// New writes the configuration into a temporary folder, unless it is empty. It runs nothing.
func New(t testing.TB, yaml string) *Gateway {
	t.Helper()
	dir := TempDir(t)
	g := &Gateway{t: t, Dir: dir, Config: filepath.Join(dir, "postern.yaml"), Store: testenv.Store(t)}
	if yaml != "" {
		g.Write(yaml)
	}
	t.Cleanup(func() {
		g.finish()
		if g.served && !g.Damaged && !t.Failed() {
			g.Must("audit", "verify")
		}
	})
	return g
}

// Serve is New, Pin and Start, with env added to the environment. A first start applies the files.
func Serve(t testing.TB, yaml string, env ...string) *Gateway {
	t.Helper()
	g := New(t, yaml)
	g.Env = env
	g.Pin()
	g.Start()
	return g
}

// TempDir is a temporary folder whose path holds no symbolic link.
func TempDir(t testing.TB) string {
	t.Helper()
	return must(filepath.EvalSymlinks(t.TempDir()))(t)
}

// WriteFile writes a file, with the folders above it, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns the content of a file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

// Write replaces postern.yaml.
func (g *Gateway) Write(yaml string) { g.t.Helper(); WriteFile(g.t, g.Config, yaml) }

// Edit replaces pieces of postern.yaml, given as pairs of old and new text. Each old one must be there.
func (g *Gateway) Edit(pairs ...string) {
	g.t.Helper()
	yaml := ReadFile(g.t, g.Config)
	for i := 0; i < len(pairs); i += 2 {
		Contains(g.t, yaml, pairs[i])
		yaml = strings.Replace(yaml, pairs[i], pairs[i+1], 1)
	}
	g.Write(yaml)
}

// Pin accepts what the services publish, and returns all that the command printed.
func (g *Gateway) Pin() string { g.t.Helper(); return g.Run("pin", "--yes").OK().Text() }

// Apply makes the files the active revision, and returns all that the command printed.
func (g *Gateway) Apply() string { g.t.Helper(); return g.Run("apply", "--yes").OK().Text() }

// Update is Write, Pin and Apply.
func (g *Gateway) Update(yaml string) { g.t.Helper(); g.Write(yaml); g.Pin(); g.Apply() }

// Token creates a delegation. The flags go to `token create`.
func (g *Gateway) Token(account, agent string, flags ...string) string {
	g.t.Helper()
	return strings.TrimSpace(g.Must(append([]string{"token", "create", "--account", account, "--agent", agent}, flags...)...))
}

// Audit returns the records that `audit list --json` prints with these flags. The outcome of a read is written shortly
// after its reply, so wait for it with Eventually. Each listing is itself recorded, and those records are left out.
func (g *Gateway) Audit(flags ...string) []map[string]any {
	g.t.Helper()
	var records []map[string]any
	for line := range strings.Lines(g.Must(append([]string{"audit", "list", "--json"}, flags...)...)) {
		var record map[string]any
		check(g.t, json.Unmarshal([]byte(line), &record))
		if actor, _ := record["actor"].(string); record["action"] != "audit.read" || !strings.HasPrefix(actor, "host") {
			records = append(records, record)
		}
	}
	return records
}

// Command prepares any command of the binary, for a test that needs its standard input or its process.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.t.Helper()
	cmd := exec.Command(Binary(g.t), args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "POSTERN_") })
	cmd.Env = slices.Concat(inherited, []string{"POSTERN_CONFIG=" + g.Config, "POSTERN_STORE=" + g.Store}, g.Env)
	cmd.Dir = g.Dir
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Run runs a command to its end, whatever its status.
func (g *Gateway) Run(args ...string) Output { g.t.Helper(); return Run(g.t, g.Command(args...)) }

// Must runs a command that has to succeed, and returns its standard output.
func (g *Gateway) Must(args ...string) string { g.t.Helper(); return g.Run(args...).OK().Stdout }

// Output is what a command printed and its exit status.
type Output struct {
	Stdout, Stderr string
	Status         int

	t    testing.TB
	args []string
}

// Run runs any prepared command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	defer time.AfterFunc(2*Patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		check(t, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), t, cmd.Args[1:]}
}

// Text is both streams.
func (o Output) Text() string { return o.Stdout + o.Stderr }

// OK fails the test unless the command succeeded and printed every part.
func (o Output) OK(parts ...string) Output {
	o.t.Helper()
	if o.Status != 0 {
		o.t.Fatalf("%q ended with status %d:\n%s", o.args, o.Status, o.Text())
	}
	Contains(o.t, o.Text(), parts...)
	return o
}

// Fails fails the test unless the command failed and printed every part.
func (o Output) Fails(parts ...string) Output {
	o.t.Helper()
	if o.Status == 0 {
		o.t.Fatalf("%q should have failed:\n%s", o.args, o.Text())
	}
	Contains(o.t, o.Text(), parts...)
	return o
}
