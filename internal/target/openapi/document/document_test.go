package document

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

func read(text string) (target.Offer, error) {
	own := &url.URL{Scheme: "file", Path: "/api.yaml"}
	return Read(Source{URL: own, Base: &url.URL{}, Load: func(u *url.URL) ([]byte, error) {
		if *u != *own {
			return nil, errors.New("no such file")
		}
		return []byte(text), nil
	}})
}

// pin gives the checkpoints of a document, all of which must be usable.
func pin(t *testing.T, text string) []*catalog.Checkpoint {
	t.Helper()
	offer, err := read(text)
	if err != nil || offer.Skipped != nil {
		t.Fatal(err, offer.Skipped)
	}
	changes, pinned, err := new(catalog.Catalog).Plan(catalog.Pinning{Service: "api", Published: offer.Checkpoints})
	if err != nil || len(pinned.All()) != len(offer.Checkpoints) {
		t.Fatal(err, changes)
	}
	return pinned.All()
}

const clean = `openapi: "3.0.0"
paths:
  /a:
    get:
      parameters:
        - {name: n, in: query, required: true, schema: {type: string, enum: ["1.10", "007", "2026-01-02", "no"]}}
      responses: {"200": {content: {application/json: {}}}}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	const compact = `{"openapi":"3.0.0","paths":{"\/a":{"get":{"parameters":[{"name":"n","in":"query","required":true,
	"schema":{"type":"string","enum":["1.10","007","2026-01-02","no"]}}],"responses":{"200":{"content":{"application/json":{}}}}}}}}`
	want := pin(t, clean)[0]
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide, "JSON": "\ufeff" + compact,
		"unquoted":       strings.NewReplacer(`"3.0.0"`, "3.0", `"`, "", "true", "True").Replace(clean),
		"capitals":       strings.Replace(clean, "get:", "GET:", 1),
		"markers":        "%YAML 1.1\n---\n# A comment\n" + clean + "...\n",
		"anchors":        "x-base: &base {name: other, in: query}\n" + strings.Replace(clean, "name: n, in: query", "<<: *base, name: n", 1),
		"trailing comma": strings.Replace(strings.Replace(compact, `"no"`, `"no",`, 1), `\/`, "/", 1),
	} {
		if got := pin(t, text)[0]; got.Fingerprint != want.Fingerprint {
			t.Errorf("%s: %s %s", name, got.Definition, got.Binding)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, cause := range map[string]string{
		"": "empty", "<html>": "openapi: 3.0.x", "openapi: 3.2.0": "openapi: 3.0.x", "openapi: 3.1.0": "no operations", "a: [": "not valid YAML",
		"{\n\"a\": 1,\n\"a\": 2}": "line 3", "a: 1\na: 2": "line 2",
		"// A comment\n{\n\"a\": 1,\n\"b\": 2}": "line 1 is not valid JSON", "a:\n\tb: 1": "tab", "a:\u00a01\nb: 2": "no-break space", "```yaml\na: 1\n```": "fence",
		bomb: "aliases", "a: &a [*a]": "aliases", "a: &a {<<: *a}": "aliases",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.30q: got %v, want %q", text, err, cause)
		}
	}
}

func TestNamesDoNotDependOnOrder(t *testing.T) {
	paths := []string{"/a/{id}: {get: {}}", "/a-b: {get: {}}", "/a_b: {get: {}}", "/c: {get: {operationId: x}, put: {operationId: x}}", "/d: {get: {operationId: get_e}}", "/e: {get: {}}",
		"/e#more: {get: {}, put: {operationId: 'prompt:a*@1'}}"}
	named := func() (all []string) {
		for _, c := range pin(t, "openapi: 3.1.0\npaths:\n  "+strings.Join(paths, "\n  ")) {
			all = append(all, c.Name+" "+c.Request().Route)
		}
		return all
	}
	first := named()
	if slices.Reverse(paths); len(first) != 9 || !slices.Equal(first, named()) {
		t.Errorf("%q, then %q", first, named())
	}
	for _, want := range []string{"get_a_by_id GET /a/{id}", "x_put_c PUT /c", "get_e GET /d", "get_e_more GET /e", "prompt_a__1 PUT /e"} {
		if !slices.Contains(first, want) {
			t.Errorf("%q lacks %q", first, want)
		}
	}
}

