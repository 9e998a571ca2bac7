package console

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
)

// official calls a tool with the official client, on a connection of its own.
func official(t *testing.T, agent *kit.Agent, era, tool, arguments string) (text string, failed bool) {
	t.Helper()
	session := agent.Connect(era)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsonv1.RawMessage(arguments)})
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func TestApprovedCallRunsOnce(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"one node", "a crash at each step", "two nodes"} {
		t.Run(way, func(t *testing.T) {
			g, shop := serve(t)
			people, era, step := g, kit.NewEra, func() {}
			switch way {
			case "a crash at each step":
				step = func() { g.Kill(); g.Restart() }
			case "two nodes":
				people, era = g.Peer(), kit.OldEra
			}
			b, agent := browser.Start(t), g.Agent("me", "coder")

			code := g.Must("account", "enrol", "me")
			step()
			b.Open(people.URL + "/console/enrol") // by address, which must lead to localhost
			b.Fill("[name=code]", strings.ToLower(strings.TrimSpace(code)))
			step()
			b.Submit("main button")
			b.Await("Nothing waits for you")
			b.Submit(".who button")
			step()

			text, _ := official(t, agent, era, "shop_refund", refund)
			page := strings.Replace(reviewAddress.FindString(text), browser.Origin(g), browser.Origin(people), 1)
			resume := `{"command":"` + regexp.MustCompile(`pass command (\w+)`).FindStringSubmatch(text)[1] + `"}`
			step()
			b.Open(page)
			b.Submit("main button") // signs in, and comes back
			kit.Contains(t, b.Text(), "coder", "shop/refund@1", "customers/42/orders/7", "Refund 80 on order 7", "risk is high", "on its way back to you")
			step()
			if _, failed := official(t, agent, era, "postern_resume", resume); !failed {
				t.Fatal("looking at the page approved the call")
			}
			b.Submit("#approve button")
			b.Await("when the agent resumes")
			shop.WantCalls(0)
			step()

			for _, node := range []*kit.Gateway{g, people} {
				if text, failed := official(t, node.With(agent.Token), era, "postern_resume", resume); failed || !strings.Contains(text, "kettle") {
					t.Fatalf("resuming gave %s", text)
				}
				step()
			}
			got, want := jsontext.Value(shop.WantCalls(1)[0].Arguments), jsontext.Value(refund)
			if got.Canonicalize() != nil || want.Canonicalize() != nil || string(got) != string(want) {
				t.Errorf("the shop got %s", got)
			}
			b.Open(page)
			kit.Contains(t, b.Text(), "Approved and used")
		})
	}
}

func TestInboxAndDecisions(t *testing.T) {
	g, shop := serve(t)
	b, agent := browser.Start(t), g.Agent("me", "coder")
	b.Enrol(g, "me")
	note := func(n int) string { return fmt.Sprintf(`{"name":"n%d","text":"x"}`, n) }

	// The inbox fills by itself, tells the person, and keeps their selection.
	b.Eval(`void (window.Notification = class { static permission = "granted"; constructor(_, {body}) { window.told = body } })`)
	first := pause(t, agent, "shop_edit_note", note(1))
	b.Await("notes/n1")
	b.Until(`window.told === "A call waits for you."`)
	b.Press("jx")
	second := pause(t, agent, "shop_edit_note", note(2))
	b.Await("notes/n2")
	kit.Contains(t, b.Text(), "Review 1 together")

	// A batch covers what was shown, and not what came since.
	b.Click("#all")
	b.Submit("#together")
	late := pause(t, agent, "shop_edit_note", note(3))
	kit.Contains(t, b.Text(), "notes/n1", "notes/n2", "Approve all 2")
	b.Submit("#approve button")
	first.resume(agent).WantCode("")
	second.resume(agent).WantCode("")
	late.resume(agent).WantCode("approval_required")
	shop.WantCalls(2)

	// An answer without user verification approves nothing.
	b.Open(late.page)
	unverified := func(bad bool) {
		browser.Call(b, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: b.Authenticator, IsBadUV: &bad})
	}
	unverified(true)
	b.Click("#approve button")
	b.Until(`document.querySelector("#approve [role=alert]")`)
	late.resume(agent).WantCode("approval_required")
	unverified(false)

	b.Fill("[name=reason]", "Keep that note.")
	b.Submit("#reject button")
	kit.Contains(t, late.resume(agent).Text(), "rejected", "Keep that note.")
	shop.WantCalls(2)

	// A standing grant lasts until it is revoked.
	b.Open(pause(t, agent, "shop_edit_note", note(4)).page)
	b.Click("[value=session]")
	b.Click("[name=subtree][value=notes]")
	b.Submit("#approve button")
	agent.Call("shop_edit_note", note(4)).WantCode("")
	agent.Call("shop_edit_note", note(5)).WantCode("")
	b.Open(browser.Origin(g) + "/console/agents")
	b.Submit("#grants button")
	last := pause(t, agent, "shop_edit_note", note(6))

	b.Submit("#sessions button")
	kit.Contains(t, last.resume(agent).Text(), "did not run")
	b.Click("#delegations summary.danger")
	b.Submit(`#delegations [action$="/revoke"] button`)
	agent.Invoke("shop/get_order@1", `{"order":1}`).Want(401, "unauthenticated")
	shop.WantCalls(4)
	if problems := b.Problems(); problems != "" {
		t.Error(problems)
	}
}

func TestAddAndRemovePasskey(t *testing.T) {
	g, _ := serve(t)
	b := browser.Start(t)
	b.Enrol(g, "me")
	b.Open(browser.Origin(g) + "/console/passkeys")
	b.Click("#add button")
	b.Await("Use this code once")
	b.NewAuthenticator()
	b.Fill("#new-code [name=name]", "Spare")
	b.Submit("#new-code button")
	b.Submit(`[aria-label="Remove Passkey"]`)
	if keys := b.Eval(`[...document.querySelectorAll(".rows strong")].map(e => e.textContent)`); keys != `["Spare"]` {
		t.Errorf("the passkeys are %s", keys)
	}
	b.Submit(".who button")
	b.Submit("main button")
	b.Await("Nothing waits for you")
}
