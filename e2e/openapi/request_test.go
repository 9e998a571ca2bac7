package openapi

import (
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const head = "openapi: 3.0.3\ninfo: {title: Test, version: '1'}\n"

const shop = head + `
x-parts:
  id: &id {name: id, in: path, required: true, schema: {type: integer, maximum: 9007199254740993}}
  none: &none {'204': {description: Done}}
paths:
  /carts/{id}:
    post:
      operationId: fill
      parameters: [*id]
      requestBody: {required: true, content: {application/json: {schema: {type: object, properties: {id: {type: string}}}}}}
      responses: *none
    put:
      operationId: label
      parameters: [*id]
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - {type: object, required: [text, created], properties: {created: {type: string, readOnly: true}, text: {type: string, nullable: true}}}
                - properties:
                    colour: {type: string, enum: [red], nullable: true}
                    weight: {type: number, minimum: 0, exclusiveMinimum: true}
                    parent: {nullable: true, allOf: [{$ref: '#/components/schemas/Node'}]}
      responses: *none
  /trees:
    post:
      operationId: plant
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Node'}}}}
      responses: *none
components:
  schemas:
    Node:
      type: object
      required: [name]
      properties:
        name: {type: string}
        children: {type: array, items: {$ref: '#/components/schemas/Node'}}
`

func TestSchemasAndMapping(t *testing.T) {
	t.Parallel()
	r := serve(t, validated(t, shop), shop, "", "")

	kit.Contains(t, r.tool("plant"), `"items":{"$ref":"#/$defs/Node"}`)
	const tree = `{"name":"a","children":[{"children":[{"name":"c"}],"name":"b"}]}`
	equal(t, r.sends("plant", tree).body, tree)
	r.refuses("plant", `{"name":"a","children":[{"name":"b","children":[{"name":3}]}]}`, `{"name":"a","Name":"b"}`, `{"name":"a","extra":1}`)

	equal(t, r.sends("label", `{"text":null,"id":1,"colour":null,"parent":null,"weight":1.50}`).body, `{"text":null,"colour":null,"parent":null,"weight":1.50}`)
	equal(t, r.sends("label", `{"id":1}`).body, "")
	r.refuses("label", `{"id":1,"colour":"red"}`, `{"id":1,"text":"","weight":0}`, `{"id":1,"text":"","created":"now"}`, `{"id":null}`)

	got := r.sends("fill", `{"id":9007199254740993,"body":{"id":"apple"}}`)
	equal(t, got.RequestURI+" "+got.body, `/carts/9007199254740993 {"id":"apple"}`)
	equal(t, r.sends("fill", `{"id":4.2e1,"body":{}}`).RequestURI, "/carts/42")
	r.refuses("fill", `{"id":9007199254740994,"body":{}}`)
	kit.Contains(t, r.tool("fill"), `"maximum":9007199254740993`)
}

const styles = head + `
x-parts:
  list: &list {type: array, items: {type: string}}
  pair: &pair {type: object, properties: {R: {type: integer}, G: {type: integer}}}
  none: &none {'204': {description: Done}}
paths:
  /path/{a}/{b}/{c}/{d}/{e}/{f}:
    get:
      operationId: path
      responses: *none
      parameters:
        - {name: a, in: path, required: true, schema: *list}
        - {name: b, in: path, required: true, schema: *list, style: label, explode: true}
        - {name: c, in: path, required: true, schema: *list, style: matrix}
        - {name: d, in: path, required: true, schema: *list, style: matrix, explode: true}
        - {name: e, in: path, required: true, schema: *pair, explode: true}
        - {name: f, in: path, required: true, schema: *pair, style: matrix, explode: true}
  /query:
    get:
      operationId: query
      responses: *none
      parameters:
        - {name: many, in: query, schema: *list}
        - {name: comma, in: query, schema: *list, explode: false}
        - {name: space, in: query, schema: *list, explode: false, style: spaceDelimited}
        - {name: pipe, in: query, schema: *list, explode: false, style: pipeDelimited}
        - {name: free, in: query, schema: {type: object}}
        - {name: deep, in: query, schema: {type: object}, style: deepObject, explode: true}
        - {name: json, in: query, content: {application/json: {schema: *pair}}}
        - {name: "page[size]", in: query, schema: {type: integer, nullable: true}}
        - {name: many, in: header, schema: *list}
        - {name: theme, in: cookie, schema: {type: string}}
  /form:
    post:
      operationId: form
      responses: *none
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {text: {type: string}, many: *list, comma: *list, deep: *pair}}
            encoding: {comma: {explode: false}, deep: {style: deepObject, explode: true}}
  /upload:
    post:
      operationId: upload
      responses: *none
      requestBody:
        content:
          multipart/form-data:
            schema: {type: object, properties: {title: {type: string}, colour: *pair, files: {type: array, items: {type: string, format: binary}}}}
    put:
      operationId: bytes
      responses: *none
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
    patch:
      operationId: text
      responses: *none
      requestBody: {content: {text/plain: {schema: {type: string}}}}
`

func TestStylesAndBodies(t *testing.T) {
	t.Parallel()
	r := serve(t, validated(t, styles), styles, "", "")
	equal(t, r.sends("path", `{"a":["x","y"],"b":["x","y"],"c":["x","y"],"d":["x","y"],"e":{"R":1,"G":2},"f":{"R":1,"G":2}}`).RequestURI,
		"/path/x,y/.x.y/;c=x,y/;d=x;d=y/R=1,G=2/;R=1;G=2")
	for input, query := range map[string]string{
		`{"many":["a&b=c","é #"]}`: "many=a%26b%3Dc&many=%C3%A9%20%23", `{"comma":["a","b"]}`: "comma=a,b",
		`{"space":["a","b"]}`: "space=a%20b", `{"pipe":["a","b"]}`: "pipe=a%7Cb", `{"free":{"x":1,"y":true}}`: "x=1&y=true",
		`{"deep":{"a":{"b":["c"]}}}`: "deep%5Ba%5D%5Bb%5D%5B0%5D=c", `{"json":{"R":1}}`: "json=%7B%22R%22%3A1%7D",
		`{"page_size":5}`: "page%5Bsize%5D=5", `{"page_size":null,"many":[]}`: "",
	} {
		equal(t, r.sends("query", input).URL.RawQuery, query)
	}
	got := r.sends("query", `{"header_many":["a","b"],"theme":"dark; admin=1"}`)
	equal(t, got.Header.Get("Many")+" "+got.Header.Get("Cookie"), "a,b theme=dark%3B%20admin%3D1")
	r.refuses("query", `{"comma":["a,b"]}`, `{"free":{"COMMA":"x"}}`, `{"free":{"page[size]":9}}`, `{"free":{"_method":"DELETE"}}`,
		`{"free":{"a":{"b":1}}}`, `{"deep":{"a][b":1}}`, `{"header_many":["a\r\nX-Admin: 1"]}`)

	many := "[" + strings.Repeat(`"a",`, 10_000) + `"a"]`
	r.refuses("query", `{"many":`+many+`}`, `{"deep":{"a":`+many+`}}`)
	r.refuses("form", `{"many":`+many+`}`)

	equal(t, r.sends("form", `{"text":"a&b","many":["x","y"],"comma":["x","y"],"deep":{"R":1}}`).body, "text=a%26b&many=x&many=y&comma=x,y&deep%5BR%5D=1")
	equal(t, r.sends("bytes", `{"body":{"blob":"AP8="}}`).body, "\x00\xff")
	equal(t, r.sends("text", `{"body":"a\n\"b\""}`).body, "a\n\"b\"")

	got = r.sends("upload", `{"title":"é","colour":{"R":1},"files":[{"text":"one","filename":"1.txt","mimeType":"text/plain"},{"blob":"AP8="}]}`)
	equal(t, parts(t, got), "title|||é colour||application/json|{\"R\":1} files|1.txt|text/plain|one files|files|application/octet-stream|\x00\xff")
	r.refuses("upload", `{"files":[{}]}`, `{"files":[{"blob":"?"}]}`, `{"files":[{"text":"","filename":"../x"}]}`,
		`{"files":[{"text":"","filename":"x\"; name=\"title"}]}`, `{"files":[{"text":"","mimeType":"a/b\r\nX: 1"}]}`)
}

func parts(t *testing.T, got arrival) string {
	_, parameters, err := mime.ParseMediaType(got.Header.Get("Content-Type"))
	check(t, err)
	var all []string
	for reader := multipart.NewReader(strings.NewReader(got.body), parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return strings.Join(all, " ")
		}
		content, _ := io.ReadAll(part)
		all = append(all, strings.Join([]string{part.FormName(), part.FileName(), part.Header.Get("Content-Type"), string(content)}, "|"))
	}
}

