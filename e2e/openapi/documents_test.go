package openapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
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
			elsewhere := strings.Count(r.pinned, "is left out: it has servers of its own")
			if len(listed)+elsewhere != operations {
				t.Errorf("%d of %d operations were imported", len(listed), operations)
			}
			for _, entry := range listed {
				var schema map[string]any
				check(t, json.Unmarshal([]byte(kit.Raw(entry, "tool", "inputSchema")), &schema))
				for _, depth := range []int{0, 2} {
					input, _ := json.Marshal(sampler{schema}.value(schema, depth))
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
