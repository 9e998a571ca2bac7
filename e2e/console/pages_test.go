package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

// With POSTERN_TEST_SCREENSHOTS set to a folder, this also pictures every page.
// docs/review.png is its review-desktop.png.
func TestPagesAreAccessible(t *testing.T) {
	g, shop := serve(t)
	b := browser.Start(t)
	look := func(name, path string, prepare ...string) {
		t.Helper()
		b.Open(browser.Origin(g) + path)
		for _, selector := range prepare {
			b.Click(selector)
		}
		for _, screen := range []struct {
			name, scheme  string
			width, height int64
		}{{"phone", "dark", 375, 700}, {"desktop", "light", 1120, 700}} {
			b.Display(screen.width, screen.height, screen.scheme)
			if dir := os.Getenv("POSTERN_TEST_SCREENSHOTS"); dir != "" {
				b.Screenshot(filepath.Join(dir, name+"-"+screen.name+".png"))
			}
			b.Accessible()
		}
	}
	look("sign-in", "/console/sign-in")
	look("enrol", "/console/enrol")
	b.Enrol(g, "lead")
	look("empty", "/console/")

	mine, theirs := g.Agent("lead", "coder"), g.Agent("me", "support-agent")
	theirs.Call("shop_get_order", `{"order":7}`).WantCode("")
	theirs.Call("shop_refund", `{"customer":42,"order":8,"amount":2400}`).WantCode("denied")
	pause(t, theirs, "shop_refund", `{"customer":42,"order":8,"amount":600}`)
	one := pause(t, mine, "shop_refund", refund)
	two := pause(t, mine, "shop_edit_note", `{"name":"plan","text":[{"old":"pay 10","new":"pay \u202e01\u200b"}]}`)
	granted := pause(t, mine, "shop_edit_note", `{"name":"list","text":"milk"}`)
	look("review", one.path)
	look("grant", granted.path, "[value=briefly]")
	b.Submit("#approve button")
	look("approved", granted.path)
	look("inbox", "/console/")
	look("batch", "/console/batch?id="+one.id+"&id="+two.id)
	look("agents", "/console/agents", "#delegations summary")
	look("passkeys", "/console/passkeys", "#add button", "#new-code [name=name]")
	look("audit", "/console/audit")
	look("record", fmt.Sprint("/console/audit/", g.Audit("--command", one.command)[0]["index"]))
	look("checkpoint", "/console/checkpoint?ref=shop/refund@1")
	look("error", "/console/nothing")

	shop.Publish(append(tools()[1:], kit.Read("get_order", `{"other":{}}`), kit.Read("export", `{}`))...)
	kit.Eventually(t, "drift", func() bool { return theirs.Call("shop_get_order", `{"order":7}`).Code() == "target_not_admitted" })
	look("catalog", "/console/catalog")
	kit.Contains(t, b.Text(), "Drift in 1 checkpoint")
	kit.Contains(t, b.Eval(`document.getElementById("unpinned").innerText`), "shop/export")
	kit.Lacks(t, b.Eval(`document.getElementById("unpinned").innerText`), "shop/refund")
	kit.Lacks(t, enrolled(t, g, "me").read("/console/catalog"), "export")
	g.Must("pause", "shop")
	g.Must("account", "recover", "--yes", "me")
	look("services", "/console/services")
	kit.Contains(t, b.Text(), "Account me was recovered from the host")
	if problems := b.Problems(); problems != "" {
		t.Error(problems)
	}
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `"'><img id=planted src=x>`
	t.Parallel()
	quoted := kit.Quote(markup)
	shop := kit.NewTarget(t, append(tools()[:2], tools()[3], kit.Tool{JSON: `{"name":"edit_note","description":` + quoted +
		`,"inputSchema":{"type":"object","properties":{"name":{"type":"string"},"text":{}}}}`})...)
	g := kit.Serve(t, policy+shop.HTTP())
	b, agent := browser.Start(t), g.Agent("lead", "coder")
	b.Enrol(g, "lead")
	long := strings.Repeat("long ", 20_000) + "END"
	call := pause(t, agent, "shop_edit_note", `{"name":`+quoted+`,"text":{`+quoted+`:`+quoted+`,"turned":"a\u202eb\udb40\udc41","exact":9007199254740993,"long":"`+long+`"}}`,
		"Postern-Client", "client"+markup)
	agent.Invoke(strings.ReplaceAll(markup, `"`, ""), `{}`).Want(404, "unknown_checkpoint")

	stays := func(path string) {
		t.Helper()
		b.Open(browser.Origin(g) + path)
		if b.Eval(`document.getElementById("planted") !== null`) == "true" || !strings.Contains(b.Eval("document.body.innerText"), "id=planted") {
			t.Errorf("%s does not show the markup as text:\n%.2000s", path, b.Text())
		}
	}
	for _, path := range []string{"/console/", "/console/audit", "/console/checkpoint?ref=shop/edit_note@1", "/console/batch?id=" + call.id,
		fmt.Sprint("/console/audit/", g.Audit("--command", call.command)[0]["index"]), call.path} {
		stays(path)
	}
	kit.Contains(t, b.Text(), "client"+markup, "not verified", "U+202E", "U+E0041", "2 invisible", "9007199254740993", long)
	kit.Lacks(t, b.Text(), "\u202e")
	b.Fill("[name=reason]", markup)
	b.Submit("#reject button")
	stays(call.path)
	kit.Contains(t, b.Eval(`document.querySelector("blockquote").textContent`), markup)
	shop.WantCalls(0)
}

func TestAuditIsExplainedAndItsReadingRecorded(t *testing.T) {
	g, _ := serve(t)
	auditor, agent := enrolled(t, g, "auditor"), g.Agent("me", "coder")
	agent.Call("shop_refund", `{"customer":42,"order":8,"amount":2400}`).WantCode("denied")
	agent.Invoke("shop/wipe@1", `{}`).Want(404, "unknown_checkpoint")
	for order := range 55 {
		agent.Call("shop_get_order", fmt.Sprintf(`{"order":%d}`, order)).WantCode("")
	}
	first := auditor.read("/console/audit")
	kit.Contains(t, first, "55 allowed", "2 denied", ">orders/54<", ">orders/5<")
	kit.Lacks(t, first, ">orders/4<")
	older := first[strings.LastIndex(first, "/console/audit?"):]
	second := auditor.read(strings.ReplaceAll(older[:strings.Index(older, `"`)], "&amp;", "&"))
	kit.Contains(t, second, ">orders/4<", "A rule denies this call. Rule: finance/refund-cap.", "No expose rule", "told that there is no such tool")
	kit.Lacks(t, second, ">orders/5<")
	kit.Lacks(t, auditor.read("/console/audit?resource=customers/42"), ">orders/", "No record matches")

	readings := fmt.Sprint(g.Audit("--action", "audit.read"))
	if strings.Count(readings, "actor:account:auditor") != 3 {
		t.Errorf("three readings were recorded as %s", readings)
	}
	kit.Lacks(t, readings, "customers/42")
}