// As FastAPI and Django REST framework describe uploads.
func TestFilesAmongAlternatives(t *testing.T) {
	t.Parallel()
	r := serve(t, newAPI(t, nil, nil), `
openapi: 3.1.0
file: &file {type: string, format: binary}
paths:
  /a:
    post:
      operationId: optional
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                one: {anyOf: [*file, {type: "null"}]}
                many: {oneOf: [{type: array, items: {$ref: '#/file'}}, {type: string}]}
    put:
      operationId: either
      requestBody: {content: {application/json: &photo {schema: {required: [photo], properties: {photo: *file}}}, multipart/form-data: *photo}}
`, "", "")
	equal(t, parts(t, r.sends("optional", `{"one":{"text":"a"},"many":[{"text":"b"}]}`)), "one|one|application/octet-stream|a many|many|application/octet-stream|b")
	equal(t, parts(t, r.sends("optional", `{"one":null,"many":"photo-7"}`)), "many|||photo-7")
	equal(t, parts(t, r.sends("either", `{"photo":{"text":"a"}}`)), "photo|photo|application/octet-stream|a")
}

func TestSwaggerParameters(t *testing.T) {
	t.Parallel()
	r := serve(t, newAPI(t, nil, nil), `
swagger: 2.0
paths:
  /notes:
    post:
      operationId: note
      parameters:
        - {name: comma, in: query, type: array, items: {type: integer}}
        - {name: tab, in: query, type: array, items: {type: integer}, collectionFormat: tsv}
        - {name: many, in: formData, type: array, items: {type: integer}, collectionFormat: multi}
        - {name: text, in: formData, type: string, required: true}
    put:
      operationId: attach
      parameters: [{name: file, in: formData, type: file, required: true}, {name: tags, in: formData, type: array, items: {type: string}}]
`, "", "")
	got := r.sends("note", `{"comma":[1,2],"tab":[1,2],"many":[1,2],"text":"a"}`)
	equal(t, got.URL.RawQuery+" "+got.body, "comma=1,2&tab=1%092 many=1&many=2&text=a")
	r.refuses("note", `{}`)
	equal(t, parts(t, r.sends("attach", `{"file":{"text":"a"},"tags":["x","y"]}`)), "file|file|application/octet-stream|a tags|||x,y")
}

