package pages

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/examples/support-desk/desk"
)

// openDesk runs the example with its own configuration, and signs "me" in to both the console and the desk.
func openDesk(t *testing.T) (*kit.Gateway, *browser.Browser, string) {
	b := browser.Start(t)
	mux, origin := site(t)
	example := filepath.Join(kit.Root(t), "examples", "support-desk")
	g := kit.Serve(t, strings.NewReplacer("http://localhost:7421", origin, "desk/manifest.json", kit.Quote(filepath.Join(example, "desk", "manifest.json"))).
		Replace(kit.ReadFile(t, filepath.Join(example, "postern.yaml"))))
	mux.Handle("/", desk.New(g.URL, regexp.MustCompile(`integrity="(.*?)"`).FindStringSubmatch(g.Must("tag"))[1]))
	b.Enrol(g, "me")
	b.Open(origin)
	b.Submit("button[value=me]")
	b.Await("Charged twice")
	return g, b, origin
}

func TestOfficialClientWorksInTheDesk(t *testing.T) {
	t.Parallel()
	g, b, _ := openDesk(t)
	agent, other := g.Agent("me", "coder"), g.Agent("lead", "coder")
	var notices atomic.Int64
	session := agent.ConnectWith(kit.OldEra, "/mcp", &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { notices.Add(1) }})
	var seen string
	call := func(tool, arguments string, fails bool) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if seen += text; result.IsError != fails {
			t.Fatalf("%s %s: %s", tool, arguments, text)
		}
		return text
	}
	same(t, pageTools(agent), "")
	kit.Contains(t, call("desk_describe", `{}`, true), "No tab of desk is connected")

	before := notices.Load()
	window := connectWindow(b)
	kit.Contains(t, window.Text(), b.Eval("location.origin"), "coder", "Only read", "refund", "1 hour")
	window.Display(390, 760, "dark")
	window.Accessible()
	picture(window, "connect")
	window.Borrow(b)
	window.Click("main button")
	b.Until(indicator + `.textContent.includes("coder can work in this page")`)
	kit.Eventually(t, "the client hears that its list changed", func() bool { return notices.Load() > before })
	same(t, pageTools(agent), "desk_describe desk_refund desk_send_receipt desk_set_status")
	same(t, b.Eval(`localStorage.length + sessionStorage.length + location.search + location.hash`), "0")

	same(t, pageTools(other), "")
	other.Call("desk_set_status", `{"ticket":1,"status":"solved"}`).WantCode("target_unavailable")

	first := call("desk_describe", `{"limit":2}`, false)
	kit.Contains(t, first, `"Charged twice"`, `"card":"****4242"`, `"total":3`, `"cut":true`, `"next":2`, `"state":{"filter":"all"}`)
	kit.Contains(t, call("desk_describe", `{"offset":2}`, false), `"Late delivery"`, `"cut":false`)
	same(t, kit.Get(first, "records", "tickets", "0", "status"), "open")

	after := kit.Raw(call("desk_set_status", `{"ticket":2,"status":"solved"}`, false), "after")
	kit.Contains(t, after, `"id":2`, `"status":"solved"`)
	kit.Lacks(t, after, `"id":1`)
	same(t, b.Eval(`document.querySelector("#ticket-2 mark").textContent`), "solved")

	alias := kit.Raw(first, "records", "tickets", "1", "email")
	kit.Contains(t, call("desk_send_receipt", `{"ticket":1,"to":`+alias+`}`, true), "belongs to another record")
	kit.Contains(t, call("desk_send_receipt", `{"ticket":2,"to":"else@where.example"}`, true), "takes only the alias")
	kit.Lacks(t, b.Text(), "Sent a receipt")
	call("desk_send_receipt", `{"ticket":2,"to":`+alias+`}`, false)
	b.Await("Sent a receipt to customer2@mail.example")

	kit.Contains(t, call("desk_refund", `{"ticket":4,"amount":60}`, true), "not showing this record")
	kit.Contains(t, call("desk_refund", `{"ticket":3,"amount":5}`, true), "another user's")
	kit.Contains(t, call("desk_refund", `{"ticket":2,"amount":40}`, true), "at most 35 is left to refund on card ****4444")

	kit.Contains(t, call("desk_refund", `{"ticket":1,"amount":120}`, true), "approval_required")
	b.Until(`postern.status.approvals?.length`)
	b.Display(390, 760, "dark")
	b.Accessible()
	picture(b, "desk")
	kit.Contains(t, b.Text(), "paid 240 · refunded 0")
	review := b.NewTab()
	review.Open(b.Eval(indicator + `.querySelector("a:not([hidden])").href`))
	review.Await("Refund 120 on ticket 1")
	review.Borrow(b)
	review.Submit(`form[action="/console/approve"] button.primary`)
	b.Until(`!postern.status.approvals.length`)
	kit.Contains(t, call("desk_refund", `{"ticket":1,"amount":120}`, false), `"refunded":120`)
	b.Await("paid 240 · refunded 120")
	review.Open(browser.Origin(g) + "/console/agents")
	review.Await("coder works in " + b.Eval("location.origin"))
	kit.Lacks(t, seen+g.Must("audit", "list", "--json")+g.Log(), "customer1@", "customer2@", "held_", "4242424242424242", "5555555555554444", `"receipts"`)

	press(b)
	call("desk_set_status", `{"ticket":1,"status":"solved"}`, true)
	awaitTools(t, agent, "")
	same(t, b.Eval(`fetch("/api/tickets").then(r => r.json()).then(all => all[0].status)`), "open")
	same(t, b.Problems(), "")
}

