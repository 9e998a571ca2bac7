package incidents

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/service"
)

// alert waits for the one alert that holds every part.
func (r *rig) alert(parts ...string) string {
	r.t.Helper()
	var found []string
	kit.Eventually(r.t, "there is an alert with "+strings.Join(parts, ", "), func() bool {
		found = slices.DeleteFunc(r.lines("alert", "list"), func(line string) bool { return !holds(line, parts) })
		return len(found) > 0
	})
	equal(r.t, len(found), 1)
	return found[0]
}

func TestAlerts(t *testing.T) {
	r := start(t, `layers: [{name: pace, for: ["agent:hasty"], rules: [{id: one, limit: {calls: 1, per: 1h}}]}]`)
	peer, auditor := r.Peer(), visitor.Enrolled(t, r.Gateway, "auditor")
	const private = `{"order":424242,"note":"private words"}`

	calm := r.Agent("me", "calm")
	calm.Invoke("shop/gte@1", private).Want(404, "unknown_checkpoint")
	for range 2 {
		calm.Invoke(pay, private, "Idempotency-Key", "k").Want(200, "")
	}
	for range 25 {
		calm.Invoke(refund, private).Want(202, "approval_required")
		r.With("").Invoke(get, private).Want(401, "unauthenticated")
	}

	hasty := r.Agent("me", "hasty")
	hasty.Invoke(get, private).Want(200, "")
	for range 50 {
		hasty.Invoke(get, private).Want(429, "rate_limited")
		peer.With(hasty.Token).Invoke(get, private).Want(429, "rate_limited")
	}
	for range 4 {
		r.agent.Invoke(pay, private, "Idempotency-Key", "private-key").Want(200, "")
	}
	r.agent.Invoke(pay, `{"order":1}`, "Idempotency-Key", "private-key").Want(422, "request_key_conflict")
	for i := range 5 {
		r.agent.Invoke([]string{purge, "private/name@1"}[i%2], private).Want(404, "unknown_checkpoint")
		r.With("private-token").Invoke(get, private).Want(401, "unauthenticated")
	}
	for order := range 20 {
		r.agent.Invoke(refund, fmt.Sprintf(`{"order":%d}`, order)).Want(202, "approval_required")
	}
	gone := r.Agent("me", "gone")
	r.Must("revoke", "--agent", "gone")
	gone.Invoke(get, private).Want(401, "unauthenticated")
	me := visitor.Enrolled(t, r.Gateway, "me")
	client := me.Register("private client")
	tokens := client.Connect("agent", "editor")
	want(t, me.Post("/oauth/token", client.Refreshing(tokens)), 200)
	want(t, me.Post("/oauth/token", client.Refreshing(tokens)), 400)
	r.shop.WantCalls(3)
	r.shop.Publish(append(shopTools()[1:], kit.Read("get", `{"private":{}}`))...)
	kit.Eventually(t, "drift", func() bool { return r.agent.Invoke(get, `{"order":1}`).Code() == "target_not_admitted" })

	expected := [][]string{
		{"rate_limit", "pace/one", "hasty"}, {"key_conflict", "coder"}, {`"replay"`, `"request"`, "coder"}, {"refresh_token", "editor"},
		{"probing", "unknown_checkpoint", "coder"}, {"probing", "bad_token"}, {"revoked_token", "gone"}, {"approval_flood", "coder"},
		{"drift", get}, {"passkey", `"account":"auditor"`}, {"passkey", `"account":"me"`},
	}
	for _, parts := range expected {
		id := kit.Get(r.alert(parts...), "id")
		kit.Contains(t, r.told(id).header.Get("Webhook-Signature"), "v1,")
	}
	flood := kit.Get(r.alert("hasty", `"count":100`), "id")
	equal(t, len(r.deliveries(flood)), 1)
	equal(t, len(r.lines("alert", "list")), len(expected))
	shown := want(t, auditor.Open("/console/alerts"), 200, "Agent hasty of account me ran into the rate limit pace/one.", "100 times").Body
	kit.Lacks(t, shown+r.Must("alert", "list")+fmt.Sprint(r.lines("alert", "list"), r.deliveries()), "private", "424242", "calm", "%!")

	clerk := visitor.Enrolled(t, r.Gateway, "clerk")
	want(t, clerk.Open("/console/alerts"), 403)
	want(t, clerk.Act("/console/alerts/acknowledge", form("id", flood)), 403)
	want(t, auditor.Act("/console/alerts/acknowledge", form("id", flood)), 200, "by account:auditor")
	r.Run("alert", "acknowledge", flood).Fails("acknowledged already")
	equal(t, len(r.Audit("--action", "alert.acknowledge")), 1)
	hasty.Invoke(pay, private).Want(429, "rate_limited")
	r.told(kit.Get(r.alert("hasty", `"count":1,`), "id"))
}

func TestMisusedAliasesAndAssertionsAreAlerted(t *testing.T) {
	r := start(t, "", `{"*": {resource: "orders/{order}"}}`, `{"*": {resource: "orders/{order}"}, get: {output: {email: alias}}, pay: {input: {note: {alias: email}}}}`)
	email := r.agent.Invoke(get, `{"order":1}`).Want(200, "").Get("result", "structuredContent", "email")
	kit.Contains(t, email, "alias_")
	r.agent.Invoke(pay, `{"order":2,"note":"`+email+`"}`)
	r.agent.Invoke(get, `{"order":1}`, service.AssertionHeader, "made up").Want(403, "denied")
	kit.Lacks(t, r.alert("probing", `"about":"alias"`, "coder")+r.alert("probing", `"about":"assertion"`, "coder"), email, "made up")
	r.shop.WantCalls(1)
}

func TestManyAgentsMakeFewAlerts(t *testing.T) {
	r := start(t, "")
	var agents []*kit.Agent
	for i := range 24 {
		agents = append(agents, r.Agent("clerk", "a"+strconv.Itoa(i)))
	}
	r.Must("revoke", "--account", "clerk")
	for _, a := range agents {
		a.Invoke(get, `{}`).Want(401, "unauthenticated")
	}
	r.alert(`"others"`, `"count":4`)
	equal(t, len(r.lines("alert", "list")), 21)
}
