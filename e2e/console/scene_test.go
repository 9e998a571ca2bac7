package console

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/browser"
	"github.com/postern/postern/internal/passkey/softkey"
)

const policy = `
accounts:
  me: {groups: [support]}
  lead: {groups: [finance], roles: [admin]}
  auditor: {roles: [auditor]}
expose: [{checkpoints: [shop/get_order, shop/refund, shop/edit_note, shop/payout], via: [mcp, http]}]
entitle:
  - {to: ["group:support", "group:finance"], checkpoints: [shop/get_order, shop/refund, shop/edit_note]}
  - {to: ["group:finance"], checkpoints: [shop/payout]}
layers:
  - name: finance
    rules:
      - {id: refund-cap, checkpoints: [shop/refund], when: input.amount > 1000, deny: Too much.}
      - {id: refund-review, checkpoints: [shop/refund], when: input.amount > 500, require: {approval: {by: ["group:finance"], quorum: 1}, mode: single-use}}
services:
  shop:
    checkpoints:
      get_order: {resource: "orders/{order}"}
      refund: {resource: "customers/{customer}/orders/{order}", summary: "Refund {amount} on order {order} of customer {customer}"}
      edit_note: {resource: "notes/{name}", summary: "Rewrite the note {name}"}
    mcp: `

func tools() []kit.Tool {
	return []kit.Tool{
		kit.Read("get_order", `{"order":{"type":"integer"}}`),
		kit.Destructive("refund", `{"customer":{"type":"integer"},"order":{"type":"integer"},"amount":{"type":"integer"},"message":{"type":"string"}}`),
		kit.Destructive("edit_note", `{"name":{"type":"string"},"text":{}}`),
		kit.Write("payout", `{}`),
		kit.Destructive("wipe", `{}`),
	}
}

// serve starts a shop whose refunds and notes need the account's own person.
func serve(t *testing.T) (*kit.Gateway, *kit.Target) {
	t.Helper()
	t.Parallel()
	shop := kit.NewTarget(t, tools()...)
	return kit.Serve(t, policy+shop.HTTP()), shop
}

const refund = `{"customer":42,"order":7,"amount":80,"message":"Sorry that the kettle arrived dented.\nThe money is on its way back to you."}`

var reviewAddress = regexp.MustCompile(`http://\S+/console/approvals/\w+`)

// A paused call is one that waits for a person.
type paused struct{ command, page, path, id string }

func pause(t *testing.T, agent *kit.Agent, tool, input string, headers ...string) paused {
	t.Helper()
	reply := agent.Call(tool, input, headers...).WantCode("approval_required")
	page := reviewAddress.FindString(reply.Text())
	return paused{reply.Command(), page, page[strings.Index(page, "/console/"):], page[strings.LastIndex(page, "/")+1:]}
}

func (p paused) resume(agent *kit.Agent) kit.Reply {
	return agent.Call("postern_resume", `{"command":"`+p.command+`"}`)
}

// A client is a person without a browser, for what needs none.
type client struct {
	t      *testing.T
	origin string
	http   *http.Client
	key    *softkey.Key
}

type response struct {
	status int
	header http.Header
	body   string
}

func stranger(t *testing.T, g *kit.Gateway) *client {
	jar, _ := cookiejar.New(nil)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{t, browser.Origin(g), &http.Client{Jar: jar, CheckRedirect: stay}, softkey.New(t, browser.Origin(g))}
}

func enrolled(t *testing.T, g *kit.Gateway, account string) *client {
	t.Helper()
	c := stranger(t, g)
	c.want(200, c.prove("/console/enrol", "code="+strings.TrimSpace(g.Must("account", "enrol", account)), c.key.Create))
	return c
}

func (c *client) do(method, path, form string, headers ...string) response {
	c.t.Helper()
	request, _ := http.NewRequest(method, c.origin+path, strings.NewReader(form))
	request.Close = true
	if method == http.MethodPost {
		headers = append(headers, "Content-Type", "application/x-www-form-urlencoded", "Accept", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	got, err := c.http.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer got.Body.Close()
	body, _ := io.ReadAll(got.Body)
	return response{got.StatusCode, got.Header, string(body)}
}

func (c *client) prove(path, form string, sign func([]byte) []byte) response {
	c.t.Helper()
	options := kit.Raw(c.want(200, c.do("POST", path, form)), "options")
	return c.do("POST", path, form+"&answer="+url.QueryEscape(string(sign([]byte(options)))))
}

func (c *client) want(status int, got response) string {
	c.t.Helper()
	if got.status != status {
		c.t.Fatalf("status %d, want %d: %s", got.status, status, got.body)
	}
	return got.body
}

func (c *client) read(path string) string {
	c.t.Helper()
	return c.want(200, c.do("GET", path, ""))
}
