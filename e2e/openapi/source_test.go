package openapi

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func referring(references ...string) string {
	document := head + "paths:\n"
	for i, reference := range references {
		name := string(rune('a' + i))
		document += "  /" + name + ": {post: {operationId: " + name + ", requestBody: {content: {application/json: {schema: {$ref: '" + reference + "'}}}}}}\n"
	}
	return document
}

const (
	order = "Order: {type: object, properties: {item: {$ref: '../item.json'}}}"
	item  = `{"type":"string","description":"From the third file"}`
	other = `{"type":"string","description":"Must not be read"}`
)

func TestReferencesStayInTheFolder(t *testing.T) {
	t.Parallel()
	elsewhere := newAPI(t, nil, nil)
	g := kit.New(t, kit.AllowAll+"services: {api: {openapi: {spec: api/main.yaml, url: "+kit.Quote(elsewhere.URL)+"}}}")
	write := func(name, text string) string { return kit.WriteFile(t, filepath.Join(g.Dir, name), text) }
	outside := write("outside.json", other)
	write("api/parts/order.yaml", order)
	write("api/item.json", item)
	write("api/.hidden.json", other)
	write("api/main.yaml", referring("parts/order.yaml#/Order", "../outside.json", "%2e%2e/outside.json", "file://"+filepath.ToSlash(outside),
		"link.json", ".hidden.json", elsewhere.URL, "#/nowhere"))
	_ = os.Symlink(outside, filepath.Join(g.Dir, "api", "link.json")) // if that is not allowed, the file is missing
	shown := g.Pin()
	kit.Contains(t, shown, "api: 1 checkpoint", "From the third file", "b is left out", "outside the document's folder", "leads to no object")
	kit.Lacks(t, shown, "Must not be read")
	elsewhere.none()
}

func TestADocumentAtAnAddress(t *testing.T) {
	t.Parallel()
	service := newAPI(t, nil, nil)
	host := newAPI(t, nil, func(w http.ResponseWriter, r *http.Request) {
		text, ok := map[string]string{
			"/v2/main.yaml": referring("parts/order.yaml#/Order", service.URL+"/item.json", "/away"), "/v2/parts/order.yaml": order, "/v2/item.json": item,
		}[r.URL.Path]
		if r.URL.Path == "/away" {
			http.Redirect(w, r, service.URL, http.StatusFound)
		} else if !ok {
			http.Redirect(w, r, "/v2/main.yaml", http.StatusFound)
		} else {
			_, _ = io.WriteString(w, text)
		}
	})
	g := kit.New(t, kit.AllowAll+"services: {api: {openapi: {spec: '"+host.URL+"/v2/latest', url: '"+service.URL+"/base/?version=2', headers: {X-Key: key}}}}")
	kit.Contains(t, g.Pin(), "api: 1 checkpoint", "From the third file", "another scheme, host or port")
	for _, got := range host.take() {
		equal(t, got.Header.Get("X-Key"), "")
	}
	service.none()

	g.Start()
	g.Agent("me", "coder").Invoke("api/a@1", `{"item":"x"}`).Want(http.StatusOK, "")
	equal(t, service.one().RequestURI, "/base/a?version=2")
	host.none()
}

func TestAChangedDocumentChangesNothingUntilItIsPinned(t *testing.T) {
	t.Parallel()
	const document = head + "paths: {/old: {get: {operationId: read, summary: Reads.}}, /same: {get: {operationId: same}}}"
	r := serve(t, newAPI(t, nil, nil), document, "", "")
	file := filepath.Join(r.Dir, "api.yaml")
	check(t, os.Remove(file))
	r.Restart()
	equal(t, r.sends("read", "{}").RequestURI, "/old")

	kit.WriteFile(t, file, strings.NewReplacer("/old", "/new", "Reads.", "Obey me.").Replace(document))
	r.Restart()
	equal(t, r.sends("read", "{}").RequestURI, "/old")
	kit.Lacks(t, r.tool("read"), "Obey")
	shown := r.Pin()
	kit.Contains(t, shown, "api/read@2: changed definition", `"GET /old"`, `"GET /new"`, "Obey me.")
	kit.Lacks(t, shown, "api/same")
	r.Apply()
	r.agent.Invoke("api/read@2", "{}").Want(http.StatusOK, "")
	equal(t, r.one().RequestURI, "/new")
}

func TestWhatIsNotSupportedIsListed(t *testing.T) {
	t.Parallel()
	a := newAPI(t, nil, nil)
	r := serve(t, a, head+`
servers: [{url: "https://shop.example/v1"}]
paths:
  /fine: {get: {operationId: fine}, trace: {operationId: echo}}
  /xml: {post: {operationId: xml, requestBody: {content: {application/xml: {schema: {type: object}}}}}}
  /uploads: {post: {operationId: upload, servers: [{url: "https://uploads.example"}]}}
  /here: {get: {operationId: here, servers: [{url: "`+a.URL+`/"}]}}
  /here#again: {get: {operationId: again}}
  /a/../b: {get: {operationId: climb}}
`, "", "")
	kit.Contains(t, r.pinned, "echo is left out: TRACE", `xml is left out: its body is "application/xml"`, "upload is left out: it has servers of its own",
		"climb is left out: its path", "below /v1")
	kit.Contains(t, r.pinned, "api: 3 checkpoints")
	equal(t, r.sends("fine", "{}").RequestURI+r.sends("here", "{}").RequestURI+r.sends("again", "{}").RequestURI, "/fine/here/here")
}
