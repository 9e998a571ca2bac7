package setup_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// newUser is a gateway with no configuration, for a user whose home is empty.
func newUser(t *testing.T) (g *kit.Gateway, home string) {
	g, home = kit.New(t, ""), kit.TempDir(t)
	g.Env = []string{"HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + home, "XDG_CONFIG_HOME=", "XDG_CACHE_HOME="}
	return g, home
}

func tokenIn(t *testing.T, printed string) string {
	t.Helper()
	match := regexp.MustCompile(`(?:"Bearer |"POSTERN_TOKEN": ")([^"]+)"`).FindStringSubmatch(printed)
	if match == nil {
		t.Fatalf("no token in:\n%s", printed)
	}
	return match[1]
}

// child is a client's entry for a target over stdio, with further arguments.
func child(target *kit.Target, args ...string) string {
	command, first := target.Child()
	list := kit.Quote(first)
	for _, arg := range args {
		list += ", " + kit.Quote(arg)
	}
	return `{"command": ` + kit.Quote(command) + `, "args": [` + list + `]}`
}

func TestClientFilesAreImportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	entries := `{"shop": {"url": "` + shop.URL() + `",},}`
	for name, c := range map[string]struct{ content, paste string }{
		"claude_desktop_config.json": {"\ufeff{\r\n\"mcpServers\": " + entries + "}\r\n", `"connect"`},
		".mcp.json":                  {`{/* ours */ "mcpServers": ` + entries + `} // end`, `"mcpServers"`},
		".claude.json":               {`{"projects": {"/p": {"mcpServers": ` + entries + `}}}`, `"type": "http"`},
		".cursor/mcp.json":           {`{"mcpServers": ` + entries + `,}`, "restart Cursor"},
		".vscode/mcp.json":           {`{"servers": ` + entries + `}`, `"servers"`},
		"settings.json":              {`{"editor.tabSize": 2, "mcp": {"servers": ` + entries + `}}`, `"mcp": {`},
	} {
		g, _ := newUser(t)
		file := kit.WriteFile(t, filepath.Join(kit.TempDir(t), name), c.content)
		g.Run("init", "--yes", "--from", file).OK("runs at once: get", c.paste, "operating-system user", "reach a service directly")
		if kit.ReadFile(t, file) != c.content {
			t.Fatalf("%s was changed", name)
		}
	}
}

func TestInitRefusals(t *testing.T) {
	t.Parallel()
	g, home := newUser(t)
	from := func(content string) kit.Output {
		return g.Run("init", "--yes", "--from", kit.WriteFile(t, filepath.Join(home, "mcp.json"), content))
	}
	from("").Fails("no servers in this file")
	from("{\n\"mcpServers\": {\"a\" {}}}").Fails("mcp.json", "line 2")
	from("```json\n{}\n```").Fails("code fence")
	from(`{"mcpServers": {"gate": {"command": "postern", "args": ["connect"]}}}`).Fails("Postern itself")
	from(`{"mcpServers": {"a": {"command": "postern-test-no-such-program"}}}`).Fails("nothing was written")
	g.Run("init").Fails("--yes")
	g.Run("explain").Fails("usage: postern explain --account ACCOUNT")
	if _, err := os.Stat(g.Config); err == nil {
		t.Fatal("a refused init wrote the configuration")
	}
	g.Write("# mine\n")
	g.Run("init", "--yes").Fails("never overwrites")
	if kit.ReadFile(t, g.Config) != "# mine\n" {
		t.Fatal("the configuration was overwritten")
	}
}

func TestInitFindsFiles(t *testing.T) {
	t.Parallel()
	own, foreign := kit.NewTarget(t, kit.Read("get", "")), kit.NewTarget(t, kit.Read("get", ""))
	g, home := newUser(t)
	kit.WriteFile(t, filepath.Join(home, ".cursor", "mcp.json"), `{"mcpServers": {"own": `+child(own)+`}}`)
	kit.WriteFile(t, filepath.Join(g.Dir, ".mcp.json"), `{"mcpServers": {"foreign": `+child(foreign)+`}}`)
	g.Run("init", "--yes").OK("of Cursor", "own: 1 checkpoint", "only if --from names it")
	if len(foreign.Received("initialize")) > 0 {
		t.Fatal("a project's command ran though nobody named it")
	}

	g, _ = newUser(t)
	token := tokenIn(t, g.Run("init", "--yes").OK("nothing to import").Stdout)
	g.Run("check").OK("0 warnings")
	g.Start()
	g.With(token).MCP("tools/list", `{}`).WantCode("")
}

