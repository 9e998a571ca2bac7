package catalog_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

func checkpoint(schema string, s catalog.Settings) *catalog.Checkpoint {
	return &catalog.Checkpoint{
		Service: "s", Name: "t", Version: 1, Tool: "s_t", Settings: catalog.Effective(s, catalog.Settings{}),
		Definition: []byte(`{"name":"t","inputSchema":` + schema + `,"x-new":1.0}`),
	}
}

var caller = catalog.Context{
	Base: "/w",
	Fill: func(from string) (string, bool) { return "7", from == "account.id" },
	Resolve: func(path string) (string, error) {
		if path == "/w/loop" {
			return "", errors.New("loop at " + path)
		}
		return strings.Replace(path, "/w/link", "/outside", 1), nil
	},
}

func mover() *catalog.Checkpoint {
	return checkpoint(`{"type":"object","properties":{"user":{"type":"integer"},"n":{"type":"number"}},"required":["user"]}`, catalog.Settings{
		Resource: catalog.Templates{"f/{moves.to:path}"},
		Input:    map[string]catalog.InputRule{"user": {From: "account.id"}},
	})
}

func TestPrepareChangesOnlyPathsAndFilledArguments(t *testing.T) {
	raw := `{ "n": 1.50, "moves": [ {"to": "a/./b", "x":"a/./b"} , {"to":["\/w\/c", "link/d"]} ] }`
	in, err := mover().Prepare([]byte(raw), caller)
	if err != nil {
		t.Fatal(err)
	}
	if want := `{ "n": 1.50, "moves": [ {"to": "/w/a/b", "x":"a/./b"} , {"to":["\/w\/c", "/w/link/d"]} ],"user":7 }`; string(in.Bytes) != want {
		t.Errorf("sent %s", in.Bytes)
	}
	want := []resource.Resource{{ID: "f/w/a/b", File: "/w/a/b"}, {ID: "f/w/c", File: "/w/c"}, {ID: "f/w/link/d", File: "/w/link/d"}, {ID: "f/outside/d", File: "/outside/d"}}
	if !reflect.DeepEqual(in.Resources, want) {
		t.Errorf("resources %v", in.Resources)
	}
}

func TestPrepareRefuses(t *testing.T) {
	for raw, want := range map[string]string{
		`{"user":7}`:                   "filled in by Postern",
		`{"USER":8}`:                   "only by case",
		`{"moves":[{"TO":"/x"}]}`:      "only by case",
		`{"Moves":{"to":"/x"}}`:        "only by case",
		`{"n":1,"n":2}`:                "duplicate",
		`{"n":"1"}`:                    "input.n must be of type number",
		`[]`:                           "must be a JSON object",
		`{"moves":{"to":["a","../"]}}`: `moves.to must not hold ".."`,
		`{"moves":{"to":"loop"}}`:      "cannot be resolved",
		`{"moves":{"to":1}}`:           "must be a string",
	} {
		if _, err := mover().Prepare([]byte(raw), caller); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "/w") {
			t.Errorf("%s: got %v, want %q", raw, err, want)
		}
	}
	if _, err := mover().Prepare(nil, catalog.Context{}); err == nil || !strings.Contains(err.Error(), "not set") {
		t.Errorf("with nothing to fill from: %v", err)
	}
}

func TestDigest(t *testing.T) {
	digest := func(version int, raw string) [32]byte {
		c := checkpoint(`{}`, catalog.Settings{})
		c.Version = version
		in, err := c.Prepare([]byte(raw), catalog.Context{})
		if err != nil || in.Resources[0].ID != "s" {
			t.Fatal(in, err)
		}
		return in.Digest
	}
	first := digest(1, `{"id":9007199254740993,"a":"b"}`)
	if first != digest(1, `{"a":"\u0062", "id":9007199254740993.0}`) || digest(1, "") != digest(1, "{}") {
		t.Error("the spelling changes the digest")
	}
	if first == digest(1, `{"id":9007199254740992,"a":"b"}`) || first == digest(2, `{"id":9007199254740993,"a":"b"}`) {
		t.Error("another call has the same digest")
	}
}

