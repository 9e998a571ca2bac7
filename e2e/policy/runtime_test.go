package policy_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestExplainKnowsOfPauseAndDrift(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, kit.Read("get", ""))
	g := kit.Serve(t, kit.AllowAll+"services: {shop: {mcp: "+shop.Stdio()+"}}")
	agent := g.Agent("me", "coder")
	explain := func(more ...string) string {
		return g.Must(append([]string{"explain", "--account", "me", "--agent", "coder", "shop/get"}, more...)...)
	}
	g.Must("pause", "shop")
	agent.Invoke("shop/get@1", `{}`).Want(503, "paused")
	kit.Contains(t, explain(), "Denied (paused)", "postern resume")
	kit.Contains(t, explain("--files"), "Allowed.")
	g.Must("resume", "shop")
	kit.Contains(t, explain(), "Allowed.")

	shop.Publish(kit.Read("get", `{"more":{}}`))
	kit.Eventually(t, "explain tells of the drift", func() bool { return strings.Contains(explain(), "Denied (target_not_admitted)") })
	agent.Invoke("shop/get@1", `{}`).Want(403, "target_not_admitted")
	shop.WantCalls(0)
}
