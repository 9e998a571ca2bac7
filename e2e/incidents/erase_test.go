package incidents

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/store"
)

// held returns the text of every table, and all that is sealed in evidence, opened.
func (r *rig) held() string {
	r.t.Helper()
	file := filepath.Join(kit.TempDir(r.t), "copy.db")
	r.Must("backup", file)
	all := kit.ReadFile(r.t, file)
	r.home(func(h *home.Home) {
		terms, err := store.Collect(func(row store.Row) (string, error) {
			var id string
			var sealed []byte
			equal(r.t, row.Scan(&id, &sealed), nil)
			plain, err := h.Keys.Open("evidence "+id, sealed)
			return string(plain), err
		})(h.Store.Query(r.t.Context(), `SELECT id, terms FROM approvals UNION ALL SELECT id, terms FROM grants UNION ALL SELECT id, terms FROM openings`))
		equal(r.t, err, nil)
		all += strings.Join(terms, "\n")
	})
	return all
}

// named gives those of the names that the store still holds.
func (r *rig) named(names ...string) string {
	r.t.Helper()
	held := r.held()
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(held, name) }), " ")
}

func (r *rig) count(rows string) (n int) {
	r.t.Helper()
	r.home(func(h *home.Home) {
		equal(r.t, h.Store.QueryRow(r.t.Context(), `SELECT COUNT(*) FROM `+rows).Scan(&n), nil)
	})
	return n
}

// startPrivate has a further account, whose name is in no rule, and a read whose result has an alias and labels its agent.
func startPrivate(t *testing.T) *rig {
	return start(t, emergency+`  - {name: four-eyes, rules: [{id: refund, checkpoints: [shop/refund], require: {approval: {by: ["group:leads"]}}}]}
`,
		"  clerk: {}\n", "  clerk: {}\n"+leaver, `"account:clerk"]`, `"group:oncall"]`,
		`{"*": {resource: "orders/{order}"}}`, `{"*": {resource: "orders/{order}"}, get: {output: {email: alias}, private: true}}`,
	)
}

const leaver = "  leaver: {groups: [oncall, leads], roles: [auditor]}\n"

func TestErasingAnAccountReachesEveryTable(t *testing.T) {
	r := startPrivate(t)
	person, me, lead := visitor.Enrolled(t, r.Gateway, "leaver"), visitor.Enrolled(t, r.Gateway, "me"), visitor.Enrolled(t, r.Gateway, "lead")
	theirs := r.Agent("leaver", "sidekick")
	for _, a := range []*kit.Agent{theirs, r.agent} {
		a.Invoke(get, `{"order":1}`).Want(200, "")
		a.Invoke(pay, `{"order":2}`, "Idempotency-Key", "k").Want(200, "")
	}
	theirs.Invoke(refund, `{"order":3}`).Want(202, "approval_required")
	person.Register("their-editor").Connect("agent", "their-agent")
	mine := r.agent.Invoke(refund, `{"order":4}`).Want(202, "approval_required")
	for _, p := range []*visitor.Person{me, person} {
		want(t, p.Act("/console/approve", form("id", path.Base(mine.Get("url")))), 200)
	}
	want(t, person.Act("/console/alerts/acknowledge", form("id", kit.Get(r.alert("passkey", `"account":"lead"`), "id"))), 200)
	glass := func(who *visitor.Person, agent, reason string) string {
		at := want(t, who.Act(page, form("name", "brief", "delegation", r.delegation(agent), "reason", reason)), 200).URL.Path
		want(t, lead.Act(at+"/approve", nil), 200)
		r.Run("break-glass", "close", path.Base(at)) // unless it has run out
		return at
	}
	asked := glass(person, "sidekick", "their-reason")
	want(t, person.Act(glass(me, "coder", "my reason")+"/review", form("note", "their-review")), 200)
	names := func() string {
		return r.named("leaver", "sidekick", "their-editor", "their-agent", "their-reason", "their-review")
	}
	const all = "leaver sidekick their-editor their-agent their-reason their-review"

	erase := func() kit.Output { return r.Run("audit", "erase", "--account", "leaver", "--yes") }
	erase().Fails("still declared")
	r.change(leaver, "")
	erase().Fails("must be reviewed")
	equal(t, names(), all)
	want(t, me.Act(asked+"/review", form("note", "Fine")), 200)
	equal(t, r.count("aliases"), 2)
	erase().OK("Erased")
	equal(t, names(), "")
	for rows, left := range map[string]int{"aliases": 1, "reads": 1, "approval_inputs": 1, "sign_ins": 2, "refresh_tokens": 0, "commands WHERE input IS NOT NULL": 2} {
		equal(t, fmt.Sprint(rows, r.count(rows)), fmt.Sprint(rows, left))
	}
	r.Run("audit", "verify").OK("erased")

	// A new account of that name inherits nothing, and a write is still not sent twice.
	r.change("  clerk: {}\n", "  clerk: {}\n"+leaver)
	theirs.Invoke(get, `{"order":1}`).Want(401, "unauthenticated")
	kit.Lacks(t, person.Open("/console/agents").Body, "Sign out")
	kit.Lacks(t, r.Agent("leaver", "sidekick").Invoke(pay, `{"order":2}`, "Idempotency-Key", "k").Want(403, "erased").Body, "email")
	kit.Contains(t, r.agent.Invoke(pay, `{"order":2}`, "Idempotency-Key", "k").Want(200, "").Body, "email")
	equal(t, r.agent.Do("POST", "/v1/commands/"+mine.Command()+"/resume", "").Status != 200, true)
	r.shop.WantCalls(4)
}