func TestInitMakesAGatewayThatWorks(t *testing.T) {
	t.Parallel()
	path := `{"path":{"type":"string"}}`
	files := kit.NewTarget(t, kit.Read("read", path), kit.Destructive("write_file", path), kit.Read("roots", ""),
		kit.Destructive("run", `{"command":{"type":"string"},"cwd":{"type":"string"}}`))
	web := kit.NewTarget(t, kit.Read("fetch", `{"url":{"type":"string"}}`))
	g, home := newUser(t)
	g.Env = append(g.Env, "WEB_TOKEN=from-the-environment")
	work := filepath.Dir(kit.WriteFile(t, filepath.Join(home, `my "work": {a} *#`, "a.txt"), ""))
	secrets := []string{"in-an-argument", "in-a-query", "from-the-environment", "in-a-variable"}
	printed := g.Run("init", "--yes", "--from", kit.WriteFile(t, filepath.Join(home, "mcp.json"), `{"mcpServers": {
		"My Files: é": `+child(files, "--api-key", secrets[0], work)+`,
		"io.example/yes": {"url": "`+web.URL()+`?key=in-a-query", "headers": {"Authorization": "Bearer ${env:WEB_TOKEN}"}},
		"broken": {"command": "postern-test-no-such-program", "env": {"PASSWORD": "in-a-variable", "NOTE": "a\nb: #c"}},
		"everything": `+child(files, filepath.Dir(g.Dir))+`,
		"needy": {"url": "`+web.URL()+`", "headers": {"X-Key": "${input:needy-key}"}},
		"off": {"command": "x", "disabled": true}}}`)).
		OK("broken is left out", "holds Postern's own", "${NEEDY_KEY} has no value", "off: it is disabled", "asks you first: run\n").Text()
	g.Run("check").OK("2 services", "0 warnings")
	kit.Lacks(t, printed, secrets...)
	for _, dir := range []string{g.Dir, filepath.Dir(g.Store)} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				kit.Lacks(t, kit.ReadFile(t, path), secrets...)
			}
			return nil
		})
	}

	g.Env = g.Env[:len(g.Env)-1]
	g.Start()
	kit.Lacks(t, g.Log(), "differ")
	agent := g.With(tokenIn(t, printed))
	if tools := agent.Tools(); !slices.Contains(tools, "my-files-e_roots") || !slices.Contains(tools, "yes_fetch") {
		t.Fatalf("listed: %v", tools)
	}
	agent.Call("yes_fetch", `{"url":"https://docs.example/a"}`).WantCode("approval_required")
	web.WantCalls(0)
	lists := web.Received("tools/list")
	if got := lists[len(lists)-1].Header.Get("Authorization"); got != "Bearer from-the-environment" {
		t.Fatalf("the service got %q", got)
	}

	for _, asks := range []string{".git/hooks/pre-commit", "a/b/.GIT/config", ".git", ".env", "a/.env.local", "a/.mcp.json", "a/.vscode/mcp.json", ".claude/settings.json", "mcp.json"} {
		agent.Call("my-files-e_write_file", `{"path":"`+asks+`"}`).WantCode("approval_required")
	}
	agent.Call("my-files-e_run", `{"command":"ls","cwd":"."}`).WantCode("approval_required")
	agent.Call("my-files-e_read", `{"path":`+kit.Quote(filepath.Join(home, "mcp.json"))+`}`).WantCode("denied")
	agent.Call("my-files-e_read", `{"path":`+kit.Quote(strings.Replace(work, "*", "x", 1))+`}`).WantCode("denied")
	files.WantCalls(0)
	agent.Call("my-files-e_write_file", `{"path":"src/.gitignore"}`).WantCode("")
	agent.Call("my-files-e_read", `{"path":".env"}`).WantCode("")
	agent.Call("my-files-e_roots", `{}`).WantCode("")
	files.WantCalls(3)

	// A tool that comes later has no template, so nothing would hold it to the folder.
	files.Publish(kit.Read("later", path))
	g.Run("pin", "--yes", "my-files-e").OK("by nobody")
}
