package payload_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
)

func TestRefusals(t *testing.T) {
	var wide strings.Builder
	for i := range 100 {
		fmt.Fprintf(&wide, `"m%d":0,`, i)
	}
	for raw, want := range map[string]string{
		`{"a":1,"\u0061":2}`:            "duplicate",
		`{"a":{"b":1},"b":2,"a":3}`:     "duplicate",
		"{" + wide.String() + `"m3":0}`: "duplicate",
		"\"\xff\"":                      "UTF-8",
		`{"\ud800":1}`:                  "surrogate",
		"\"a\nb\"":                      "control",
		`{} {}`:                         "after the value",
		`{"a":`:                         "ends too early",
		``:                              "ends too early",
		`[1,]`:                          "unexpected",
		`01`:                            "after the value",
		strings.Repeat("[", 129):        "deeper than 128",
	} {
		_, parseErr := payload.Parse([]byte(raw))
		for _, err := range []error{parseErr, payload.Check([]byte(raw))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", raw, err, want)
			}
		}
	}
}

func TestTextCutInsideAPairPassesCheckOnly(t *testing.T) {
	raw := []byte(`"a\ud83d"`)
	if _, err := payload.Parse(raw); err == nil {
		t.Error("Parse accepted it")
	}
	if s, _ := payload.String(raw); payload.Check(raw) != nil || s != "a\ufffd" {
		t.Errorf("Check: %v, String: %q", payload.Check(raw), s)
	}
}

func canonical(t interface{ Fatal(...any) }, raw string) string {
	v, err := payload.Parse([]byte(raw))
	if err != nil {
		t.Fatal(raw, err)
	}
	return string(payload.Canonical(nil, v))
}

func TestCanonical(t *testing.T) {
	got := canonical(t, `{ "b": [1.0, -0, 10e999999999, 9007199254740993, 0.50, 12E-1, 1e2], "a": "\u00e9\/\n" }`)
	if want := `{"a":"é/\n","b":[1,0,1e1000000000,9007199254740993,0.5,1.2,100]}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestCanonicalNumbersAreExactAndUnique(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.StringMatching(`-?(0|[1-9][01]{0,45})(\.[019]{1,45})?([eE][-+]?[0-9]{1,2})?`).Draw(t, "n")
		got := canonical(t, n)
		want, _ := new(big.Rat).SetString(n)
		if value, ok := new(big.Rat).SetString(got); !ok || value.Cmp(want) != 0 {
			t.Fatalf("%s became %s", n, got)
		}
		if other := canonical(t, want.FloatString(150)); other != got {
			t.Fatalf("one value is both %s and %s", got, other)
		}
	})
}

func TestEditsKeepEverythingElse(t *testing.T) {
	obj := []byte(`{ "a" : 1.0 , "\u0062":"x\\" , "c":{"d":[1, "]"]} }`)
	for _, c := range [][2]string{
		{string(payload.Get(obj, "c", "d")), `[1, "]"]`},
		{string(payload.Get(obj, "a", "d")), ``},
		{string(payload.Set(obj, "b", []byte("2"))), `{ "a" : 1.0 , "\u0062":2 , "c":{"d":[1, "]"]} }`},
		{string(payload.Set(obj, "e", []byte("2"))), `{ "a" : 1.0 , "\u0062":"x\\" , "c":{"d":[1, "]"]},"e":2 }`},
		{string(payload.Set(nil, "e", []byte("2"))), `{"e":2}`},
		{string(payload.Set([]byte("{ }"), "e", []byte("2"))), `{ "e":2}`},
		{string(payload.Delete(obj, "a")), `{ "\u0062":"x\\" , "c":{"d":[1, "]"]} }`},
		{string(payload.Delete(obj, "c")), `{ "a" : 1.0 , "\u0062":"x\\" }`},
		{string(payload.Delete([]byte(`{"a":1}`), "a")), `{}`},
		{payload.Visible("é a\x1b[2J\u202e\n\U000e0041\u3164\xff"), `é a\u001b[2J\u202e\n\U000e0041\u3164\xff`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

// FuzzParse compares every reader here with two independent ones.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5e3,{"b":null}],"c":"\ud83d\ude00é\\\" and more"}`, ` [true , false,[] ] `, `{"a":1,"a":2}`, `{"":{}}`, `{"z":{"b":"\/","\u0061":1.0}, "a":["\n\u000a"]}`, `{"a\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		members, elements := map[string]any{}, []any{}
		for name, value := range payload.Members(raw) {
			members[string(name)], _ = payload.Parse(value)
		}
		for value := range payload.Elements(raw) {
			v, _ := payload.Parse(value)
			elements = append(elements, v)
		}
		edited := payload.Delete(payload.Set(raw, "a", []byte("1")), "a")
		if quoted := payload.AppendString(nil, string(raw)); !jsontext.Value(quoted).IsValid() {
			t.Fatalf("quoted as %s", quoted)
		}

		got, err := payload.Parse(raw)
		if err != nil && (strings.Contains(err.Error(), "deeper") || strings.Contains(err.Error(), "range")) {
			return
		}
		valid := jsontext.Value(raw).IsValid()
		if valid != (err == nil) || valid != (payload.Check(raw) == nil) && !strings.Contains(err.Error(), "surrogate") {
			t.Fatalf("valid: %v, Parse: %v, Check: %v", valid, err, payload.Check(raw))
		}
		outline, err := payload.Read([]byte("x"), raw)
		if valid != (err == nil) {
			t.Fatalf("valid: %v, Read: %v", valid, err)
		}
		defer outline.Release()
		if !valid {
			return
		}
		var want any
		decoder := stdjson.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, want %#v (%v)", got, want, err)
		}
		if string(outline.Canonical) != string(payload.Canonical([]byte("x"), got)) || !reflect.DeepEqual(walk(outline.Root()), want) {
			t.Fatalf("spelt as %s, outlined as %v", outline.Canonical, walk(outline.Root()))
		}
		_, isObject := want.(map[string]any)
		_, isArray := want.([]any)
		if isObject && !reflect.DeepEqual(members, want) || isArray && !reflect.DeepEqual(elements, want) {
			t.Fatalf("iterated %v and %v", members, elements)
		}
		if payload.Check(edited) != nil || payload.Get(edited, "a") != nil {
			t.Fatalf("edited to %s", edited)
		}
	})
}

// walk builds a tree from an outline's entries.
func walk(n payload.Node) any {
	members, elements := map[string]any{}, []any{}
	switch n.Raw()[0] {
	case '{':
		for _, member := range n.Entries() {
			members[member.Name()] = walk(member)
		}
		return members
	case '[':
		for _, element := range n.Entries() {
			elements = append(elements, walk(element))
		}
		return elements
	case '"':
		return n.Text()
	}
	return n.Tree()
}
