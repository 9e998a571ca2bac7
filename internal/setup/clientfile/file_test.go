package clientfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// describe gives a file's resolved servers and skipped entries, one a line, with the project's folder as ROOT.
func describe(t *testing.T, root, name, content string) string {
	t.Helper()
	file, err := Read(write(t, filepath.Join(root, name), content))
	if err != nil {
		return err.Error()
	}
	lines := []string{string(file.Client)}
	for _, server := range file.Servers {
		s, err := server.Resolve(func(v Variable) string {
			if v.Known {
				return v.Value
			}
			return "<" + v.Name + ">"
		})
		if err != nil {
			file.Skipped = append(file.Skipped, Skipped{s.Name, err.Error()})
			continue
		}
		lines = append(lines, fmt.Sprintf("%s: %s%s %q %q %q in %s", s.Name, s.Command, s.URL, s.Args, s.Env, s.Headers, s.Dir))
	}
	for _, s := range file.Skipped {
		lines = append(lines, s.Name+" skipped: "+s.Reason)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), root, "ROOT")
}

func TestClients(t *testing.T) {
	t.Setenv("REGION", "north")
	t.Setenv("EMPTY", "")
	for name, c := range map[string]struct{ content, want string }{
		"claude_desktop_config.json": {`{"globalShortcut": "", "mcpServers": {
			"db": {"command": "db", "args": ["--port", 9007199254740993], "env": {"DEBUG": true}},
			"remote": {"command": "bridge", "args": ["Authorization:${AUTH}"], "env": {"AUTH": "Bearer x"}},
			"off": {"command": "x", "disabled": true}, "bad": {"command": "x", "args": "-y"}, "none": {},
			"gateway": {"command": "/usr/local/bin/postern", "args": ["connect"]}}}`, `Claude Desktop
db: db ["--port" "9007199254740993"] map["DEBUG":"true"] map[] in 
remote: bridge ["Authorization:Bearer x"] map["AUTH":"Bearer x"] map[] in 
bad skipped: the value at /args has the wrong type
gateway skipped: it is Postern itself
none skipped: it has neither a command nor a url
off skipped: it is disabled`},
		".mcp.json": {`{"mcpServers": {"api": {"type": "http", "url": "${BASE:-https://api.example}/mcp",
			"headers": {"A": "${REGION:-south}", "B": "${EMPTY:-b}", "C": "${UNSET_HERE}"}}, "own": {"command": "./bin/server"}}}`, `Claude Code
api: https://api.example/mcp [] map[] map["A":"north" "B":"b" "C":"<UNSET_HERE>"] in 
own: ROOT/bin/server [] map[] map[] in ROOT`},
		".claude.json": {`{"numStartups": 3, "mcpServers": {"all": {"url": "https://a.example"}}, "projects": {
			"/one": {"history": [], "mcpServers": {"all": {"url": "https://a.example"}, "x": {"command": "x"}, "y": {"command": "y"}}, "disabledMcpServers": ["y"]},
			"/two": {"mcpServers": {"x": {"command": "x"}}}, "/three": {}}}`, `Claude Code
all: https://a.example [] map[] map[] in 
x: x [] map[] map[] in /one
x: x [] map[] map[] in /two
y skipped: it is disabled`},
		".cursor/mcp.json": {`{"mcpServers": {"s": {"command": "s", "args": ["${workspaceFolder}${/}src", "${env:REGION}"], "envFile": ".env", "env": {"A": "own"}}}}`, `Cursor
s: s ["ROOT/src" "north"] map["A":"own" "B":"two words" "C":"x#y" "D":"line\nbreak" "E":""] map[] in ROOT`},
		".vscode/mcp.json": {`{"inputs": [{"id": "api-key", "password": true}, {"id": "port", "default": "80"}], "servers": {
			"s": {"command": "s", "cwd": "${workspaceFolder}/app", "env": {"K": "${input:api-key}", "P": "${input:port}", "GONE": null}},
			"t": {"command": "${command:python.path}"}}}`, `VS Code
s: s [] map["K":"<api-key>" "P":"80"] map[] in ROOT/app
t skipped: it uses ${command:python.path}, which only its client can fill: write the value in its place`},
		"settings.json": {`{"editor.fontSize": 12, "mcp": {"servers": {"s": {"command": "s"}, "t": {"command": "t", "args": ["${workspaceFolder}"]}}}}`, `VS Code
s: s [] map[] map[] in 
t skipped: it uses ${workspaceFolder} but belongs to no project: write the folder in its place`},
	} {
		root := t.TempDir()
		write(t, filepath.Join(root, ".env"), "\ufeff# comment\r\nA=1\r\nexport B='two words' # why\r\nC=x#y\r\nD=\"line\\nbreak\"\r\nE=\r\n")
		if got := describe(t, root, name, c.content); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\n\"mcpServers\": {\n\"é\": {\"command\": \"s\", \"args\": [\"//x\"]}\n}\n}"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := describe(t, t.TempDir(), "c.json", clean)
	for _, content := range []string{
		"\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), "/* a */" + clean + "// b",
		strings.ReplaceAll(clean, "}\n", "},\n"), strings.Replace(clean, "mcpServers", "mcpservers", 1),
	} {
		if got := describe(t, t.TempDir(), "c.json", content); got != want || !strings.Contains(got, "é: s") {
			t.Errorf("%q gave %s", content, got)
		}
	}
	for _, content := range []string{"", "\ufeff", " \r\n", "// nothing yet", "{}", `{"mcpServers": {}}`, `{"mcpServers": null}`} {
		if got := describe(t, t.TempDir(), "c.json", content); !strings.HasSuffix(got, "no servers in this file") {
			t.Errorf("%q gave %s", content, got)
		}
	}
	if got := describe(t, t.TempDir(), "c.json", "{\n\"token\": hunter2hunter2}"); !strings.Contains(got, "line 2") || strings.Contains(got, "hunter2") {
		t.Errorf("a syntax error must give the place and quote nothing: %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"mcpServers": {"a": {"command": "x", "args": ["${env:A}", 1]}}, "projects": {"/p": null}}`))
	f.Add([]byte(`{"mcp": {"inputs": [{"id": "a"}], "servers": {"a": {"url": "${input:a}", "headers": {"b": null}},}}} // c`))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := parse("/project/.mcp.json", text)
		if err != nil {
			return
		}
		for _, s := range file.Servers {
			if (s.Command == "") == (s.URL == "") {
				t.Fatalf("a server has one of a command and a URL: %+v", s)
			}
		}
	})
}
