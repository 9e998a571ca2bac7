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
	if body.get("content", multipartType).exists() && r.needsFile(body.get("content", mediaType, "schema")) {
		mediaType = multipartType // generators list one schema under every type, though JSON cannot hold a file
	}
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

// addField notes how the field of a form is written, if not in the usual way.
func (r *reader) addField(d *draft, f argument, encoding value) {
	usual := operation.Parameter{Name: f.name, Explode: true}
	p, files := usual, r.uploads(f.schema)
	if mediaType := encoding.get("contentType").text(); essence(mediaType) != "" && !strings.Contains(mediaType, "*") {
		p.MediaType = mediaType
	}
	switch {
	case files != nil && d.Body.Style == operation.AsPart:
		p.Style = operation.AsFile
		for _, file := range files {
			d.files[&file.raw[0]] = true
		}
	case r.swagger && r.typeOf(f.schema) == "array":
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
