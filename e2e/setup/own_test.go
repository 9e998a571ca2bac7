package setup_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const withPath = `checkpoints: {find: {resource: "files/{path:path}"}}`

func TestOwnFilesOutsideTheConfigurationFolder(t *testing.T) {
	t.Parallel()
	files, outside := kit.NewTarget(t, kit.Read("find", `{"path":{"type":"string"}}`)), kit.TempDir(t)
	key := kit.WriteFile(t, filepath.Join(outside, "tls", "key.pem"), "")
	service := kit.AllowAll + "services: {files: {mcp: " + files.Stdio() + ", " + withPath
	tls := "server: {tls: {cert: cert.pem, key: " + kit.Quote(key) + "}}"
	clientKey := filepath.Join(kit.TempDir(t), "client.pem")
	admit := `, shop: {mcp: {url: "https://127.0.0.1:1"}, admit: {client_cert: cert.pem, client_key: ` + kit.Quote(clientKey) + "}}"
	g := kit.New(t, service+"}}")
	g.Store = filepath.Join(outside, "postern.db")
	g.Pin()
	g.Start()
	agent := g.Agent("me", "coder")
	g.Update(service + "}}\n" + tls)
	for _, own := range []string{key, g.Store, g.Store + "-wal", g.Store + "-journal"} {
		input := `{"path":` + kit.Quote(own) + `}`
		agent.Invoke("files/find@1", input).Want(403, "denied")
		g.Run("explain", "--account", "me", "--agent", "coder", "files/find", input).OK("Denied (baseline/own-files)")
	}
	files.WantCalls(0)

	for _, folder := range []string{outside, filepath.Dir(key), filepath.Dir(clientKey)} {
		g.Write(service + ", base: " + kit.Quote(folder) + "}" + admit + "}\n" + tls)
		g.Run("check").Fails("holds Postern's own")
	}
}

// A call that leaves its path out acts on the child's working folder, and names no file that the baseline could deny.
func TestWorkingFolderOfAServiceThatTakesPathsIsServed(t *testing.T) {
	t.Parallel()
	files := kit.NewTarget(t, kit.Read("find", `{"path":{"type":"string"}}`))
	service := kit.AllowAll + "services: {files: {mcp: " + strings.TrimSuffix(files.Stdio(), "}") + ", dir: .}"
	g := kit.New(t, service+"}}")
	g.Pin()
	g.Run("check").OK()
	g.Write(service + ", " + withPath + "}}")
	g.Pin()
	g.Run("apply", "--yes").Fails(g.Config+":4:", "holds Postern's own")
}

func TestCheckPrintsJSON(t *testing.T) {
	t.Parallel()
	g := kit.New(t, "accounts: {me: {}}\nexpse: []")
	problem := g.Run("check", "--json").Fails().Stdout
	if kit.Get(problem, "file") != g.Config || kit.Get(problem, "line") != "2" || !strings.Contains(kit.Get(problem, "remedy"), "expose") {
		t.Errorf("the problem is %s", problem)
	}
	g.Write("accounts: {me: {}}\nservices: {shop: {mcp: {command: x, env: {ADMIN_JWT: written-out}}}}")
	kit.Contains(t, g.Run("check", "--json").OK().Stdout, `"warning":true`, "looks like a credential")
}
