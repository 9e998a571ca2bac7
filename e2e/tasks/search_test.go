package tasks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

// A service has 149 tools, and the client takes 128.
func TestTooManyTools(t *testing.T) {
	t.Parallel()
	const clientTakes = 128
	tools := []kit.Tool{kit.Write("create_issue", id), kit.Read("list_issues", ""), kit.Write("create_issue_comment", ""), kit.Read("read_payroll", "")}
	for i := len(tools); i < 149; i++ {
		tools = append(tools, kit.Read(fmt.Sprint("report_", i), ""))
	}
	hub := kit.NewTarget(t, tools...)
	g := kit.Serve(t, kit.AllowAll+"services: {hub: {mcp: "+hub.HTTP()+`}}
layers: [{name: l, rules: [{id: pay, checkpoints: [hub/read_payroll], deny: No.}]}]
tasks: {issues: {checkpoints: ["hub/*issue*"]}, all: {checkpoints: ["hub/*"], search: true}}`)
	a := g.Agent("me", "coder")
	for _, era := range kit.Eras {
		for path, fits := range map[string]bool{"/mcp": false, "/mcp/issues": true, "/mcp/all": true} {
			listed, err := a.ConnectWith(era, path, nil).ListTools(t.Context(), nil)
			if err != nil || len(listed.Tools) <= clientTakes != fits {
				t.Fatal(path, listed, err)
			}
		}
		params := &mcp.CallToolParams{Name: "postern_call", Arguments: map[string]string{"name": "hub_list_issues"}}
		if result, err := a.ConnectWith(era, "/mcp/all", nil).CallTool(t.Context(), params); err != nil || result.IsError {
			t.Fatal(result, err)
		}
	}
	listed := list(a, "all").Body
	kit.Contains(t, listed, "postern_search", "postern_describe", "postern_call", "postern_resume")
	kit.Lacks(t, listed, "hub_", "anyOf", "$ref")

	search := func(a *kit.Agent, arguments string) string {
		return call(a, "all", "postern_search", arguments).WantCode("").Text()
	}
	if found := search(a, `{"query":"creating an issue"}`); kit.Get(found, "tools", "0", "name") != "hub_create_issue" || kit.Get(found, "total") != "3" {
		t.Error(found)
	}
	if found := search(a, `{"query":"reports","page":2}`); strings.Count(found, `"name"`) != 10 || kit.Get(found, "next_page") != "3" {
		t.Error(found)
	}
	kit.Contains(t, search(a, `{"page":99}`), `{"total":148,"tools":[]}`)
	kit.Contains(t, search(a, `{"query":"payroll"}`), `"total":0`)
	kit.Lacks(t, search(g.Agent("me", "reader", "--read-only"), `{"query":"issue"}`), "create")
	call(a, "all", "postern_search", `{"page":-1}`).WantCode("invalid_input")

	describe := func(name string) string { return call(a, "all", "postern_describe", `{"name":"`+name+`"}`).Text() }
	kit.Contains(t, describe("hub_create_issue"), id)
	if describe("hub_read_payroll") != describe("hub_absent") {
		t.Error("describe tells a hidden tool from an absent one")
	}

	call(a, "all", "postern_call", `{"name":"hub_read_payroll"}`).WantCode("denied")
	call(a, "all", "postern_call", `{"name":"postern_call"}`).WantCode(unknownTool)
	call(a, "all", "postern_call", `{"name":"hub_create_issue","arguments":"{\"id\":1,\"id\":2}"}`).WantCode("invalid_input")
	call(a, "all", "postern_call", `{"name":"hub_create_issue","arguments":{"id":"x"}}`).WantCode("invalid_input")
	hub.WantCalls(2)
	call(a, "all", "postern_call", `{"name":"hub_create_issue","arguments":"{\"id\":9007199254740993}"}`).WantCode("")
	call(a, "all", "postern_call", `{"name":"hub_create_issue","arguments":{"id":2}}`).WantCode("")
	if calls := hub.WantCalls(4); calls[2].Arguments != `{"id":9007199254740993}` || calls[3].Arguments != `{"id":2}` {
		t.Error(calls[2].Arguments, calls[3].Arguments)
	}
}
