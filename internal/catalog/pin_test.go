package catalog_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/catalog"
)

type fataler interface{ Fatal(...any) }

func tool(name, members string) catalog.Published {
	return catalog.Published{Name: name, Kind: catalog.Tool, Definition: fmt.Appendf(nil, `{"name": %q%s}`, name, members)}
}

const (
	readOnly = `,"annotations":{"readOnlyHint":true,"idempotentHint":true}`
	additive = `,"annotations":{"destructiveHint":false}`
)

// pin goes through the lock file, as the commands do.
func pin(t fataler, c *catalog.Catalog, operator catalog.Settings, tools ...catalog.Published) ([]catalog.Change, *catalog.Catalog) {
	return plan(t, c, catalog.Pinning{Service: "s", Prefix: "s_", Published: tools, Settings: func(string) catalog.Settings { return operator }})
}

func plan(t fataler, c *catalog.Catalog, p catalog.Pinning) ([]catalog.Change, *catalog.Catalog) {
	changes, next, err := c.Plan(p)
	if err != nil {
		t.Fatal(err)
	}
	read, err := catalog.ParseLock(next.Lock())
	if err != nil || !bytes.Equal(read.Lock(), next.Lock()) {
		t.Fatal("the lock file does not read back:", err)
	}
	return changes, read
}

var empty = &catalog.Catalog{}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestEffectiveSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"", "{}", "destructive high false []"},
		{readOnly, "{}", "read low true []"},
		{additive, "{resource: 'a/{b}'}", "write medium false [a/{b}]"},
		{`,"annotations":{"readOnlyHint":"true"}`, "{resource: [a, b]}", "destructive high false [a b]"},
		{"", "{effect: read}", "read low false []"},
		{"", "{effect: write}", "write medium false []"},
		{readOnly, "{effect: destructive, repeatable: false}", "destructive high false []"},
		{readOnly, "{risk: critical}", "read critical true []"},
	} {
		var operator catalog.Settings
		if err := yaml.Unmarshal([]byte(c[1]), &operator); err != nil {
			t.Fatal(err)
		}
		_, pinned := pin(t, empty, operator, tool("t", c[0]))
		v := pinned.ByRef("s/t@1")
		if got := fmt.Sprintf("%s %s %v %v", v.Effect, v.Risk, v.Repeats(), v.Resource); got != c[2] {
			t.Errorf("%q: got %s", c, got)
		}
		if !v.Matches(operator) || v.Matches(catalog.Settings{}) != (c[1] == "{}") {
			t.Errorf("%q: Matches is wrong", c)
		}
	}
}

func TestAServiceCannotLowerItsOwnRisk(t *testing.T) {
	_, c := pin(t, empty, catalog.Settings{}, tool("t", ""))
	for _, members := range []string{readOnly, readOnly + `,"title":"again"`} {
		var changes []catalog.Change
		changes, c = pin(t, c, catalog.Settings{}, tool("t", members))
		if v := c.ByID("s/t"); v.Risk != catalog.High || !v.Writes() || v.Repeats() || !v.Matches(catalog.Settings{}) {
			t.Errorf("got %+v", v.Settings)
		}
		contains(t, changes[0].String(), "changed definition", "earlier effect and risk stay")
	}
	changes, c := pin(t, c, catalog.Settings{Effect: catalog.Read}, tool("t", readOnly+`,"title":"again"`))
	contains(t, changes[0].String(), "s/t@4: changed settings", "WIDENS ACCESS: risk falls from high to low", "WIDENS ACCESS: effect turns from destructive to read")
	if !c.ByRef("s/t@1").Retired || c.ByTool("s_t").Version != 4 || len(c.All()) != 1 || len(c.Versions()) != 4 {
		t.Errorf("lock:\n%s", c.Lock())
	}
}

func TestDiff(t *testing.T) {
	_, c := pin(t, empty, catalog.Settings{Resource: catalog.Templates{"a/{b}"}, Input: map[string]catalog.InputRule{"u": {From: "account.id"}, "b": {Sensitive: true}}}, tool("t", `,"description":"Adds."`))
	changes, next := pin(t, c, catalog.Settings{}, tool("t", ",\"description\":\"Adds.\u202e\U000e0041\\u001b[2J\""))
	contains(t, changes[0].String(), `-     "description": "Adds."`, `+     "description": "Adds.\u202e\udb40\udc41\u001b[2J"`,
		"INVISIBLE CHARACTERS", "WIDENS ACCESS: the resource template a/{b} is removed", "WIDENS ACCESS: u is no longer filled",
		"WIDENS ACCESS: b is no longer marked sensitive")
	if strings.ContainsAny(changes[0].String()+string(next.Lock()), "\u202e\U000e0041\x1b") {
		t.Error("an invisible character is printed")
	}
	if c.ByID("s/t").Retired {
		t.Error("planning changed the catalog in use")
	}
}