func withBody(version, schema, components string) string {
	return "openapi: " + version + "\npaths: {/a: {post: {requestBody: {required: true, content: {application/json: {schema: " + schema + "}}}}}}\n" + components
}

func TestDialects(t *testing.T) {
	const components = "text: {type: string, description: Old}"
	for _, c := range []struct{ version, schema, want string }{
		{"3.0.3", `{$ref: '#/text', description: New, maxLength: 1}`, `{"type":"string","description":"New"}`},
		{"3.1.0", `{$ref: '#/text', maxLength: 1}`, `{"maxLength":1,"allOf":[{"type":"string","description":"Old"}]}`},
		{"3.1.0", `{type: [number, null], exclusiveMaximum: 0.10000000000000000001}`, `{"type":["number","null"],"exclusiveMaximum":0.10000000000000000001}`},
		{"3.0.3", `{type: array, required: true, example: [1], x-order: 1}`, `{"type":"array","items":{}}`},
		{"3.0.3", `{type: string, pattern: '[', x-nullable: true}`, `{"type":["string","null"]}`},
		{"3.0.3", `{oneOf: [{required: [a]}, {required: [b]}]}`, `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`},
		{"3.0.3", `{oneOf: [{type: integer}, {type: number}]}`, `{"anyOf":[{"type":"integer"},{"type":"number"}]}`},
	} {
		if got := payload.Get(pin(t, withBody(c.version, c.schema, components))[0].Definition, "inputSchema", "properties", "body"); string(got) != c.want {
			t.Errorf("%s: got %s", c.schema, got)
		}
	}
}

// Written out, the first would have 2^60 parts. The second is too large however it is written.
func TestSchemasStaySmall(t *testing.T) {
	for _, fields := range []int{2, 30} {
		components := "s60: {type: string}\n"
		for level := range 60 {
			components += fmt.Sprintf("s%d:\n  type: object\n  properties:\n", level)
			for field := range fields {
				components += fmt.Sprintf("    f%d: {$ref: '#/s%d'}\n", field, level+1)
			}
		}
		c := pin(t, withBody("3.1.0", "{$ref: '#/s0'}", components))[0]
		_, wrong := c.Prepare([]byte(`{"f0":{"f1":7}}`), catalog.Context{})
		_, right := c.Prepare([]byte(`{"f0":{"f1":{"f0":{"f1":{}}}}}`), catalog.Context{})
		if len(c.Definition) > 2*maxSchema || wrong == nil || right != nil {
			t.Errorf("%d fields: %d bytes; %v; %v", fields, len(c.Definition), wrong, right)
		}
	}
}

func TestEndlessAlternativesAreLeftOut(t *testing.T) {
	components := "s40: {type: string}\n"
	for level := range 40 {
		components += fmt.Sprintf("s%d: {anyOf: [%s]}\n", level, strings.Repeat(fmt.Sprintf("{$ref: '#/s%d', format: %s},", level+1, strings.Repeat("x", 99)), 30))
	}
	if offer, err := read(withBody("3.1.0", "{$ref: '#/s0'}", components)); err != nil || len(offer.Skipped) != 1 {
		t.Fatal(err, offer.Skipped)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean, `{"n":"no"}`)
	f.Add(withBody("3.1.0", "{$ref: '#/a'}", "a: {allOf: [{$ref: '#/a'}], properties: {b: {$ref: '#/b'}}}\nb: {$ref: '#/b'}"), `{"body":{}}`)
	f.Add("swagger: 2.0\npaths: {'/{a}': {put: {parameters: [{in: formData, name: f, type: file}, {in: formData, name: g, type: array}]}}}", `{"a":"a","f":{"text":""},"g":[[]]}`)
	f.Fuzz(func(t *testing.T, text, input string) {
		offer, _ := read(text)
		for _, p := range offer.Checkpoints {
			if len(p.Definition) == 0 || len(p.Binding) == 0 {
				t.Fatal("not written as JSON")
			}
			c := &catalog.Checkpoint{Definition: p.Definition, Binding: p.Binding, Settings: catalog.Propose(p)}
			if in, err := c.Prepare([]byte(input), catalog.Context{}); err == nil {
				if _, err := c.Request().Build(in.Bytes); err != nil {
					t.Fatal("accepted, but cannot be sent: ", err)
				}
			}
		}
	})
}
