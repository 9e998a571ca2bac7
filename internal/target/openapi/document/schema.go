package document

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/schema"
)

// maxSchema is the size that an input schema is brought down to, so that a model and a reviewer can read it.
const maxSchema = 24 << 10

const (
	fileMembers = `"text":{"type":"string","description":"The content, if it is text."},"blob":{"type":"string","description":"The content in base64, if it is not text."}`
	wholeFile   = `{"type":"object","properties":{` + fileMembers + `},"additionalProperties":false}`
	partFile    = `{"type":"object","properties":{"filename":{"type":"string"},"mimeType":{"type":"string"},` + fileMembers + `},"additionalProperties":false}`
)

// What a keyword's value is. Keywords that are not listed, such as examples and extensions, are left out.
const (
	kept = iota + 1 // needs more than copying
	annotation
	names
	number
	copied
	oneSchema
	schemaList
	schemaMap
)

var keywords = func() map[string]int {
	all := map[string]int{}
	for kind, list := range map[int]string{
		kept: "type", annotation: "description default format", names: "required",
		number:    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains",
		copied:    "enum const pattern uniqueItems dependentRequired",
		oneSchema: "items additionalProperties propertyNames contains not if then else unevaluatedProperties unevaluatedItems", schemaList: "allOf anyOf oneOf prefixItems",
		schemaMap: "properties patternProperties dependentSchemas",
	} {
		for keyword := range strings.FieldsSeq(list) {
			all[keyword] = kind
		}
	}
	return all
}()

// A converter writes schemas of any dialect as one JSON Schema 2020-12. What is referred to once is written in place.
// The rest, recursion among it, goes to $defs, so that the result is never larger than its sources.
type converter struct {
	*reader
	files map[*byte]bool
	prose int // the depth down to which descriptions are kept
	limit int // the depth below which only types are kept
	size  int

	uses        map[*byte]int // by the place of each schema that is referred to
	counting    bool
	defined     map[*byte]string
	definitions []byte
}

const anyDepth = 100

func (c *converter) shallow() bool { return c.limit < anyDepth }

// inputSchema gives up descriptions, and then depth, until the schema is small enough.
func (r *reader) inputSchema(d *draft) (out []byte) {
	for _, step := range [][2]int{{anyDepth, anyDepth}, {1, anyDepth}, {0, anyDepth}, {0, 6}, {0, 4}, {0, 3}, {0, 2}, {0, 1}, {0, 0}, {-1, 0}} {
		c := &converter{reader: r, files: d.files, prose: step[0], limit: step[1], uses: map[*byte]int{}, counting: true, defined: map[*byte]string{}}
		if c.object(d.arguments); c.size > 2*maxSchema && c.prose >= 0 {
			continue
		}
		c.counting, c.size = false, 0
		if out = c.object(d.arguments); len(out) <= maxSchema && c.size <= 2*maxSchema {
			break
		}
	}
	return out
}

// member appends to an object that is not closed yet.
func member(object []byte, name string, raw []byte) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(payload.AppendString(object, name), ':'), raw...)
}

