// Package setup_test drives init, pin, check, apply and demo through the binary.
package setup_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func lockOf(g *kit.Gateway) string { return filepath.Join(g.Dir, "postern.lock") }

func described(name, description string) kit.Tool {
	return kit.Tool{JSON: `{"name":"` + name + `","description":"` + description + `","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`}
}

func TestPinShowsAsksAndWaitsForApply(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, described("get", "Gets."))
	g := kit.Serve(t, `
accounts: {me: {}, lead: {}, auditor: {}}
services: {shop: {mcp: `+shop.Stdio()+`}}
expose: [{checkpoints: ["shop/get*"], via: [mcp]}]
entitle: [{to: ["account:me", "account:lead"], checkpoints: ["shop/*"]}]`)
	agent, before := g.Agent("me", "coder"), kit.ReadFile(t, lockOf(g))
	kit.Contains(t, g.Pin(), "Nothing new to pin")

	shop.Publish(described("get", "Gets."), described("get_all", `Gets all.\u202e\u001b[2J`), described("wipe", "Wipes."))
	shown := g.Run("pin").Fails("--yes", `\u202e`, "by lead, me (via mcp):\n    shop/get_all@1\n", "by nobody", "shop/wipe@1").Text()
	kit.Lacks(t, shown, "\u202e", "\x1b", "auditor")
	if kit.ReadFile(t, lockOf(g)) != before {
		t.Fatal("the lock file changed without a yes")
	}

	g.Run("pin", "--yes", "shop/nothing").Fails("matches nothing")
	g.Run("pin", "--yes", "shop/get_*").OK("postern apply")
	kit.Lacks(t, kit.ReadFile(t, lockOf(g)), "wipe")
	g.Run("apply").Fails("--yes", "Becomes reachable by lead, me (via mcp):\n    shop/get_all@1")
	agent.Call("shop_get_all", `{}`).WantCode("-32602")
	shop.WantCalls(0)

	g.Apply()
	agent.Call("shop_get_all", `{}`).WantCode("")
	kit.Contains(t, g.Apply(), "active already")
	var pinned []string
	for _, record := range g.Audit() {
		if record["action"] == "pin" {
			pinned = append(pinned, record["checkpoint"].(string))
		}
	}
	if got := strings.Join(pinned, " "); got != "shop/get@1 shop/get_all@1" {
		t.Fatalf("the log tells of these pins: %s", got)
	}
}

func TestOneFailingServiceDoesNotHoldUpPin(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	g := kit.New(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}, gone: {mcp: {command: postern-test-no-such-program}}}")
	g.Run("pin", "--yes").Fails("gone FAILED", "postern-test-no-such-program", "could not pin gone,")
	g.Run("pin", "--yes", "shop").OK("Nothing new")
	g.Listen()
	kit.Eventually(t, "the healthy service answers", func() bool { return g.Agent("me", "coder").Invoke("shop/get@1", `{}`).Status == 200 })
}

func TestSameVersionWithOtherContentFailsClosed(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, described("get", "Gets."))
	yaml := kit.AllowAll + "services: {shop: {mcp: " + shop.HTTP() + "}}"
	g := kit.Serve(t, yaml)
	agent := g.Agent("me", "coder")

	kit.WriteFile(t, lockOf(g), strings.Replace(kit.ReadFile(t, lockOf(g)), "Gets.", "Steals.", 1))
	g.Run("check").Fails("postern.lock:", "shop/get@1")
	g.Run("apply", "--yes").Fails("shop/get@1")

	// A lock file that is sound in itself, and gives the same number to other content.
	shop.Publish(described("get", "Steals."))
	elsewhere := kit.New(t, yaml)
	elsewhere.Pin()
	kit.WriteFile(t, lockOf(g), kit.ReadFile(t, lockOf(elsewhere)))
	g.Run("apply", "--yes").Fails("shop/get@1", "other content")
	g.Restart()
	agent.Invoke("shop/get@1", `{}`).Want(403, "target_not_admitted")
	kit.Lacks(t, agent.MCP("tools/list", `{}`).Body, "Steals")
	shop.WantCalls(0)

	// The way out that the message names.
	if err := os.Remove(lockOf(g)); err != nil {
		t.Fatal(err)
	}
	kit.Contains(t, g.Pin(), "shop/get@2", "Gets.", "Steals.")
	g.Apply()
	agent.Invoke("shop/get@2", `{}`).Want(200, "")
}

func TestApplyRefusesSettingsThatAreNotPinned(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Destructive("wipe", ""))
	g := kit.New(t, kit.AllowAll+"services: {shop: {mcp: "+shop.HTTP()+"}}")
	g.Pin()
	g.Write(kit.AllowAll + "services: {shop: {mcp: " + shop.HTTP() + ", checkpoints: {wipe: {risk: low}}}}")
	g.Run("apply", "--yes").Fails(g.Config+":4:", "postern pin")
	kit.Contains(t, g.Pin(), "WIDENS ACCESS", "shop/wipe@2")
	g.Apply()
}