func TestDeskBackendChecksForItself(t *testing.T) {
	t.Parallel()
	g, b, _ := openDesk(t)
	agent := g.Agent("me", "coder")
	connect(b)
	// A page that keeps the assertion in place of using it.
	b.Eval(`void postern.offer(postern.manifest().capabilities.find(c => c.name === "refund"), (_, call) => void (window.kept = call))`)
	post := func(name, assertion, body string) string {
		return b.Eval(`fetch("/api/` + name + `", {method: "POST", headers: {"Postern-Assertion": ` + assertion + `}, body: ` + body + `}).then(async r => r.status + " " + await r.text())`)
	}
	agent.Invoke("desk/refund@1", `{"ticket":1,"amount":10}`).Want(200, "")
	kit.Contains(t, post("refund", `""`, "kept.signed"), "403", "missing")
	kit.Contains(t, post("refund", "kept.assertion", `kept.signed.replace("10", "50")`), "403", "another call")
	kit.Contains(t, post("set_status", "kept.assertion", "kept.signed"), "403", "another call")
	kit.Contains(t, post("refund", "kept.assertion", "kept.signed"), "200")
	kit.Contains(t, post("refund", "kept.assertion", "kept.signed"), "403", "used before")

	// A page can claim to show another tenant's ticket.
	b.Eval(`postern.show({records: {tickets: [{id: 1}, {id: 4}]}})`)
	kit.Eventually(t, "Postern hears of it", func() bool { return agent.Invoke("desk/refund@1", `{"ticket":4,"amount":10}`).Status == 200 })
	kit.Contains(t, post("refund", "kept.assertion", "kept.signed"), "403", "no such ticket")

	agent.Invoke("desk/refund@1", `{"ticket":1,"amount":11}`).Want(200, "")
	b.Eval(`fetch("/sign-in", {method: "POST", body: new URLSearchParams({user: "lead"})}).then(r => r.status)`)
	kit.Contains(t, post("refund", "kept.assertion", "kept.signed"), "403", "another user or tenant")
	same(t, b.Eval(`fetch("/api/tickets").then(r => r.json()).then(all => all[0].refunded)`), "10")
}
