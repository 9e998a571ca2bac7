package flow

import (
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

func TestADayAfterInit(t *testing.T) {
	t.Parallel()
	const repo = `{"owner":{"type":"string"},"repo":{"type":"string"},"n":{"type":"integer"}}`
	fetch := kit.NewTarget(t, kit.Tool{JSON: `{"name":"fetch","inputSchema":{"type":"object","properties":{"url":{"type":"string"},"start_index":{"type":"integer"}}}}`})
	files := kit.NewTarget(t, kit.Read("list_allowed_directories", ""), kit.Write("create_directory", ""))
	github := kit.NewTarget(t, kit.Read("list_pull_requests", repo), kit.Read("get_me", ""), kit.Write("add_issue_comment", repo))
	g := kit.New(t, "")
	g.Must("init", "--yes", "--from", kit.WriteFile(t, filepath.Join(kit.TempDir(t), "mcp.json"),
		`{"mcpServers":{"fetch":{"url":"`+fetch.URL()+`"},"files":{"url":"`+files.URL()+`"},"github":{"url":"`+github.URL()+`"}}}`))
	g.Start()
	a := g.Agent("me", "coder")
	a.Call("fetch_fetch", `{"url":"https://wiki.corp.example/"}`).WantCode("approval_required") // the fetch here is a stand-in that gets nothing
	for _, call := range [][2]string{
		{"fetch_fetch", `{"url":"https://nodejs.org/"}`}, {"github_list_pull_requests", `{}`}, {"github_add_issue_comment", `{"owner":"o","repo":"r"}`},
		{"files_list_allowed_directories", `{}`}, {"files_create_directory", `{}`}, {"github_get_me", `{}`}, {"github_list_pull_requests", `{}`},
		{"fetch_fetch", `{"url":"https://docs.python.org/3/"}`},
	} {
		a.Call(call[0], call[1]).WantCode("")
	}
	a.Call("fetch_fetch", `{"url":"https://blog.example/?q=1"}`).WantCode("approval_required")
	a.Call("github_add_issue_comment", `{"owner":"o","repo":"r","n":2}`).WantCode("approval_required")
	fetch.WantCalls(2)
	github.WantCalls(4)
}

func TestNewConversationInABrowser(t *testing.T) {
	r := start(t, "")
	b := browser.Start(t)
	b.Enrol(r.Gateway, "me")
	readTicket(r.agent)
	readPrivate(r.agent)
	held := r.stops(r.agent, "out.example")
	b.Open(browser.Origin(r.Gateway) + "/console/labels")
	b.Await("tickets/1")
	b.Accessible()
	b.Open(held.Get("url"))
	b.Await("files/home/notes")
	b.Accessible()
	b.Click("#new-conversation button")
	b.Await("It runs once")
	resume(r.agent, held).Want(200, "")
	r.goes(r.agent, "other.example")
}
