package incidents

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/testenv"
)

const (
	page = "/console/break-glass"
	jobs = `{"queue":"jobs"}`

	emergency = `break_glass:
  - {name: queues, to: ["group:oncall"], checkpoints: ["vault/*"], resources: ["queues/j*"], approval: {by: ["group:leads"], quorum: 2}}
  - {name: brief, to: ["group:oncall"], checkpoints: [vault/purge], approval: {by: ["account:lead"]}, lifetime: 3s}
layers:
  - {name: guard, rules: [{id: journal, resources: [queues/journal], deny: Never the journal.}]}
  - {name: fence, for: ["agent:fenced"], only: ["shop/*"]}
`
)

type crisis struct {
	*rig
	me, lead, chief *visitor.Person
}

func startCrisis(t *testing.T) *crisis {
	r := start(t, emergency)
	return &crisis{r, visitor.Enrolled(t, r.Gateway, "me"), visitor.Enrolled(t, r.Gateway, "lead"), visitor.Enrolled(t, r.Gateway, "chief")}
}

// request returns the address of a new request's page.
func (c *crisis) request(name, agent string) string {
	c.t.Helper()
	return want(c.t, c.me.Act(page, form("name", name, "delegation", c.delegation(agent), "reason", "The <b>queue</b> is stuck")), 200).URL.Path
}

func (c *crisis) open(agent string) string {
	c.t.Helper()
	at := c.request("queues", agent)
	want(c.t, c.lead.Act(at+"/approve", nil), 200)
	want(c.t, c.chief.Act(at+"/approve", nil), 200, "Close now")
	return at
}

func (c *crisis) status(at string) string {
	c.t.Helper()
	for _, line := range c.lines("break-glass", "list") {
		if kit.Get(line, "id") == path.Base(at) {
			return strings.TrimSpace(kit.Get(line, "status") + " " + kit.Get(line, "ended_as"))
		}
	}
	return ""
}

func shut(a *kit.Agent) { a.Invoke(purge, jobs).Want(404, "unknown_checkpoint") }

func TestBreakGlassFromRequestToReview(t *testing.T) {
	c := startCrisis(t)
	there := c.Peer().With(c.agent.Token)
	clerk, auditor := visitor.Enrolled(t, c.Gateway, "clerk"), visitor.Enrolled(t, c.Gateway, "auditor")
	other := c.Agent("me", "other")
	c.Token("clerk", "helper")
	shut(there)

	asking := func(agent, reason string) []string {
		return []string{"name", "queues", "delegation", c.delegation(agent), "reason", reason}
	}
	want(t, clerk.Act(page, form(asking("helper", "Let me in")...)), 404)
	want(t, c.me.Act(page, form(asking("helper", "Not my agent")...)), 404)
	want(t, c.me.Act(page, form(asking("coder", " ")...)), 400, "Say why")
	answer := string(c.me.Key.Get([]byte(kit.Raw(c.me.Post(page, form(asking("coder", "One reason")...)).Body, "options"))))
	want(t, c.me.Post(page, form(append(asking("other", "One reason"), "answer", answer)...)), 400, "something else")
	at := c.request("queues", "coder")
	want(t, c.me.Act(page, form(asking("coder", "Again")...)), 400, "already pending")
	c.told("alert.break_glass", "requested")
	want(t, c.lead.Open("/console/"), 200, "waits for its quorum", at)
	want(t, c.lead.Open(at), 200, "&lt;b&gt;queue", "vault/*", "queues/j*", "30 minutes")
	want(t, clerk.Open(at), 404)

	// Nobody but two other leads, each with a passkey and for this very request, opens it.
	equal(t, c.agent.Do("POST", at+"/approve", "", "Accept", "application/json").Status, 401)
	want(t, c.me.Act(at+"/approve", nil), 400, "someone else must approve")
	want(t, auditor.Act(at+"/approve", nil), 400, "waiting for someone else")
	want(t, c.lead.Post(at+"/approve", form("answer", "null")), 400)
	second := c.request("queues", "other")
	answer = string(c.lead.Key.Get([]byte(kit.Raw(c.lead.Post(second+"/approve", nil).Body, "options"))))
	want(t, c.lead.Post(at+"/approve", form("answer", answer)), 400, "something else")
	want(t, c.lead.Act(second+"/close", nil), 200, "Never opened")
	want(t, c.chief.Act(second+"/approve", nil), 400, "already rejected")
	want(t, c.lead.Act(at+"/approve", nil), 200)
	want(t, c.lead.Act(at+"/approve", nil), 400, "counted twice")
	shut(there)
	want(t, c.chief.Act(at+"/approve", nil), 200)

	ran := there.Invoke(purge, jobs).Want(200, "")
	c.told("alert.break_glass", "opened", "coder")
	kit.Contains(t, strings.Join(there.Tools(), " "), "vault_purge")
	there.Invoke(get, `{"order":1}`).Want(200, "")
	shut(other)
	there.Invoke(purge, `{"queue":"mail"}`).Want(403, "denied")
	kit.Contains(t, there.Invoke(purge, `{"queue":"journal"}`).Want(403, "denied").Body, "Never the journal")
	held := there.Invoke(wipe, jobs).Want(202, "approval_required")
	c.Must("pause", "vault")
	there.Invoke(purge, `{"queue":"jobs","n":2}`).Want(503, "paused")
	c.Must("resume", "vault")
	want(t, c.me.Act("/console/approve", form("id", path.Base(held.Get("url")))), 200)
	want(t, auditor.Act(at+"/review", form("note", "Fine")), 400, "still open")

	want(t, auditor.Act(at+"/close", nil), 404)
	c.Must("break-glass", "close", path.Base(at))
	shut(there)
	there.Do("POST", "/v1/commands/"+held.Command()+"/resume", "").Want(404, "unknown_checkpoint")
	c.vault.WantCalls(1)

	var marked []string
	for _, record := range c.Audit("--break-glass", path.Base(at)) {
		marked = append(marked, fmt.Sprint(record["action"], ":", record["outcome"]))
	}
	equal(t, strings.Join(marked, " "), "break_glass.request:done break_glass.approve:done break_glass.approve:done break_glass.open:done "+
		"invoke:allowed invoke:succeeded invoke:denied invoke:pending break_glass.end:done")
	equal(t, c.Audit("--command", ran.Command())[0]["break_glass"], any(path.Base(at)))
	kit.Lacks(t, c.Must("audit", "list", "--json")+fmt.Sprint(c.deliveries()), "is stuck")

	equal(t, c.status(at), "unreviewed revoked")
	c.Run("doctor").OK(path.Base(at)+" is unreviewed", "postern alert list")
	c.Run("audit", "prune", "--before", time.Now().Format(time.RFC3339Nano), "--yes").OK("kept until it has been reviewed")
	kit.Lacks(t, c.Must("suggest"), "vault")
	want(t, auditor.Open("/console/agents"), 200, "awaits its review")
	kit.Lacks(t, want(t, auditor.Open(at), 200, "queues/jobs", "queues/journal").Body, "orders/1")
	kit.Lacks(t, c.lead.Open(at).Body, "queues/journal")
	want(t, c.me.Act(at+"/review", form("note", "All mine")), 400, "someone else must review")
	want(t, c.lead.Act(at+"/review", form("note", "No role")), 403)
	want(t, auditor.Act(at+"/review", form("note", "One purge, as said")), 200, "One purge, as said")
	want(t, auditor.Act(at+"/review", form("note", "Overwritten")), 400)
	equal(t, c.status(at), "reviewed revoked")
	kit.Lacks(t, auditor.Open("/console/agents").Body, "awaits its review")
}

