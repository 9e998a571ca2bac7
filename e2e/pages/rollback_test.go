package pages

import (
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/tab"
)

func TestRemovingAnOriginEndsItsConnectionsForGood(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	agent, me := g.Agent("me", "coder"), tab.Enrol(t, g, "me")
	joined := tab.Join(t, g, origin, me.Connect(origin, tab.Delegation(g, "me"), "write").Get("ticket"), notes, shown)
	g.Write(strings.Replace(kit.ReadFile(t, g.Config), origin, "https://second.example", 1))
	kit.Contains(t, g.Apply(), "pages of https://second.example can connect")
	agent.Invoke("app/edit@1", `{"id":2}`).Want(502, "target_unavailable")
	g.Must("rollback", "--yes")
	agent.Invoke("app/edit@1", `{"id":2}`).Want(502, "target_unavailable")
	if frame, err := joined.Await("call"); err == nil {
		t.Fatalf("the tab was sent %s", frame)
	}
	if _, err := tab.Dial(t, g, origin, joined.Next); err == nil {
		t.Fatal("a tab came back after its origin was removed")
	}
}
