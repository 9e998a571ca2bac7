package pages

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/tab"
)

func TestErasingAnAccountReachesItsPages(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, `accounts: {me: {groups: [staff]}, leaver: {groups: [staff]}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["group:staff"], checkpoints: ["*"]}]`)
	g.Agent("leaver", "sidekick")
	ticket := tab.Enrol(t, g, "leaver").Connect(origin, tab.Delegation(g, "leaver"), "write").Get("ticket")
	tab.Join(t, g, origin, ticket, notes, "[]")
	g.Update(strings.Replace(kit.ReadFile(t, g.Config), ", leaver: {groups: [staff]}", "", 1))
	g.Must("audit", "erase", "--account", "leaver", "--yes")
	backup := filepath.Join(g.Dir, "backup")
	g.Must("backup", backup)
	kit.Lacks(t, kit.ReadFile(t, backup), "leaver", "sidekick")
}
