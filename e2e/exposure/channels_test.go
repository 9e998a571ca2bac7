package exposure_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const listed = `output: {id: show, email: alias, card: mask`

var unseen = []string{email("1"), card, legal, "Hidden Lane"}

func TestResourcesAndPromptsAreFilteredByTheirFields(t *testing.T) {
	t.Parallel()
	shop, data := newShop(t), kit.Quote(customer("1"))
	for method, result := range map[string]string{
		"initialize":               `{"protocolVersion":"` + kit.OldEra + `","capabilities":{"tools":{},"prompts":{},"resources":{}},"serverInfo":{"name":"shop","version":"1"}}`,
		"resources/list":           `{"resources":[]}`,
		"resources/templates/list": `{"resourceTemplates":[{"name":"customer","uriTemplate":"crm://customers/{id}"}]}`,
		"prompts/list":             `{"prompts":[{"name":"greet"}]}`,
		"resources/read":           `{"contents":[{"uri":"crm://customers/1","text":` + data + `,"_meta":` + customer("1") + `}],"_meta":` + customer("1") + `}`,
		"prompts/get": `{"description":"For ` + email("1") + `","_meta":` + customer("1") + `,"messages":[{"role":"user","content":{"type":"text","text":"Greet ` + legal + `"}},` +
			`{"role":"user","content":{"type":"resource","resource":{"uri":"crm://customers/1","text":` + data + `}}}]}`,
	} {
		shop.Handle(method, func(*kit.Call) string { return result })
	}
	g := kit.Serve(t, configuration(shop, settings+`
      "resource:*": {resource: "customers/{id}", `+listed+`}}
      "prompt:*": {`+listed+`, $text: show}}
`))
	agent := g.Agent("me", "support")
	resource, prompt := agent.MCP("resources/read", `{"uri":"crm://customers/1"}`), agent.MCP("prompts/get", `{"name":"shop_greet"}`)
	kit.Contains(t, resource.Body, "****1111")
	kit.Contains(t, prompt.Body, "****1111", "Greet [withheld]", "For alias_")
	kit.Lacks(t, resource.Body+prompt.Body, unseen...)

	agent.Call("shop_send_receipt", `{"id":1,"to":"`+kit.Get(resource.Get("result", "contents", "0", "text"), "email")+`"}`).WantCode("")
	kit.Contains(t, shop.WantCalls(1)[0].Arguments, email("1"))
	nowhere(t, g, unseen...)
}

func TestEveryReplyOfAnHTTPOperationIsFiltered(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, status, body := "application/json", http.StatusOK, customer("1")
		switch r.FormValue("as") {
		case "error":
			status = http.StatusConflict
		case "redirect":
			status = http.StatusMovedPermanently
		case "lines":
			kind, body = "text/plain", body+"\n"+body
		case "file":
			kind, body = "application/octet-stream", "\x00"+body
		}
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Location", "/customers/"+email("1"))
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer api.Close()
	const operation = `{"get":{"operationId":"%s","parameters":[{"name":"as","in":"query","schema":{"type":"string"}}],"responses":{"200":{"description":""}}}}`
	spec := kit.WriteFile(t, kit.TempDir(t)+"/api.json", fmt.Sprintf(`{"openapi":"3.1.0","info":{"title":"crm","version":"1"},"paths":{"/a":`+operation+`,"/b":`+operation+`}}`, "listed", "tightened"))
	g := kit.Serve(t, kit.AllowAll+`services:
  crm:
    openapi: {spec: `+kit.Quote(spec)+`, url: "`+api.URL+`"}
    checkpoints: {listed: {`+listed+`}}}
layers: [{name: desk, rules: [{checkpoints: [crm/tightened], output: {email: omit, card: mask, legal: omit, home: omit}}]}]
`)
	agent := g.Agent("me", "support")
	for _, tool := range []string{"crm_listed", "crm_tightened"} {
		for as := range strings.FieldsSeq("json error redirect lines file") {
			got, want := agent.Call(tool, `{"as":"`+as+`"}`).Body, "result_withheld"
			if as == "json" {
				want = "****1111"
			}
			kit.Contains(t, got, want)
			kit.Lacks(t, got, unseen...)
		}
	}
	nowhere(t, g, unseen...)
}