func TestOneToolDoesNotHoldUpTheRest(t *testing.T) {
	_, c := pin(t, empty, catalog.Settings{}, tool("broken", ""), tool("gone", ""), tool("same", `,"a":1,"b":2`))
	changes, c := pin(t, c, catalog.Settings{}, tool("same", `,"b":2.0,"a":1`), tool("new", ""), tool("broken", `,"inputSchema":{"type":1}`),
		tool("twice", ""), tool("twice", readOnly), tool("unreadable", `,"name":"x"`))
	var got []string
	for _, change := range changes {
		got = append(got, change.ID+" "+string(change.Kind))
	}
	if want := []string{"s/broken unusable", "s/gone missing", "s/new added", "s/same unchanged", "s/twice unusable", "s/unreadable unusable"}; !slices.Equal(got, want) || len(c.Versions()) != 4 {
		t.Errorf("got %q and %d versions", got, len(c.Versions()))
	}
	if _, c = pin(t, c, catalog.Settings{Risk: catalog.Critical}); c.ByID("s/gone").Risk != catalog.Critical {
		t.Error("the settings of a missing tool cannot be changed")
	}
	if changes, _ = plan(t, empty, catalog.Pinning{Service: "s", Pattern: "s/a*", Published: []catalog.Published{tool("ab", ""), tool("b", "")}}); len(changes) != 1 {
		t.Errorf("a pattern gave %v", changes)
	}
}

func TestToolNamesAreValidDistinctAndStable(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	name := rapid.StringMatching(`(postern_|s_|x{64})?a[._é]b?`)
	rapid.Check(t, func(t *rapid.T) {
		c, known := empty, map[string]string{}
		for round := range 3 {
			service := rapid.SampledFrom([]string{"s", "postern", "bare"}).Draw(t, "service")
			p := catalog.Pinning{Service: service, Prefix: strings.TrimPrefix(service+"_", "bare_")}
			for _, n := range rapid.SliceOfN(name, 1, 5).Draw(t, "names") {
				p.Published = append(p.Published, tool(n, fmt.Sprintf(`,"title":"%d"`, round)))
			}
			_, c = plan(t, c, p)
			for _, v := range c.All() {
				if !valid.MatchString(v.Tool) || strings.HasPrefix(v.Tool, "postern_") || c.ByTool(v.Tool) != v || known[v.ID()] != "" && known[v.ID()] != v.Tool {
					t.Fatalf("%s is named %s, and was %q", v.ID(), v.Tool, known[v.ID()])
				}
				known[v.ID()] = v.Tool
			}
		}
	})
	if _, c := pin(t, empty, catalog.Settings{}, tool("a.b", ""), tool("a_b", "")); c.ByTool("s_a_b").Name != "a_b" {
		t.Error("a repaired name displaced an exact one")
	}
}

func sampleLock(t fataler) string {
	_, c := pin(t, empty, catalog.Settings{}, tool("t", ""))
	_, c = pin(t, c, catalog.Settings{}, tool("t", `,"z":"<a;b|c>","inputSchema":{"maximum":9007199254740993,"minimum":1.0}`))
	return string(c.Lock())
}

func TestLock(t *testing.T) {
	lock := sampleLock(t)
	c, err := catalog.ParseLock([]byte("\ufeff" + strings.ReplaceAll(lock, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(c.ByID("s/t").Listing()); got != `{"name":"s_t","z":"<a;b|c>","inputSchema":{"maximum":9007199254740993,"minimum":1.0}}` {
		t.Errorf("listed as %s", got)
	}
	for _, edit := range [][3]string{
		{`"high"`, `"low"`, `"s/t@1" differs`},
		{`740993`, `740992`, `"s/t@2" differs`},
		{`"version": 2`, `"version": 3`, "differs"},
		{`"tool": "s_t"`, `"tool": "other"`, "differs"},
		{`"kind": "tool"`, `"kind": "operation"`, "differs"},
		{`"retired": true,`, ``, "must be retired"},
		{`"retired"`, `"extra": 1, "retired"`, "extra"},
		{`"format": 1`, `"format": 2`, "newer Postern"},
		{`  "checkpoints"`, "<<<<<<< HEAD\n", "line 3"},
	} {
		_, err := catalog.ParseLock([]byte(strings.Replace(lock, edit[0], edit[1], 1)))
		contains(t, fmt.Sprint(err), edit[2])
	}
}

func FuzzParseLock(f *testing.F) {
	f.Add([]byte(sampleLock(f)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, err := catalog.ParseLock(text); err == nil {
			if again, err := catalog.ParseLock(c.Lock()); err != nil || len(again.Versions()) != len(c.Versions()) {
				t.Fatal("it does not read back:", err)
			}
		}
	})
}

func TestPinningGuessesNoTemplate(t *testing.T) {
	p := tool("t", `,"inputSchema":{"properties":{"path":{"type":"string"},"url":{"type":"string"}}}`)
	if _, c := pin(t, empty, catalog.Settings{}, p); c.ByID("s/t").Resource != nil {
		t.Error("pinning made up a template")
	}
}

func BenchmarkParseLock5000(b *testing.B) {
	tools := make([]catalog.Published, 5000)
	for i := range tools {
		tools[i] = tool(fmt.Sprint("t", i), `,"description":"`+strings.Repeat("Words. ", 60)+`","inputSchema":{"type":"object","properties":{"id":{"type":"integer"},"note":{"type":"string"}}}`)
	}
	_, c := pin(b, empty, catalog.Settings{}, tools...)
	lock := c.Lock()
	for b.Loop() {
		if _, err := catalog.ParseLock(lock); err != nil {
			b.Fatal(err)
		}
	}
}
