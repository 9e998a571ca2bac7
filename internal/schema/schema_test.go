package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/schema"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`

func parse(t interface{ Fatal(...any) }, raw string) any {
	v, err := payload.Parse([]byte(raw))
	if err != nil {
		t.Fatal(raw, err)
	}
	return v
}

func validate(t interface{ Fatal(...any) }, text, input string) error {
	s, err := schema.Compile([]byte(text))
	if err != nil {
		t.Fatal(text, err)
	}
	return s.Validate(outline(t, input))
}

func TestValidate(t *testing.T) {
	const tree = `{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"kids":{"items":{"anyOf":[{"type":"null"},{"allOf":[{"$ref":"#/$defs/n"}]}]}},"task":{"type":"string"}}}}}`
	for _, c := range [][3]string{
		{tree, `{"kids":[null,{"task":"a","other":1,"OTHER":2}]}`, ""},
		{tree, `{"kids":[{"kids":[{"Task":"SECRET"}]}]}`, `input.kids[0].kids[0] has a member that differs from "task" only by case`},
		{tree, `{"taſ\u212a":1}`, "only by case"},
		{`{"oneOf":[{"required":["id"]},{"required":["x"]}]}`, `{"x":1,"ID":2}`, "only by case"},
		{`{"additionalProperties":{"properties":{"id":{}}}}`, `{"SECRET":{"Id":1}}`, "input.* has a member"},
		{`{"properties":{"-a":{},"-A":{}}}`, `{"-A":1}`, ""},
		{`{"properties":{"-a":{},"-A":{}}}`, `{"-A":1,"-a":1}`, "only by case"},
		{`{"properties":{"a":{}},"additionalProperties":false}`, `{"SECRET":1}`, `none of "a"`},
		{`{"required":["a","b"]}`, `{"a":1}`, `input lacks "b"`},
		{`{"properties":{"a":{"enum":["x",1]}}}`, `{"a":"SECRET"}`, `input.a must be one of "x", 1`},
		{`{"propertyNames":{"maxLength":1}}`, `{"SECRET":1}`, "propertyNames"},
		{`{"maximum":9007199254740992}`, `9007199254740993`, "at most 9007199254740992"},
		{`{"type":"integer","multipleOf":0.01}`, `1.0e2`, ""},
		{`{"maximum":1}`, `1e999999999`, "exponent"},
		{`{}`, `{"a":[1e-999999999]}`, "exponent"},
		{`{"type":"integer"}`, strings.Repeat("9", 1001), "1000 digits"},
		{`{` + draft7 + `"items":[{"type":"string"}],"additionalItems":false}`, `["a","SECRET"]`, "additionalItems"},
		{`{` + draft7 + `"format":"email"}`, `"SECRET"`, "format email"},
		{`{"prefixItems":[{"type":"string"}]}`, `[1]`, "input[0] must be of type string, not number"},
		{`{"pattern":"^(?!\\.)[\\w-.]+$"}`, `"a-b.c"`, ""},
		{`{"pattern":"^(?!\\.)[\\w-.]+$"}`, `".SECRET"`, "pattern"},
		{`{"pattern":"^\\p{L}\\u{1F600}$"}`, `"é😀"`, ""},
		{`{"pattern":"^\\d$"}`, `"٣"`, "pattern"},
		{`{"pattern":"^a$"}`, `"a\n"`, "pattern"},
		{`{"$ref":"#"}`, `1`, "not allowed"},
	} {
		err := validate(t, c[0], c[1])
		if got := fmt.Sprint(err); (err == nil) != (c[2] == "") || !strings.Contains(got, c[2]) || strings.Contains(got, "SECRET") {
			t.Errorf("%s on %.80s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestSlowChecksRefuse(t *testing.T) {
	hard := `"` + strings.Repeat("a", 60) + `!"`
	for name, c := range map[string][2]string{
		"a pattern under not":  {`{"not":{"pattern":"^(a|aa)+(?=b)\\1$"}}`, hard},
		"many slowish matches": {`{"items":{"not":{"pattern":"^(a|aa)+(?=b)\\1$"}}}`, "[" + strings.Repeat(`"`+hard[37:]+",", 20000) + "1]"},
		"branches that double": {`{"items":{"oneOf":[{"$ref":"#"},{"not":{"$ref":"#"}}]}}`, strings.Repeat("[", 100) + strings.Repeat("]", 100)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if err := validate(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), "too long") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestUnusableSchemas(t *testing.T) {
	file := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`: "another file",
		`{"$schema":"urn:other"}`:                          "another file",
		`{"maximum":1e999999999}`:                          "exponent",
		`{"pattern":"("}`:                                  "ECMAScript",
		`{"type":"text"}`:                                  "/type",
	} {
		if _, err := schema.Compile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

var scalars = []string{"null", "true", "0", "-1", "1", "2", "1.0", "1.5", "-0.5", "2e0", "9223372036854775808", `""`, `"a"`, `"éé"`}

func drawValue(t *rapid.T, depth int) string {
	switch n := rapid.IntRange(0, 2+3*min(depth, 1)).Draw(t, "value"); n {
	case 3:
		return "[" + drawValue(t, depth-1) + "," + drawValue(t, depth-1) + "]"
	case 4:
		return `{"a":` + drawValue(t, depth-1) + "}"
	case 5:
		return `{"b":` + drawValue(t, depth-1) + `,"a":` + drawValue(t, depth-1) + "}"
	}
	return rapid.SampledFrom(scalars).Draw(t, "scalar")
}

func drawKeywords(t *rapid.T, depth int) string {
	keywords := []string{
		`"type":"integer"`, `"type":["number","null"]`, `"type":"string"`, `"type":["object","array"]`, `"enum":["a",1,null]`, `"const":1`,
		`"minimum":0`, `"minimum":-0.5`, `"maximum":1`, `"exclusiveMinimum":1`, `"exclusiveMaximum":2`, `"exclusiveMaximum":0`, `"multipleOf":2`,
		`"minLength":1`, `"maxLength":2`, `"pattern":"a"`, `"maxItems":1`, `"uniqueItems":true`, `"required":["b"]`, `"additionalProperties":false`,
		`"$ref":"#/definitions/d"`, `"unevaluatedProperties":false`,
	}
	if depth > 0 {
		keywords = append([]string{`"properties":{"a":S}`, `"items":S`, `"additionalProperties":S`, `"allOf":[S,S]`, `"anyOf":[S,S]`, `"oneOf":[S,S]`, `"not":S`}, keywords...)
	}
	name := func(keyword string) string { return strings.Split(keyword, ":")[0] }
	text := strings.Join(rapid.SliceOfNDistinct(rapid.SampledFrom(keywords), 1, 3, name).Draw(t, "keywords"), ",")
	for strings.Contains(text, "S") {
		text = strings.Replace(text, "S", "{"+drawKeywords(t, depth-1)+"}", 1)
	}
	return text
}

func TestVerdictsAreTheLibrarys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "{" + rapid.SampledFrom([]string{"", draft7}).Draw(t, "draft") + drawKeywords(t, 2) + `,"definitions":{"d":{` + drawKeywords(t, 0) + "}}}"
		c := jsonschema.NewCompiler()
		if err := c.AddResource("urn:s", parse(t, text)); err != nil {
			t.Fatal(err)
		}
		reference := c.MustCompile("urn:s")
		s, err := schema.Compile([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for range 30 {
			input := drawValue(t, 2)
			if got, want := s.Validate(outline(t, input)), reference.Validate(parse(t, input)); (got == nil) != (want == nil) {
				t.Fatalf("%s on %s: got %v, want %v", text, input, got, want)
			}
		}
	})
}

func outline(t interface{ Fatal(...any) }, input string) payload.Node {
	o, err := payload.Read(nil, []byte(input))
	if err != nil {
		t.Fatal(err)
	}
	return o.Root()
}
