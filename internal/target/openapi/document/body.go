package document

import (
	"cmp"
	"mime"
	"slices"
	"strings"

	"github.com/postern/postern/internal/operation"
	"github.com/postern/postern/internal/payload"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// essence gives a media type without its parameters, or "" if it is none.
func essence(mediaType string) string {
	essence, _, err := mime.ParseMediaType(mediaType)
	if err != nil || strings.ContainsAny(mediaType, "\r\n") {
		return ""
	}
	return essence
}

func isJSON(mediaType string) bool { return operation.IsJSON(essence(mediaType)) }

// preference orders media types by how much of a body in them policy can see. Lower is better.
func preference(mediaType string) int {
	mediaType = essence(mediaType)
	return slices.Index([]bool{
		mediaType == jsonType, mediaType == "application/merge-patch+json", operation.IsJSON(mediaType),
		mediaType == formType, mediaType == multipartType, operation.IsText(mediaType), mediaType != "", true,
	}, true)
}

func best(mediaTypes []string) string {
	if len(mediaTypes) == 0 {
		return ""
	}
	return slices.MinFunc(mediaTypes, func(a, b string) int { return preference(a) - preference(b) })
}

func (v value) names() (all []string) {
	for name := range v.members() {
		all = append(all, name)
	}
	return all
}

// swaggerBody gives the body and form parameters of Swagger 2.0 as OpenAPI 3 has them. A parameter serves as its own
// schema and encoding.
func (r *reader) swaggerBody(route *route, parameters []value) (body value, mediaType string, content value) {
	consumes := route.operation.get("consumes").or(r.top["consumes"]).texts()
	var fields []byte
	var required []string
	mediaType = formType
	for _, p := range parameters {
		switch name := p.get("name").text(); p.get("in").text() {
		case "body":
			return p, cmp.Or(best(consumes), jsonType), p
		case "formData":
			if fields = payload.Set(fields, name, p.raw); p.is("required") {
				required = append(required, name)
			}
			if p.get("type").text() == "file" || p.get("items", "type").text() == "file" || essence(best(consumes)) == multipartType {
				mediaType = multipartType
			}
			body.file = p.file
		}
	}
	if fields == nil {
		return value{}, "", value{}
	}
	schema := payload.Set(payload.Set([]byte(`{"type":"object"}`), "properties", fields), "required", encode(required))
	body.raw = payload.Set(payload.Set(payload.Set(nil, "schema", schema), "encoding", fields), "required", encode(required != nil))
	return body, mediaType, body
}

func (r *reader) addBody(d *draft, route *route, parameters []value) {
	body := r.resolve(route.operation.get("requestBody"))
	mediaType := best(body.get("content").names())
	content := body.get("content", mediaType)
	if !body.exists() {
		body, mediaType, content = r.swaggerBody(route, parameters)
	}
	if mediaType == "" {
		return
	}
	b, schema := &operation.Body{MediaType: mediaType, Required: body.is("required")}, content.get("schema")
	kind, open := r.typeOf(schema), strings.Contains(mediaType, "*")
	switch structured := kind != "" && kind != "string" && kind != "file"; {
	case open && (structured || isJSON(mediaType)):
		b.Style, b.MediaType = operation.AsJSON, jsonType
	case isJSON(mediaType):
		b.Style = operation.AsJSON
	case essence(mediaType) == formType && kind != "string":
		b.Style = operation.AsForm
	case essence(mediaType) == multipartType:
		b.Style = operation.AsPart
	case structured || essence(mediaType) == "" || strings.HasPrefix(mediaType, "multipart/"):
		r.fail("its body is %q; Postern writes JSON, forms, multipart forms, text and files", mediaType)
	case !open && (operation.IsText(essence(mediaType)) || essence(mediaType) == formType):
		if b.Style = operation.AsText; kind != "string" {
			schema = value{raw: []byte(`{"type":"string"}`)}
		}
	default:
		b.Style, schema = operation.AsFile, value{raw: []byte(wholeFile)}
		if open {
			b.MediaType = "application/octet-stream"
		}
	}
	d.Body = b
	fields, required, plain := r.fields(schema)
	if b.Style == operation.AsForm || b.Style == operation.AsPart {
		if !schema.exists() {
			schema = value{raw: []byte(`{"type":"object"}`)}
		} else if kind != "" && kind != "object" {
			r.fail("its body is a form, but its schema is not of an object")
		}
		for _, f := range fields {
			r.addField(d, f, content.get("encoding", f.name))
		}
	}
	if !plain || b.Style == operation.AsFile || len(fields) == 0 ||
		slices.ContainsFunc(fields, func(f argument) bool {
			return d.has(f.name) || f.name == "" || len(f.name) > 64 || notInArgument.MatchString(f.name)
		}) {
		b.Argument = d.free("request", "body")
		d.arguments = append(d.arguments, argument{b.Argument, schema, body.get("description").text(), b.Required})
		return
	}
	for _, f := range fields {
		if f.required = slices.Contains(required, f.name); f.required && !b.Required {
			f.required, b.Needs = false, append(b.Needs, f.name)
		}
		d.arguments = append(d.arguments, f)
	}
}

// parts gives a schema and all that allOf and $ref add to it.
func (r *reader) parts(schema value) []value {
	all := []value{schema}
	for i := 0; i < len(all) && len(all) < 1000; i++ {
		next := all[i].get("allOf").elements()
		if all[i].get("$ref").text() != "" {
			next = append(next, r.follow(all[i]))
		}
		for _, part := range next {
			if part.exists() && !slices.ContainsFunc(all, func(v value) bool { return &v.raw[0] == &part.raw[0] }) {
				all = append(all, part)
			}
		}
	}
	return all
}

// keyword finds the first value of a keyword in the parts of a schema.
func (r *reader) keyword(schema value, name string) value {
	for _, part := range r.parts(schema) {
		if found := part.get(name); found.exists() {
			return found
		}
	}
	return value{}
}

// typeOf gives the one type that a schema allows besides null, or "".
func (r *reader) typeOf(schema value) string {
	types := slices.DeleteFunc(r.keyword(schema, "type").texts(), func(name string) bool { return name == "null" })
	if len(types) == 1 {
		return types[0]
	} else if len(types) == 0 && r.keyword(schema, "properties").exists() {
		return "object"
	}
	return ""
}

// fields gives the members that a request may have. Plain means that the schema says nothing else about the object.
func (r *reader) fields(schema value) (fields []argument, required []string, plain bool) {
	plain = r.typeOf(schema) == "object"
	seen := map[string]bool{}
	for _, part := range r.parts(schema) {
		for keyword, v := range part.members() {
			switch keywords[keyword] {
			case kept, annotation:
			case names:
				required = append(required, v.texts()...)
			default:
				plain = plain && (keywords[keyword] == 0 || keyword == "properties" || keyword == "allOf" || string(v.raw) == "false")
			}
		}
		for name, property := range part.get("properties").members() {
			if plain = plain && !seen[name]; !r.readOnly(property) {
				fields = append(fields, argument{name: name, schema: property})
			}
			seen[name] = true
		}
	}
	return fields, required, plain && !slices.ContainsFunc(required, func(name string) bool { return !seen[name] })
}

func (r *reader) readOnly(property value) bool {
	return r.keyword(property, "readOnly").text() == "true"
}

// addField notes how the field of a form is written, if not in the usual way.
func (r *reader) addField(d *draft, f argument, encoding value) {
	usual := operation.Parameter{Name: f.name, Explode: true}
	p, kind, item := usual, r.typeOf(f.schema), f.schema
	if kind == "array" {
		item = r.keyword(f.schema, "items")
	}
	if mediaType := encoding.get("contentType").text(); essence(mediaType) != "" && !strings.Contains(mediaType, "*") {
		p.MediaType = mediaType
	}
	binary := r.typeOf(item) == "file" || r.keyword(item, "format").text() == "binary" ||
		r.keyword(item, "contentMediaType").exists() && !r.keyword(item, "contentEncoding").exists()
	switch {
	case binary && d.Body.Style == operation.AsPart:
		p.Style, d.files[&item.raw[0]] = operation.AsFile, true
	case r.swagger && kind == "array":
		r.style(&p, encoding, nil)
	case encoding.get("style").exists() || encoding.get("explode").exists():
		r.style(&p, encoding, styles["query"])
		p.Style = cmp.Or(p.Style, "form")
	case isJSON(p.MediaType):
		p.Style = operation.AsJSON
	}
	if p != usual {
		d.Body.Fields = append(d.Body.Fields, p)
	}
}
