package setup

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/setup/clientfile"
)

func TestTemplates(t *testing.T) {
	for _, c := range []struct {
		properties    string
		local, served bool
		want          string
	}{
		{`"filePath":S,"jsonPath":S,"curl":S,"dir":{"type":"boolean"},"source":S`, true, false, "[s/{filePath:path}] []"},
		{`"source":S,"paths":{"type":"array","items":S}`, true, true, "[s/{source:path} s/{paths:path}] []"},
		{`"path":S,"hook":{"properties":{"targetUrl":{"anyOf":[S,{"type":"null"}]}}}`, false, false, "[] [hosts/{hook.targetUrl:host}]"},
		{`"owner":S,"repo":S,"path":S`, true, false, "[] []"},
		{`"repo_path":S,"files":{"type":"array","items":S}`, true, true, "[s/{repo_path:path}] []"},
		{`"path":{"type":"string","description":"Relative to the vault"}`, true, true, "[] []"},
	} {
		definition := `{"inputSchema":{"properties":{` + strings.NewReplacer(":S", `:{"type":"string"}`, "[S", `[{"type":"string"}`).Replace(c.properties) + `}}}`
		if got := fmt.Sprint(templates("s", []byte(definition), c.local, c.served)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.properties, got, c.want)
		}
	}
}

// No text of a client's file can change the shape of postern.yaml, be it in a service or in one that is commented out.
func TestAnyTextSurvivesRendering(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "no", "~", "0x1", "1e3", "a: b", "*a", "a\nb: c", "\u2028x", "\u0085x", "\ufeff", "<<"}))
	rapid.Check(t, func(t *rapid.T) {
		s := new(session)
		server := clientfile.Server{Command: "x", Args: rapid.SliceOf(text).Draw(t, "args"), Env: map[string]string{"A": text.Draw(t, "env")}}
		name := text.Draw(t, "name")
		for _, failure := range []error{nil, fmt.Errorf("left out")} {
			s.services = append(s.services, &service{Server: server, name: s.freeName(name), failure: failure})
		}
		file, err := config.Parse(render(s.services))
		if err != nil || len(file.Services) != 1 {
			t.Fatalf("%v in\n%s", err, render(s.services))
		}
		got := file.Services[s.services[0].name].MCP
		if fmt.Sprintf("%q", []any{got.Args, got.Env}) != fmt.Sprintf("%q", []any{server.Args, server.Env}) {
			t.Fatalf("%q and %q came back as %q and %q", server.Args, server.Env, got.Args, got.Env)
		}
	})
}
