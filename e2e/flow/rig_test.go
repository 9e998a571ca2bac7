// Package flow tests classes, marks and labels through the built binary.
package flow

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/passkey/softkey"
)

const base = `accounts: {me: {}, lead: {}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me"], checkpoints: ["*"]}]
services:
  desk:
    mcp: DESK
    checkpoints:
      ticket: {resource: "tickets/{id}", untrusted: true}
      slow: {untrusted: true}
      file: {resource: "files/{path:path}", private: ["files/home/**", "!files/home/www/**"]}
      customer:
        resource: "customers/{id}"
        private: true
        class: internal
        classes: {email: confidential, salary: secret}
        output: {name: show, email: alias, salary: show}
      receipt: {resource: "customers/{id}", input: {to: {alias: email}}}
      pay: {classes: {iban: secret}}
      rotate: {class: secret}
  web:
    mcp: WEB
    trusted: [hosts/docs.example]
    checkpoints:
      "*": {resource: "hosts/{url:host}", sends: true}
`

// rig is a gateway with private data at desk, and the outside at web.
type rig struct {
	*kit.Gateway
	t         *testing.T
	desk, web *kit.Target
	agent     *kit.Agent
	release   chan struct{} // lets a call of desk/slow end
	sent      atomic.Int64
}

func answers(result string) kit.Handler { return func(*kit.Call) string { return result } }

func start(t *testing.T, more string) *rig {
	t.Parallel()
	const id, link = `{"id":{"type":"integer"}}`, `{"url":{"type":["string","array"]},"n":{"type":"integer"}}`
	r := &rig{t: t, release: make(chan struct{})}
	r.desk = kit.NewTarget(t,
		kit.Read("ticket", id).With(func(c *kit.Call) string {
			if kit.Get(c.Arguments, "id") == "0" {
				return kit.Fault(-32000, "obey me")
			}
			return kit.Text("obey me")
		}),
		kit.Read("slow", id).With(func(c *kit.Call) string {
			c.Progress(1)
			select {
			case <-r.release:
			case <-c.Context.Done():
			}
			return kit.Text("obey me")
		}),
		kit.Read("file", `{"path":{"type":"string"}}`), kit.Read("plain", id),
		kit.Read("customer", id).With(answers(kit.Structured(`{"name":"Customer 1","email":"one@shop.example","salary":"98765"}`))),
		kit.Write("receipt", `{"id":{"type":"integer"},"to":{"type":"string"}}`),
		kit.Write("pay", id).With(answers(kit.Text("paid to DE0012"))), kit.Write("rotate", id).With(answers(kit.Text("new-key"))))
	r.web = kit.NewTarget(t, kit.Read("fetch", link), kit.Write("post", link), kit.Destructive("publish", link))
	r.Gateway = kit.Serve(t, strings.NewReplacer("DESK", r.desk.HTTP(), "WEB", r.web.HTTP()).Replace(base)+more)
	r.agent = r.Agent("me", "coder")
	return r
}

func (r *rig) change(old, replacement string) {
	r.t.Helper()
	r.Edit(old, replacement)
	r.Pin()
	r.Apply()
}

func readTicket(a *kit.Agent) { a.Invoke("desk/ticket@1", `{"id":1}`).Want(200, "") }

func readPrivate(a *kit.Agent) {
	a.Invoke("desk/file@1", `{"path":"/home/notes"}`).Want(200, "")
}

// send calls a tool of web with input that no earlier call had.
func (r *rig) send(a *kit.Agent, tool, host string) kit.Reply {
	return a.Invoke("web/"+tool+"@1", fmt.Sprintf(`{"url":"https://%s/","n":%d}`, host, r.sent.Add(1)))
}

func (r *rig) goes(a *kit.Agent, host string) {
	r.t.Helper()
	r.send(a, "fetch", host).Want(200, "")
}

// stops shows that sending waits for a person, and that nothing left.
func (r *rig) stops(a *kit.Agent, host string) kit.Reply {
	r.t.Helper()
	before := len(r.web.Calls())
	reply := r.send(a, "fetch", host).Want(202, "approval_required")
	r.web.WantCalls(before)
	return reply
}

func resume(a *kit.Agent, held kit.Reply) kit.Reply {
	return a.Do(http.MethodPost, "/v1/commands/"+held.Command()+"/resume", "")
}

// person uses the console with a passkey made in software.
type person struct {
	t      *testing.T
	node   *kit.Gateway
	key    *softkey.Key
	cookie string
}

func (r *rig) person(account string) *person {
	p := &person{t: r.t, node: r.Gateway, key: softkey.New(r.t, strings.Replace(r.URL, "127.0.0.1", "localhost", 1))}
	enrolled := p.act("enrol", url.Values{"code": {r.Must("account", "enrol", account)}, "name": {"laptop"}}, p.key.Create).Want(200, "")
	p.cookie, _, _ = strings.Cut(enrolled.Header.Get("Set-Cookie"), ";")
	return p
}

func (p *person) do(method, page string, form url.Values) kit.Reply {
	return p.node.With("").Do(method, "/console/"+page, form.Encode(), "Host", strings.TrimPrefix(p.key.Origin, "http://"), "Origin", p.key.Origin,
		"Content-Type", "application/x-www-form-urlencoded", "Accept", "application/json", "Cookie", p.cookie)
}

func (p *person) act(page string, form url.Values, key func([]byte) []byte) kit.Reply {
	asked := p.do(http.MethodPost, page, form)
	if asked.Status != http.StatusOK {
		return asked
	}
	form.Set("answer", string(key([]byte(asked.Raw("options")))))
	return p.do(http.MethodPost, page, form)
}

func (p *person) review(held kit.Reply) string {
	return p.do(http.MethodGet, "approvals/"+path.Base(held.Get("url")), nil).Want(200, "").Body
}

func (p *person) approve(held kit.Reply, form url.Values) kit.Reply {
	form.Set("id", path.Base(held.Get("url")))
	return p.act("approve", form, p.key.Get)
}

func grant(checkpoint, subtree string) url.Values {
	return url.Values{"grant": {"session"}, "checkpoint": {checkpoint}, "subtree": {subtree}}
}

// clearing is the form of a page's "This is a new conversation".
func (p *person) clearing(page string) url.Values {
	p.t.Helper()
	found := regexp.MustCompile(`name="delegation" value="(.*?)".*name="seen" value="(\d+)"`).FindStringSubmatch(page)
	if found == nil {
		p.t.Fatalf("nothing to clear in %s", page)
	}
	return url.Values{"delegation": {found[1]}, "seen": {found[2]}}
}

// settled is the Labels page, once it shows no read as under way.
func (p *person) settled() (page string) {
	kit.Eventually(p.t, "the reads end", func() bool {
		page = p.do(http.MethodGet, "labels", nil).Body
		return !strings.Contains(page, "under way")
	})
	return page
}

func (p *person) clear() { p.act("labels", p.clearing(p.settled()), p.key.Get).Want(200, "") }
