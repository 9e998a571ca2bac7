package incidents

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/e2e/kit/visitor"
)

// With POSTERN_TEST_SCREENSHOTS set to a folder, this also pictures every page.
func TestIncidentPagesAreAccessible(t *testing.T) {
	r := start(t, emergency)
	b := browser.Start(t)
	b.Enrol(r.Gateway, "me")
	look := func(name string) {
		t.Helper()
		for screen, size := range map[string][2]int64{"dark": {375, 700}, "light": {1120, 700}} {
			b.Display(size[0], size[1], screen)
			if dir := os.Getenv("POSTERN_TEST_SCREENSHOTS"); dir != "" {
				b.Screenshot(filepath.Join(dir, name+"-"+screen+".png"))
			}
			b.Accessible()
		}
	}
	open := func(path string) { t.Helper(); b.Open(browser.Origin(r.Gateway) + path) }

	open(page)
	b.Fill("[aria-label=queues] textarea", "The job queue is stuck, and orders are not shipping.")
	look("break-glass")
	b.Submit("[aria-label=queues] button")
	at := page + "/" + kit.Get(r.lines("break-glass", "list")[0], "id")
	lead, chief := visitor.Enrolled(t, r.Gateway, "lead"), visitor.Enrolled(t, r.Gateway, "chief")
	want(t, lead.Act(at+"/approve", nil), 200)
	want(t, chief.Act(at+"/approve", nil), 200)
	r.agent.Invoke(purge, jobs).Want(200, "")
	open("/console/alerts")
	look("alerts")
	open(at)
	b.Submit("#close button")
	shut(r.agent)

	// Another's request, to approve and then review.
	r.change(`lead: {groups: [leads]}`, `lead: {groups: [leads, oncall]}`)
	theirs := r.Agent("lead", "fixer")
	at = want(t, lead.Act(page, form("name", "queues", "delegation", r.delegation("fixer"), "reason", "Stuck again.")), 200).URL.Path
	want(t, chief.Act(at+"/approve", nil), 200)
	open(at)
	look("pending")
	b.Submit("#approve button")
	theirs.Invoke(purge, jobs).Want(200, "")
	theirs.Invoke(purge, `{"queue":"journal"}`).Want(403, "denied")
	b.Submit("#close button")
	look("unreviewed")
	b.Fill("#review textarea", "One purge.")
	b.Submit("#review button")
	kit.Contains(t, b.Text(), "Reviewed", "One purge.")

	open("/console/agents")
	b.Click(".narrowing summary")
	b.Fill(".narrowing [name=checkpoints]", "shop/get")
	look("narrow")
	b.Submit(".narrowing button")
	r.agent.Invoke(pay, `{"order":1}`).Want(404, "unknown_checkpoint")
	r.vault.WantCalls(2)
	equal(t, b.Problems(), "")
}