func TestAnAgentThatKeepsCallingDoesNotUndoAnErasure(t *testing.T) {
	r := startPrivate(t)
	theirs := r.Agent("leaver", "sidekick")
	r.change(leaver, "")
	erasing, ended := r.Command("audit", "erase", "--account", "leaver", "--yes"), make(chan error, 1)
	go func() { ended <- erasing.Run() }()
	for len(ended) == 0 {
		theirs.Invoke(get, `{"order":1}`)
		time.Sleep(5 * time.Millisecond)
	}
	equal(t, <-ended, nil)
	r.agent.Invoke(pay, `{"order":1}`, "Idempotency-Key", "k").Want(200, "")
	r.agent.Invoke(pay, `{"order":2}`, "Idempotency-Key", "k").Want(422, "request_key_conflict")
	r.alert("key_conflict") // and so all that was counted before it has been stored
	equal(t, r.named("leaver", "sidekick"), "")
}

func TestErasingAResourceReachesEveryTable(t *testing.T) {
	r := startPrivate(t)
	const gone, kept = `{"order":424242}`, `{"order":4242421}`
	var paid, waiting kit.Reply
	for _, order := range []string{kept, gone} {
		r.agent.Invoke(get, order).Want(200, "")
		paid = r.agent.Invoke(pay, order, "Idempotency-Key", order).Want(200, "")
		waiting = r.agent.Invoke(refund, order).Want(202, "approval_required")
	}
	kit.Eventually(t, "the outcomes are recorded", func() bool { return len(r.Audit("--kind", "outcome")) == 4 })
	mentions := func() int { held := r.held(); return strings.Count(held, "424242") - strings.Count(held, "4242421") }
	equal(t, mentions() > 0, true)

	r.Run("audit", "erase", "--resource", "orders/424242", "--yes").OK("5 records")
	equal(t, mentions(), 0)
	for rows, left := range map[string]int{"aliases": 1, "reads": 2, "approval_inputs": 1, "commands WHERE input IS NOT NULL OR result IS NOT NULL": 2} {
		equal(t, fmt.Sprint(rows, r.count(rows)), fmt.Sprint(rows, left))
	}
	r.Run("audit", "verify").OK("5 of them erased")

	kit.Contains(t, r.agent.Do("GET", "/v1/commands/"+paid.Command(), "").Body, "succeeded", "erased")
	kit.Contains(t, r.agent.Do("GET", "/v1/commands/"+waiting.Command(), "").Body, "refused")
	kit.Contains(t, r.agent.Invoke(pay, gone, "Idempotency-Key", gone).Want(403, "erased").Body, "succeeded")
	r.agent.Invoke(pay, gone).Want(409, "duplicate_suspected")
	r.shop.WantCalls(4)

	r.agent.Invoke(get, gone).Want(200, "")
	equal(t, r.count("aliases"), 2)
}

func TestErasureWaitsForARunningCall(t *testing.T) {
	r := start(t, "")
	arrived, release := make(chan struct{}), make(chan struct{})
	finish := sync.OnceFunc(func() { close(release) })
	defer finish()
	tools := shopTools()
	tools[1] = tools[1].With(func(*kit.Call) string { close(arrived); <-release; return kit.Text("paid") })
	r.shop.Publish(tools...)
	replied := make(chan kit.Reply, 1)
	go func() { replied <- r.agent.Invoke(pay, `{"order":1}`) }()
	select {
	case <-arrived:
	case reply := <-replied:
		t.Fatal(reply.Body)
	}
	r.Run("audit", "erase", "--resource", "orders/1", "--yes").Fails("still running")
	finish()
	(<-replied).Want(200, "")
	r.Run("audit", "erase", "--resource", "orders/1", "--yes").OK("2 records")
	equal(t, r.count("commands WHERE result IS NOT NULL"), 0)
}