func TestWhatBoundsAndEndsBreakGlass(t *testing.T) {
	c := startCrisis(t)
	fenced, reader := c.Agent("me", "fenced"), c.Agent("me", "reader", "--read-only")
	c.open("fenced")
	fenced.Invoke(purge, jobs).Want(403, "denied")
	at := c.open("reader")
	shut(reader)
	c.Must("revoke", "--agent", "reader")
	equal(t, c.status(at), "unreviewed delegation_revoked")

	at = c.request("brief", "coder")
	want(t, c.lead.Act(at+"/approve", nil), 200)
	kit.Eventually(t, "the deadline passes", func() bool { return c.status(at) == "unreviewed expired" })
	shut(c.agent)
	kit.Eventually(t, "its end is recorded", func() bool { return len(c.Audit("--break-glass", path.Base(at), "--action", "break_glass.end")) == 1 })

	for reason, change := range map[string][2]string{
		"declaration_changed":    {`["queues/j*"]`, `["queues/**"]`},
		"policy_asks_more":       {"quorum: 2}", "quorum: 3}"},
		"requester_not_eligible": {"[oncall, leads]", "[leads]"},
		"approver_not_eligible":  {"chief: {groups: [leads]}", "chief: {groups: [others]}"},
	} {
		at = c.open("coder")
		c.change(change[0], change[1])
		shut(c.agent)
		c.change(change[1], change[0])
		shut(c.agent)
		equal(t, c.status(at), "unreviewed "+reason)
	}

	at = c.open("coder")
	backup := filepath.Join(c.Dir, "backup.db")
	c.Must("backup", backup)
	c.Must("account", "recover", "chief", "--yes")
	shut(c.agent)
	equal(t, c.status(at), "unreviewed passkey_removed")
	c.vault.WantCalls(0)

	c.Stop()
	c.Store = testenv.Store(t)
	c.Must("restore", backup)
	equal(t, c.status(at), "unreviewed restored")
}

func TestRollbackReopensNoBreakGlass(t *testing.T) {
	c := startCrisis(t)
	at := c.open("coder")
	c.Stop() // so that no node sees the revision in between
	c.change("chief: {groups: [leads]}", "chief: {}")
	c.Must("rollback", "--yes")
	c.Start()
	shut(c.With(c.agent.Token))
	equal(t, c.status(at), "unreviewed approver_not_eligible")
	c.vault.WantCalls(0)
}

func TestIncidentSettingsAreChecked(t *testing.T) {
	t.Parallel()
	kit.New(t, `accounts: {me: {}}
break_glass:
  - {name: a, to: ["account:me"], checkpoints: ["*"], lifetime: 5h}
  - {name: a, approval: {by: ["group:nobody"]}}
layers: [{name: l, for: ["break-glass:a"], only: []}]
audit: {retention: 6m, heads: {webhook: siem}}
`).Run("check").Fails("who opens it", "4h at most", "name of its own", "who may ask", "matches nobody", "does not say what it admits",
		"cannot be used here", "less than a day", `no webhook "siem"`)
}
