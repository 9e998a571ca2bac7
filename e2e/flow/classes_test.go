package flow

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const ceiling = `layers: [{name: outside, for: ["agent:contractor", "via:mcp"], rules: [{id: cap, ceiling: internal}]},
  {name: looser, rules: [{ceiling: secret}]}]
`

func (r *rig) lastClasses(want string) {
	r.t.Helper()
	records := r.Audit("--kind", "decision")
	last := records[len(records)-1]
	if got := fmt.Sprint(last["input_class"], "/", last["result_class"]); got != want {
		r.t.Fatalf("the classes are %s, want %s", got, want)
	}
}

func TestCeilingOfAnAgentOrPath(t *testing.T) {
	r := start(t, ceiling)
	contractor := r.Agent("me", "contractor")
	kit.Contains(t, contractor.Invoke("desk/rotate@1", `{}`).Want(403, "data_flow_denied").Body, "did not run")
	r.lastClasses("public/secret")
	r.agent.Call("desk_rotate", `{}`).WantCode("data_flow_denied")
	r.desk.WantCalls(0)
	if slices.Contains(contractor.Tools(), "desk_rotate") {
		t.Fatal("a tool that can never be called is listed")
	}

	body := contractor.Invoke("desk/customer@1", `{"id":1}`).Want(200, "").Body
	kit.Contains(t, body, "Customer 1", "alias_")
	kit.Lacks(t, body, "98765")
	r.lastClasses("public/internal")
	kit.Contains(t, r.agent.Invoke("desk/customer@1", `{"id":1}`).Body, "98765")
	r.lastClasses("public/secret")

	// That the answer is prose, in which the field cannot be found, shows only afterwards.
	body = contractor.Invoke("desk/pay@1", `{}`).Want(403, "result_withheld").Body
	kit.Contains(t, body, "The call ran")
	kit.Lacks(t, body, "DE0012")
	r.agent.Invoke("desk/plain@1", `{"id":"x"}`).Want(400, "invalid_input")
	r.lastClasses("public/public")
}

func TestStoredResultsAreJudgedAgain(t *testing.T) {
	r := start(t, "")
	rotated := r.agent.Invoke("desk/rotate@1", `{}`, "Idempotency-Key", "k").Want(200, "")
	read := r.agent.Invoke("desk/customer@1", `{"id":1}`, "Idempotency-Key", "r").Want(200, "")
	r.change("services:", "layers: [{name: org, rules: [{ceiling: confidential}]}]\nservices:")
	withheld := func(reply kit.Reply) {
		kit.Contains(t, reply.Want(403, "data_flow_denied").Body, "The call ran", "succeeded")
		kit.Lacks(t, reply.Body, "new-key", "did not run")
	}
	withheld(r.agent.Invoke("desk/rotate@1", `{}`, "Idempotency-Key", "k"))
	withheld(resume(r.agent, rotated))
	kit.Lacks(t, r.agent.Do(http.MethodGet, "/v1/commands/"+read.Command(), "").Want(200, "").Body, "98765")
	r.change("rotate: {class: secret}", "rotate: {class: public}") // the old result stays as it was classed
	withheld(r.agent.Do(http.MethodGet, "/v1/commands/"+rotated.Command(), ""))
	r.desk.WantCalls(2)
}

func TestCeilingOfAService(t *testing.T) {
	r := start(t, ceiling)
	r.change("    trusted:", "    receives: internal\n    trusted:")
	contractor := r.Agent("me", "contractor")
	alias := contractor.Invoke("desk/customer@1", `{"id":1}`).Get("result", "structuredContent", "email")
	r.goes(contractor, "out.example") // it was given nothing above internal
	r.lastClasses("internal/public")
	receipt := `{"id":1,"to":"` + alias + `"}`
	contractor.Invoke("desk/receipt@1", receipt).Want(200, "")
	r.lastClasses("confidential/public")

	posted := `{"url":"https://docs.example/"}`
	r.agent.Invoke("web/post@1", posted, "Idempotency-Key", "k").Want(200, "")
	r.agent.Invoke("desk/customer@1", `{"id":1}`).Want(200, "")
	kit.Contains(t, r.send(r.agent, "fetch", "docs.example").Want(403, "data_flow_denied").Body, "secret", "did not run")
	r.agent.Invoke("web/post@1", posted, "Idempotency-Key", "k").Want(200, "") // a replay sends nothing
	r.web.WantCalls(2)

	r.change("  desk:\n", "  desk:\n    receives: internal\n")
	fresh := r.Agent("me", "fresh")
	kit.Contains(t, fresh.Invoke("desk/receipt@1", receipt).Want(403, "data_flow_denied").Body, "alias")
	r.desk.WantCalls(3)
	fresh.Invoke("desk/receipt@1", `{"id":1}`).Want(200, "")
}

func TestApprovalBindsClasses(t *testing.T) {
	r := start(t, "")
	held := r.send(r.agent, "publish", "out.example").Want(202, "approval_required")
	r.person("me").approve(held, url.Values{}).Want(200, "")
	r.agent.Invoke("desk/rotate@1", `{}`).Want(200, "")
	kit.Contains(t, resume(r.agent, held).Want(403, "approval_invalidated").Body, "classification changed")
	r.web.WantCalls(0)
}

func TestExplainPinAndCheck(t *testing.T) {
	r := start(t, ceiling)
	explain := func(agent, checkpoint, input string, more ...string) string {
		return r.Run(append([]string{"explain", checkpoint, input, "--account", "me", "--agent", agent, "--via", "http"}, more...)...).Text()
	}
	const out = `{"url":"https://out.example/"}`
	kit.Contains(t, explain("coder", "web/post", out, "--label", "untrusted", "--label", "private"), "baseline/data-flow", "Allowed after")
	kit.Contains(t, explain("coder", "web/post", out), "sends out", "Allowed.")
	kit.Contains(t, explain("contractor", "desk/customer", `{"id":1}`), "outside/cap", "omits salary", "labels the delegation private, internal")
	kit.Contains(t, explain("coder", "desk/receipt", `{"id":1,"to":"a@b.example"}`), "the input is confidential")
	kit.Contains(t, explain("contractor", "desk/rotate", `{}`), "Denied (outside/cap)")

	good := kit.ReadFile(t, r.Config)
	for old, want := range map[[2]string]string{
		{"class: secret", "class: secert"}:            `"secret"`,
		{"ceiling: internal", "ceiling: low"}:         `"low"`,
		{"hosts/docs.example", `"hosts/*.example"`}:   "exact destinations",
		{"slow: {untrusted: true}", "slow: {}"}:       "pin",
		{"salary: secret", `"pay.salary": secret`}:    "one field",
		{"  web:\n", "  web:\n    class: internal\n"}: "pin",
	} {
		r.Write(strings.Replace(good, old[0], old[1], 1))
		r.Run("check").Fails(want)
	}
	r.Write(strings.NewReplacer("slow: {untrusted: true}", "slow: {untrusted: false}", "files/home/www", "files/home/pub",
		"salary: secret", "salary: public", "rotate: {class: secret}", "rotate: {class: internal}").Replace(good))
	kit.Contains(t, r.Pin(), "WIDENS ACCESS: the mark untrusted is removed", "private holds for fewer", "salary falls", "class falls from secret")
	for old, want := range map[[2]string]string{{"sends: true", "sends: yes"}: `"yes"`, {"salary: secret", "slary: secret"}: `"slary"`} {
		r.Write(strings.Replace(good, old[0], old[1], 1))
		r.Run("pin", "--yes")
		r.Run("check").Fails(want)
	}
}
