package config

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/policy"
)

// validator judges YAML by the schema, as an editor does.
func validator(t *testing.T) func(text []byte) error {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := Schema()
	check(err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	check(err)
	compiler := jsonschema.NewCompiler()
	check(compiler.AddResource("urn:postern", document))
	schema, err := compiler.Compile("urn:postern")
	check(err)
	return func(text []byte) error {
		var value any
		if err := yaml.Load(text, &value); err != nil {
			return err
		}
		encoded, err := json.Marshal(value)
		check(err)
		value, err = jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		check(err)
		return schema.Validate(value)
	}
}

func TestSchemaDescribesOnlyKeysThatExist(t *testing.T) {
	w := newSchemaWriter()
	w.object(reflect.TypeFor[File]())
	for name := range w.descriptions {
		if !w.keys[name] {
			t.Errorf("descriptions.txt names %s, which is no key", name)
		}
	}
	for name := range choices {
		if !w.keys[name] {
			t.Errorf("choices names %s, which is no key", name)
		}
	}
	for name := range w.keys {
		if w.descriptions[name] == "" {
			t.Logf("descriptions.txt has no line for %s", name)
		}
	}
}

func TestSchemaAgreesWithParse(t *testing.T) {
	validate := validator(t)
	for text, valid := range map[string]bool{
		"accounts: {me: , ci: {groups: a, attributes: {n: 007}}}":                                   true,
		"layers: [{name: a, trial: true, only: [a/b, {effect: read}]}]":                             true,
		"limits: {input: 1MiB, result: 4096, replay_window: 1d12h}":                                 true,
		"services: {a: {native: 'https://a.example', prefix: '', checkpoints: {b: {sends: true}}}}": true,
		"acounts: {}": false,
		"layers: [{name: a, trial: maybe, only: []}]":             false,
		"layers: [{name: a, rules: [{effect: reed, deny: No.}]}]": false,
		"limits: {replay_window: 30}":                             false,
		"services: {a: {mcp: {command: a, args: b}}}":             false,
		"services: {a: {mcp: {comand: a}}}":                       false,
	} {
		_, parsed := Parse([]byte(text))
		if validated := validate([]byte(text)); (validated == nil) != valid || (parsed == nil) != valid {
			t.Errorf("%s: the schema says %v, and Parse %v", text, validated, parsed)
		}
	}
}

// placeOf gives what must stand above an example that starts with key.
func placeOf(key string) (around string, known bool) {
	switch {
	case fieldsOf(reflect.TypeFor[File]())[key].Name != "":
		return "", true
	case fieldsOf(reflect.TypeFor[Service]())[key].Name != "":
		return "services:\n  s:", true
	case fieldsOf(reflect.TypeFor[policy.Rule]())[key].Name != "":
		return "layers:\n- rules:\n  -", true
	}
	return "services:\n  s:\n    checkpoints:", false
}

func TestExamplesFitTheSchema(t *testing.T) {
	validate, seen := validator(t), 0
	block, firstKey := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```"), regexp.MustCompile(`(?m)^ *(\w+):`)
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md", "examples/*/postern.yaml", "internal/demo/postern.yaml"} {
		files, _ := filepath.Glob("../../" + pattern)
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			examples := block.FindAllSubmatch(content, -1)
			if filepath.Ext(file) == ".yaml" {
				examples = [][][]byte{{nil, content}}
			}
			for _, example := range examples {
				key := firstKey.FindSubmatch(example[1])
				if key == nil || string(key[1]) == "when" { // a list of conditions
					continue
				}
				around, known := placeOf(string(key[1]))
				if err := validate([]byte(around + strings.ReplaceAll("\n"+string(example[1]), "\n", "\n        "))); err == nil {
					seen++
				} else if known {
					t.Errorf("%s: %v", file, err)
				} else {
					t.Logf("%s: not a part of postern.yaml: %.60q", file, example[1])
				}
			}
		}
	}
	if seen < 15 {
		t.Errorf("only %d examples were found", seen)
	}
}