func TestListingHidesFilledArguments(t *testing.T) {
	c := checkpoint(`{"properties":{"u":{},"o":{"properties":{"u":{}}}},"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"required":["o","u"]}}}`,
		catalog.Settings{Input: map[string]catalog.InputRule{"u": {From: "account.id"}}})
	want := `{"name":"s_t","inputSchema":{"properties":{"o":{"properties":{"u":{}}}},"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"required":["o"]}}},"x-new":1.0}`
	if got := string(c.Listing()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestPrepareConcurrently(t *testing.T) {
	c := checkpoint(`{"properties":{"id":{"not":{"pattern":"[13579]$"}}}}`, catalog.Settings{})
	var group sync.WaitGroup
	for n := range 16 {
		group.Go(func() {
			for range 200 {
				if _, err := c.Prepare(fmt.Appendf(nil, `{"id":"%d"}`, n), caller); (err == nil) != (n%2 == 0) {
					t.Errorf("%d: %v", n, err)
				}
			}
		})
	}
	group.Wait()
}

// FuzzPrepare checks that what is sent is what was decided on.
func FuzzPrepare(f *testing.F) {
	f.Add(`{"moves":[[{"to":"a//b"}],{"t\u006f":["", "~",null]}],"n":1e2}`)
	c := mover()
	f.Fuzz(func(t *testing.T, raw string) {
		given := []byte(raw)
		in, err := c.Prepare(given, caller)
		if string(given) != raw {
			t.Fatal("the caller's bytes changed")
		}
		if err != nil {
			return
		}
		for name, member := range in.Value.(map[string]any) {
			if lazy, ok := member.(*payload.Lazy); ok {
				in.Value.(map[string]any)[name] = lazy.Tree()
			}
		}
		if sent, err := payload.Parse(in.Bytes); err != nil || !reflect.DeepEqual(sent, in.Value) {
			t.Fatalf("sent %s, decided on %v", in.Bytes, in.Value)
		}
		if in.Digest != sha256.Sum256(payload.Canonical([]byte(`"s/t@1"`), in.Value)) {
			t.Fatal("the digest is not that of what is sent")
		}
		again, err := c.Prepare(payload.Delete(in.Bytes, "user"), caller)
		if err != nil || again.Digest != in.Digest || !reflect.DeepEqual(again.Resources, in.Resources) {
			t.Fatalf("%s prepared again: %v, %v", in.Bytes, again, err)
		}
	})
}

func BenchmarkPrepare(b *testing.B) {
	c := checkpoint(`{"type":"object","required":["id"],"additionalProperties":false,"properties":{
		"id":{"type":"integer"},"amount":{"type":"number","minimum":0},"text":{"type":"string"},
		"rows":{"type":"array","items":{"type":"object","required":["sku"],"properties":{
			"sku":{"type":"string"},"count":{"type":"integer","minimum":1},"note":{"anyOf":[{"type":"string"},{"type":"null"}]},
			"tags":{"type":"array","items":{"type":"string"}}}}}}}`, catalog.Settings{Resource: catalog.Templates{"customers/{id}"}})
	text := func(line string, size int) string {
		return `{"id":42,"amount":12.5,"text":"` + strings.Repeat(line, size/len(line)) + `"}`
	}
	rows := func(size int) string {
		const row = `{"sku":"A-100234","count":3,"note":"leave it at the side door","tags":["gift","fragile"]},`
		return `{"id":42,"rows":[` + strings.Repeat(row, size/len(row)) + `{"sku":""}]}`
	}
	for _, input := range [][2]string{
		{"200B", text("x", 167)},
		{"64KiB-string", text("x", 64<<10)},
		{"64KiB-code", text(`\tif name == \"café\" { return errors.New(name) }\n`, 64<<10)},
		{"64KiB-records", rows(64 << 10)},
		{"4MB-records", rows(4e6)},
	} {
		b.Run(input[0], func(b *testing.B) {
			raw := []byte(input[1])
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := c.Prepare(raw, caller); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