func list(elements ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

func (c *converter) object(arguments []argument) []byte {
	properties := []byte("{")
	var required []string
	for _, a := range arguments {
		converted := c.convert(a.schema, 0, 0)
		if a.description != "" && c.prose >= 0 && converted[0] == '{' {
			converted = payload.Set(converted, "description", encode(a.description))
		}
		if properties = member(properties, a.name, converted); a.required {
			required = append(required, a.name)
		}
	}
	out := member([]byte(`{"type":"object"`), "properties", append(properties, '}'))
	if required != nil {
		out = member(out, "required", encode(required))
	}
	// An argument that has no place in the request would be dropped unseen.
	if out = member(out, "additionalProperties", []byte("false")); c.definitions != nil {
		out = member(out, "$defs", c.definitions)
	}
	return append(out, '}')
}

// convert writes the schema of a value at some depth of the input. Nesting counts the schemas around it.
func (c *converter) convert(v value, depth, nesting int) []byte {
	switch {
	case string(v.raw) == "false":
		return v.raw
	case !v.isObject() || c.size > 2*maxSchema && c.prose >= 0: // this attempt is given up
		return []byte("{}")
	case c.files[&v.raw[0]]:
		return []byte(partFile)
	case depth > c.limit:
		return append(c.addType([]byte("{"), value{raw: payload.Set(nil, "type", encode(c.typeOf(v)))}), '}')
	case v.get("$dynamicRef").exists():
		c.fail("its schema uses $dynamicRef")
	}
	out, reference := []byte("{"), v.get("$ref").text() != ""
	for keyword, given := range v.members() {
		if kind := keywords[keyword]; kind == annotation || kind != 0 && (!reference || c.siblings) {
			out = c.addKeyword(out, v, keyword, given, depth, nesting+1)
		}
	}
	out = append(out, '}')
	if reference {
		out = extend(c.refer(v, depth, nesting+1), out)
	} else if parts := slices.Collect(payload.Elements(payload.Get(out, "allOf"))); len(parts) == 1 {
		out = extend(parts[0], payload.Delete(out, "allOf"))
	}
	if v.is("nullable") || v.is("x-nullable") {
		out = nullable(out)
	}
	return out
}

// extend adds the keywords that stand beside a reference.
func extend(base, own []byte) []byte {
	merged := base
	for keyword, raw := range payload.Members(own) {
		if keywords[string(keyword)] != annotation || base[0] != '{' {
			return payload.Set(own, "allOf", list(append(slices.Collect(payload.Elements(payload.Get(own, "allOf"))), base)...))
		}
		merged = payload.Set(merged, string(keyword), raw)
	}
	return merged
}

func nullable(out []byte) []byte {
	null, types := []byte(`"null"`), payload.Get(out, "type")
	if types == nil || types[0] != '"' || slices.ContainsFunc([]string{"allOf", "anyOf", "not", "const", "$ref"}, func(keyword string) bool { return payload.Get(out, keyword) != nil }) {
		return payload.Set(nil, "anyOf", list(out, payload.Set(nil, "type", null)))
	}
	if values := slices.Collect(payload.Elements(payload.Get(out, "enum"))); values != nil && !slices.ContainsFunc(values, func(raw []byte) bool { return string(raw) == "null" }) {
		out = payload.Set(out, "enum", list(append(values, []byte("null"))...))
	}
	if bytes.Equal(types, null) {
		return out
	}
	return payload.Set(out, "type", list(types, null))
}

func (c *converter) refer(v value, depth, nesting int) []byte {
	to := c.follow(v)
	if c.resolve(v); c.err != nil {
		return []byte("{}")
	}
	place := &to.raw[0]
	small := len(to.raw) < 400 && !bytes.Contains(to.raw, []byte(`"$ref"`))
	// What is kept of a schema depends on its depth once there is a limit, so each use then needs its own copy.
	if small || c.shallow() && nesting < 30 {
		return c.convert(to, depth, nesting)
	}
	if c.counting {
		if c.uses[place]++; c.uses[place] > 1 {
			return []byte("{}")
		}
		return c.convert(to, depth, 0)
	}
	if c.uses[place] == 1 && nesting < 30 {
		return c.convert(to, depth, nesting)
	}
	name := c.defined[place]
	if name == "" {
		reference := v.get("$ref").text()
		stem := cmp.Or(notInArgument.ReplaceAllString(reference[strings.LastIndex(reference, "/")+1:], "_"), "schema")
		for n := 1; name == "" || payload.Get(c.definitions, name) != nil; n++ {
			name = stem + strings.TrimSuffix("_"+strconv.Itoa(n), "_1")
		}
		c.defined[place], c.definitions = name, payload.Set(c.definitions, name, []byte("{}"))
		converted := c.convert(to, depth, 0)
		c.definitions = payload.Set(c.definitions, name, converted)
	}
	return payload.Set(nil, "$ref", encode("#/$defs/"+name))
}

// usable reports whether a pattern is ECMAScript's. Documents written from Java or Python hold others.
func (r *reader) usable(pattern []byte) bool {
	ok, known := r.patterns[string(pattern)]
	if !known {
		_, err := schema.Compile(payload.Set(nil, "pattern", pattern))
		ok, r.patterns[string(pattern)] = err == nil, err == nil
	}
	return ok
}
