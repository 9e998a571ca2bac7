package openapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/e2e/kit"
)

// TestPublishedDocuments calls every operation of each document in a folder, with its required arguments and then
// with all. POSTERN_TEST_OPENAPI names another folder.
func TestPublishedDocuments(t *testing.T) {
	folder := cmp.Or(os.Getenv("POSTERN_TEST_OPENAPI"), filepath.Join(kit.Root(t), "..", "shared", "data", "openapi"))
	files, _ := filepath.Glob(filepath.Join(folder, "*.*"))
	if len(files) == 0 {
		t.Skip("there are no documents in", folder)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text := kit.ReadFile(t, file)
			document, operations := independently(t, text), 0
			for _, item := range document.Paths.Map() {
				operations += len(item.Operations())
			}
			r := serve(t, newAPI(t, document, nil), text, "", `    checkpoints: {"*": {risk: low, repeatable: true}}`)
			listed, valid := elements(r.agent.Do(http.MethodGet, "/v1/checkpoints", "").Raw("checkpoints")), 0
			if len(listed) != operations {
				t.Errorf("%d of %d operations were imported", len(listed), operations)
			}
			for _, entry := range listed {
				var schema map[string]any
				check(t, json.Unmarshal([]byte(kit.Raw(entry, "tool", "inputSchema")), &schema))
				for _, depth := range []int{0, 2} {
					input, _ := json.Marshal(sample(schema, schema, depth))
					ref := kit.Get(entry, "checkpoint")
					reply, got := r.agent.Invoke(ref, string(input)), r.take()
					switch {
					case len(got) != 1:
						t.Errorf("%s was not sent: %s", ref, reply.Get("detail"))
					case got[0].fault != nil:
						t.Errorf("%s is invalid: %.200q", ref, got[0].fault)
					case got[0].operation != "" && !strings.HasPrefix(ref, "api/"+got[0].operation):
						t.Errorf("%s arrived as %s", ref, got[0].operation)
					default:
						equal(t, reply.Get("status"), "succeeded")
						valid++
					}
				}
			}
			t.Logf("%d operations, %d of %d calls valid", len(listed), valid, 2*len(listed))
		})
	}
}

func independently(t *testing.T, text string) *openapi3.T {
	if !regexp.MustCompile(`(?m)^\W*swagger"?:`).MatchString(text) {
		document, err := openapi3.NewLoader().LoadFromData([]byte(text))
		check(t, err)
		return document
	}
	var tree yaml.Node
	check(t, yaml.Load([]byte(text), &tree))
	var quoteKeys func(*yaml.Node)
	quoteKeys = func(n *yaml.Node) {
		for i, child := range n.Content {
			if quoteKeys(child); n.Kind == yaml.MappingNode && i%2 == 0 && child.ShortTag() != "!!merge" {
				child.Tag = "!!str"
			}
		}
	}
	quoteKeys(&tree)
	var plain any
	check(t, tree.Decode(&plain))
	raw, err := json.Marshal(plain)
	check(t, err)
	var older openapi2.T
	check(t, json.Unmarshal(raw, &older))
	document, err := openapi2conv.ToV3(&older)
	check(t, err)
	return document
}

func elements(array string) (all []string) {
	var raw []json.RawMessage
	_ = json.Unmarshal([]byte(array), &raw) // an empty list fails the test
	for _, element := range raw {
		all = append(all, string(element))
	}
	return all
}

var formats = map[any]string{
	"date": "2026-01-02", "date-time": "2026-01-02T03:04:05Z", "byte": "YQ==", "uri": "https://shop.example/", "email": "me@shop.example",
	"uuid": "123e4567-e89b-42d3-a456-426614174000",
}

// sample makes a value as an agent would, from the listed schema alone. Down to a depth it fills what is optional too.
func sample(root map[string]any, given any, depth int) any {
	schema, _ := given.(map[string]any)
	schema = maps.Clone(schema)
	list := func(keyword string) []any { all, _ := schema[keyword].([]any); return all }
	alternatives := slices.Concat(list("anyOf"), list("oneOf"))
	parts := slices.Concat(list("allOf"), alternatives[:min(1, len(alternatives))])
	if ref, ok := schema["$ref"].(string); ok {
		parts = append(parts, root["$defs"].(map[string]any)[strings.TrimPrefix(ref, "#/$defs/")])
	}
	number := func(keyword string) int { n, _ := schema[keyword].(float64); return int(n) }
	kind := schema["type"]
	if list("type") != nil {
		kind = list("type")[0]
	}
	switch {
	case depth < -12:
		return nil
	case list("enum") != nil:
		return list("enum")[0]
	case kind == "integer" || kind == "number":
		return max(1, number("minimum"))
	case kind == "boolean":
		return true
	case kind == "array":
		return slices.Repeat([]any{sample(root, schema["items"], depth-1)}, max(1, number("minItems")))
	case kind == "string" || kind == nil && schema["properties"] == nil && schema["required"] == nil && len(parts) == 0:
		pattern, _ := schema["pattern"].(string)
		for _, text := range []string{formats[schema["format"]], "a b&é", "abc", "1", "1.2.3", strings.Repeat("a", max(40, number("minLength")))} {
			if matches, _ := regexp.MatchString(pattern, text); matches && len(text) >= max(1, number("minLength")) && len(text) <= cmp.Or(number("maxLength"), 1e6) {
				return text
			}
		}
		return "a"
	}
	object := map[string]any{}
	for _, part := range parts {
		value := sample(root, part, depth)
		members, ok := value.(map[string]any)
		if !ok {
			return value
		}
		maps.Copy(object, members)
	}
	properties, _ := schema["properties"].(map[string]any)
	if properties["blob"] != nil && properties["text"] != nil {
		return map[string]any{"text": "a file"}
	}
	for name, property := range properties {
		if _, demanded := object[name]; depth > 0 || demanded || slices.Contains(list("required"), any(name)) {
			object[name] = sample(root, property, depth-1)
		}
	}
	for _, name := range list("required") {
		if object[name.(string)] == nil {
			object[name.(string)] = "a"
		}
	}
	return object
}