func TestArgumentsStayInTheirPlace(t *testing.T) {
	t.Parallel()
	r := serve(t, newAPI(t, nil, nil), head+`
paths:
  /{site}: {get: {operationId: site}}
  /users/export: {get: {operationId: export}}
  /users/{name}.csv: {get: {operationId: table}}
  /users/{name}/keys.json: {get: {operationId: keys}}
  /users/{name}:lock: {put: {operationId: lock}}
  /json: {post: {operationId: json, requestBody: {content: {application/json: {}}}}}
  /form: {post: {operationId: form, requestBody: {content: {application/x-www-form-urlencoded: {}}}}}
  /text: {post: {operationId: text, requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: string}}}}}}
  /users/{name}:
    get:
      operationId: user
      parameters:
        - {name: Host, in: header, schema: {type: string}}
        - {name: X_HTTP_Method_Override, in: header, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: x-tenant, in: header, required: true, schema: {type: string}}
  /%75sers/{name}/files/{path}: {get: {operationId: file}}
  /users/{name}/files/{path}/history: {get: {operationId: history}}
`, "headers: {X-Tenant: acme}, allow_slashes: [path]", `
layers: [{name: all, rules: [{id: private, resources: [users/root/**, users/*/files/private/**, users/*/keys], deny: Private.}]}]`)

	equal(t, kit.Raw(r.tool("user"), "inputSchema", "properties"), `{"name":{"type":"string"}}`)
	got := r.sends("user", `{"name":"a b?c#d;e@f%"}`)
	equal(t, got.RequestURI+" "+got.Header.Get("X-Tenant"), "/users/a%20b%3Fc%23d%3Be%40f%25 acme")
	for _, name := range []string{"", ".", "..", "..;", " ", "a/b", "../export", `a\b`, "%2e%2e", "a%2Fb", "%72oot", "a\n", "export", "EXPORT", "export.json", "root.csv"} {
		r.refuses("user", `{"name":`+kit.Quote(name)+`}`)
	}
	r.refuses("user", `{"name":"a","Host":"b"}`, `{"name":"a","x-tenant":"b"}`)
	for _, name := range []string{"json", "form"} {
		r.sends(name, `{"body":{"method":"DELETE"}}`)
		r.refuses(name, `{"body":{"_method":"DELETE"}}`, `{"body":{".method":"DELETE"}}`)
	}
	r.sends("text", `{"body":"a=_method"}`)
	r.refuses("text", `{"body":"a=1&%5Fmethod=DELETE"}`)
	r.refuses("site", `{"site":"/elsewhere.example"}`)
	equal(t, r.sends("site", `{"site":"@elsewhere.example:1"}`).Host, r.Listener.Addr().String())

	equal(t, r.sends("file", `{"name":"a","path":"b/c.txt"}`).RequestURI, "/users/a/files/b%2Fc.txt")
	for _, path := range []string{"b/../private", "/b", "b//c", "b/", "b/./c", "b/c/history"} {
		r.refuses("file", `{"name":"a","path":"`+path+`"}`)
	}
	r.invoke("user", `{"name":"ROOT"}`).Want(http.StatusForbidden, "denied")
	r.invoke("lock", `{"name":"root"}`).Want(http.StatusForbidden, "denied")
	r.invoke("keys", `{"name":"a"}`).Want(http.StatusForbidden, "denied")
	r.invoke("file", `{"name":"root","path":"b"}`).Want(http.StatusForbidden, "denied")
	r.invoke("file", `{"name":"a","path":"private/b"}`).Want(http.StatusForbidden, "denied")
	r.none()
}
