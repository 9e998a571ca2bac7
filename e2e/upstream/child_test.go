package upstream

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// script is a server that notes its starts and stops, and hands each account to the target of its name.
func script(t *testing.T, targets map[string]*kit.Target) (path string, ledger func() string) {
	if runtime.GOOS == "windows" {
		t.Skip("the server is a shell script")
	}
	dir := kit.TempDir(t)
	notes := kit.WriteFile(t, filepath.Join(dir, "ledger"), "")
	text := "#!/bin/sh\necho \"start $1 $WHO\" >> '" + notes + "'\ncase $1 in\n"
	for name, target := range targets {
		command, arg := target.Child()
		text += fmt.Sprintf("%s) '%s' %s;;\n", name, command, arg)
	}
	path = kit.WriteFile(t, filepath.Join(dir, "server"), text+"esac\necho \"stop $1\" >> '"+notes+"'\n")
	if err := os.Chmod(path, 0o700); err != nil {
		t.Fatal(err)
	}
	return path, func() string { return kit.ReadFile(t, notes) }
}

func TestOneChildForEachAccount(t *testing.T) {
	t.Parallel()
	whoami := func(name string) kit.Tool {
		return kit.Read("whoami", "").With(func(*kit.Call) string { return kit.Text(name) })
	}
	targets := map[string]*kit.Target{
		"me":      kit.NewTarget(t, whoami("me"), kit.Read("extra", "")),
		"lead":    kit.NewTarget(t, whoami("lead")),
		"auditor": kit.NewTarget(t, whoami("auditor"), kit.Read("extra", `{"changed":{"type":"string"}}`)),
	}
	path, ledger := script(t, targets)
	config := func(idle string) string {
		return strings.Replace(team, "me: {}", `me: {}, "../me": {}`, 1) +
			`services: {notes: {mcp: {command: ` + path + `, args: ["{account.id}"], env: {WHO: "is-{account.id}"}}, instances: {max: 2, idle: ` + idle + `}}}`
	}
	g := kit.New(t, config("1h"))
	if g.Run("pin", "--yes", "--as", "em").Fails("no active account"); ledger() != "" {
		t.Error("a child was started for a misspelt account")
	}
	g.Must("pin", "--yes", "--as", "me")
	g.Start()
	g.Run("doctor").OK("pin --as ACCOUNT notes")
	me, lead, auditor := g.Agent("me", "coder"), g.Agent("lead", "coder"), g.Agent("auditor", "coder")
	running := func(n int) {
		t.Helper()
		kit.Eventually(t, fmt.Sprint(n, " children run"), func() bool { return strings.Count(ledger(), "start")-strings.Count(ledger(), "stop") == n })
	}
	running(0)
	for name, agent := range map[string]*kit.Agent{"me": me, "lead": lead, "auditor": auditor} {
		if got := agent.Call("notes_whoami", `{}`).Text(); got != name {
			t.Errorf("%s is %s", name, got)
		}
		kit.Contains(t, ledger(), "start "+name+" is-"+name)
	}
	running(2)
	lead.Call("notes_extra", `{}`).WantCode("target_unavailable")
	auditor.Call("notes_extra", `{}`).WantCode("target_not_admitted")
	me.Call("notes_extra", `{}`).WantCode("")
	targets["auditor"].WantCalls(1)
	g.Agent("../me", "coder").Call("notes_whoami", `{}`).WantCode("target_unavailable")
	kit.Lacks(t, ledger(), "../me")

	g.Write(config("1s"))
	g.Apply()
	running(0)
	me.Call("notes_whoami", `{}`).WantCode("")
}

func TestAccountIsNotSentUnreplaced(t *testing.T) {
	t.Parallel()
	kit.New(t, team+`services: {shop: {native: {url: "http://127.0.0.1:1", headers: {User: "{account.id}"}}}}`).Run("check").Fails("only for an mcp service")
}

func TestSwappedProgram(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	path, ledger := script(t, map[string]*kit.Target{"shop": shop})
	digest := func(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(kit.ReadFile(t, path)))) }
	g := kit.Serve(t, kit.AllowAll+`services:
  direct: {mcp: {command: `+path+`, args: [shop]}, admit: {executable: "sha256:`+digest(path)+`"}}
  scripted: {mcp: {command: /bin/sh, args: [`+path+`, shop]}, admit: {executable: "`+strings.ToUpper(digest("/bin/sh"))+`", files: {`+path+`: "`+digest(path)+`"}}}`)
	agent := g.Agent("me", "coder")
	agent.Call("direct_get", `{}`).WantCode("")
	agent.Call("scripted_get", `{}`).WantCode("")
	kit.Contains(t, g.Must("audit", "list", "--json", "--kind", "decision"), " executable sha256:"+digest(path)[:12], " file sha256:"+digest(path)[:12])

	g.Stop()
	kit.WriteFile(t, path, kit.ReadFile(t, path)+"# swapped\n")
	starts := strings.Count(ledger(), "start")
	g.Restart()
	agent.Invoke("direct/get@1", `{}`).Want(403, "target_not_admitted")
	agent.Invoke("scripted/get@1", `{}`).Want(403, "target_not_admitted")
	g.Run("pin", "--yes").Fails("sha256:" + digest(path))
	if shop.WantCalls(2); strings.Count(ledger(), "start") != starts {
		t.Error("the swapped program was started")
	}
}

func TestFloatingPackage(t *testing.T) {
	t.Parallel()
	path, ledger := script(t, map[string]*kit.Target{"*": kit.NewTarget(t, kit.Read("get", ""))})
	npx := filepath.Join(filepath.Dir(path), "npx")
	if err := os.Rename(path, npx); err != nil {
		t.Fatal(err)
	}
	g := kit.New(t, "")
	write := func(command, args, admit string) {
		g.Write(kit.AllowAll + "services: {shop: {mcp: {command: " + command + ", args: [" + args + "]}" + admit + "}}")
	}
	for _, floats := range [][2]string{{npx, "-y, shop"}, {npx, "-y, shop@latest"}, {"uvx", "'shop>=1'"}, {"docker", "run, -i, 'shop:1'"}} {
		write(floats[0], floats[1], "")
		g.Run("check").OK("the service floats")
	}
	write("node", "server.js", ", admit: {executable: '"+strings.Repeat("a", 64)+"'}")
	g.Run("check").Fails("not the script")
	write(npx, "-y, shop@1.2.4", ", admit: {package: shop@1.2.3}")
	if g.Run("pin", "--yes").Fails("not admitted"); ledger() != "" {
		t.Error("another version was started")
	}
	write(npx, "-y, shop@1.2.3", ", admit: {package: shop@1.2.3}")
	g.Pin()
	kit.Lacks(t, g.Run("check").OK().Text(), "floats")
}
