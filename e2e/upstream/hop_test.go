package upstream

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/service"
)

// chain has two services that call on, and one that does the work.
type chain struct {
	*kit.Gateway
	desk, stock *kit.Target
	agent, own  *kit.Agent // the originator, and desk
}

func newChain(t *testing.T, timeout string) *chain {
	var callers atomic.Pointer[map[string]*kit.Agent]
	// A relay calls each checkpoint that its input names, and passes the rest of the list on.
	relay := func(name string) *kit.Target {
		return kit.NewTarget(t, kit.Read("relay", `{"to":{"type":"string"}}`).With(func(c *kit.Call) string {
			next, rest, _ := strings.Cut(kit.Get(c.Arguments, "to"), " ")
			if next == "" {
				return kit.Text("end")
			}
			reply := (*callers.Load())[name].Invoke(next+"@1", `{"to":`+kit.Quote(rest)+`}`, service.AssertionHeader, assertionOf(c))
			return kit.Text(fmt.Sprint(reply.Status, " ", reply.Code(), reply.Text()))
		}))
	}
	const to = `{"to":{"type":"string"}}`
	c := &chain{desk: relay("desk"), stock: kit.NewTarget(t, kit.Read("count", to), kit.Read("mine", to), kit.Read("theirs", to),
		kit.Read("direct", to), kit.Read("web", to), kit.Read("ledger", to), kit.Write("mail", to), kit.Write("put", to), kit.Write("guarded", to))}
	c.Gateway = kit.Serve(t, `accounts: {me: {roles: [auditor]}, robots: {}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle:
  - {to: ["account:me", "account:robots"], checkpoints: ["*/relay", stock/count, stock/direct, stock/web, stock/ledger, stock/mail, stock/put, stock/guarded]}
  - {to: ["account:me"], checkpoints: [stock/mine]}
  - {to: ["account:robots"], checkpoints: [stock/theirs]}
layers:
  - {name: paths, for: ["path:service:desk"], rules: [{id: direct, checkpoints: [stock/direct], deny: Not through the desk.}]}
  - {name: desk, for: ["agent:desk"], rules: [{id: ask, checkpoints: [stock/guarded], require: {confirm: true}}, {id: cap, checkpoints: [stock/count], when: 'input.to == "many"', deny: Too many.}]}
services:
  desk: {mcp: `+c.desk.HTTP()+`, assertion: true, calls_as: robots, timeout: `+timeout+`}
  depot: {mcp: `+relay("depot").Stdio()+`, assertion: true, calls_as: robots}
  stock:
    mcp: `+c.stock.HTTP()+`
    assertion: true
    checkpoints: {"*": {untrusted: false, private: false, sends: false}, web: {untrusted: true}, ledger: {private: true}, mail: {sends: true}}`)
	c.agent, c.own = c.Agent("me", "coder"), c.Agent("robots", "desk")
	callers.Store(&map[string]*kit.Agent{"desk": c.own, "depot": c.Agent("robots", "depot")})
	return c
}

func (c *chain) through(agent *kit.Agent, to string) kit.Reply {
	return agent.Call("desk_relay", `{"to":"`+to+`"}`).WantCode("")
}

func TestHops(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	reply := c.through(c.agent, "depot/relay stock/count")
	kit.Contains(t, reply.Text(), "200 200 ")
	a, err := (&service.Verifier{Postern: c.URL, Audience: "stock"}).Verify(t.Context(), lastAssertion(c.stock), "count", []byte(`{"to":""}`))
	if err != nil || a.Account != "me" || a.Originator != "coder" || strings.Join(a.Path, " ") != "agent:coder mcp service:desk http service:depot http" {
		t.Fatalf("got %+v, %v", a, err)
	}
	kit.Contains(t, c.Must("audit", "trace", a.Command), "  desk/relay@1", "  └─ depot/relay@1", "     └─ stock/count@1")
	if got := kit.Get(c.Must("audit", "trace", "--json", a.Trace), "calls", "0", "calls", "0", "command"); got != a.Command {
		t.Errorf("the tree ends in %q", got)
	}
	page := visitor.Enrolled(t, c.Gateway, "me").Open("/console/trace/" + a.Trace)
	if kit.Contains(t, page.Body, "stock/count@1", "service:depot"); strings.Count(page.Body, `class="tree"`) != 3 {
		t.Errorf("not three levels: %s", page.Body)
	}

	for to, want := range map[string]string{
		"stock/theirs":             "404 unknown_checkpoint", // more than the caller may
		"depot/relay stock/theirs": "404 unknown_checkpoint",
		"stock/mine":               "404 unknown_checkpoint", // more than the service may
		"stock/direct":             "403 denied",
		"stock/count many":         "403 denied",
		"depot/relay stock/direct": "403 denied",
		"stock/guarded":            "202 approval_required",
		strings.Repeat("desk/relay ", 8) + "stock/count": "403 denied",
	} {
		kit.Contains(t, c.through(c.agent, to).Text(), want)
	}
	kit.Contains(t, c.through(c.Agent("me", "reader", "--read-only"), "stock/put").Text(), "404 unknown_checkpoint")
	c.stock.WantCalls(1)
	kit.Contains(t, c.Must("audit", "trace", c.agent.Invoke("desk/relay@1", `{"to":"stock/direct"}`).Command()), "  └─ stock/direct@1", "denied")
	kit.Lacks(t, c.through(c.agent, strings.Repeat("desk/relay ", 7)+"stock/count").Text(), "403")
	c.stock.WantCalls(2)
}

func TestNarrowingReachesAHopUnderWay(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	c.through(c.agent, "")
	hop := func(ref string) kit.Reply {
		return c.own.Invoke(ref, `{"to":""}`, service.AssertionHeader, lastAssertion(c.desk))
	}
	hop("stock/put@1").Want(200, "")
	c.Must("narrow", "--agent", "coder", "--read-only")
	hop("stock/mail@1").Want(404, "unknown_checkpoint")
	hop("stock/count@1").Want(200, "")
	c.Must("narrow", "--agent", "desk", "--checkpoints", "*/relay")
	hop("stock/count@1").Want(404, "unknown_checkpoint")
	c.stock.WantCalls(2)
}

func TestAHopJoinsNoCommandOfItsCaller(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	c.through(c.agent, "")
	hop := []string{service.AssertionHeader, lastAssertion(c.desk)}
	c.agent.Invoke("stock/put@1", `{}`).Want(200, "")
	agents := c.agent.Invoke("stock/put@1", `{}`).Want(409, "duplicate_suspected").Command()
	desks := c.own.Invoke("stock/put@1", `{}`, hop...).Want(409, "duplicate_suspected").Command()
	c.stock.WantCalls(1)
	c.own.Do("POST", "/v1/commands/"+desks+"/resume", "", hop...).Want(200, "")
	c.agent.Do("POST", "/v1/commands/"+agents+"/resume", "").Want(200, "")
	c.stock.WantCalls(3)
}

func TestHopNeedsALiveChain(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	written := c.agent.Invoke("stock/put@1", `{}`).Want(200, "")
	c.through(c.agent, "")
	token := lastAssertion(c.desk)
	with := func(assertion string) kit.Reply {
		return c.own.Invoke("stock/count@1", `{"to":""}`, service.AssertionHeader, assertion)
	}
	c.own.Invoke("stock/theirs@1", `{}`).Want(403, "denied")
	with(altered(token, `"originator":"coder"`, `"originator":"other"`)).Want(403, "denied")
	with(lastAssertion(c.stock)).Want(403, "denied")
	c.own.Do("GET", "/v1/commands/"+written.Command(), "", service.AssertionHeader, token).Want(404, "unknown_command")
	c.stock.WantCalls(1)

	peer := c.Peer().With(c.own.Token)
	peer.Call("stock_count", `{"to":""}`, service.AssertionHeader, token).WantCode("")
	c.own.MCP("tools/call", `{"name":"stock_count","arguments":{"to":""},"_meta":{"postern/assertion":"`+token+`"}}`).WantCode("")
	c.Must("revoke", "--agent", "coder")
	with(token).Want(403, "denied")
	peer.Invoke("stock/count@1", `{"to":""}`, service.AssertionHeader, token).Want(403, "denied")
	c.stock.WantCalls(3)
}

func TestRevokingAServiceEndsTheChainsThroughIt(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	c.through(c.agent, "depot/relay desk/relay") // desk's last assertion names depot as a hop
	call := func() kit.Reply {
		return c.own.Invoke("stock/count@1", `{"to":""}`, service.AssertionHeader, lastAssertion(c.desk))
	}
	call().Want(200, "")
	c.Must("revoke", "--agent", "depot")
	kit.Contains(t, call().Want(403, "denied").Body, "has ended")
	c.stock.WantCalls(1)
}

func TestHopEndsWithItsAssertion(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2s")
	c.through(c.agent, "")
	call := func() kit.Reply {
		return c.own.Invoke("stock/count@1", `{"to":""}`, service.AssertionHeader, lastAssertion(c.desk))
	}
	kit.Eventually(t, "the assertion expires", func() bool { return call().Code() == "denied" })
	before := len(c.stock.Calls())
	kit.Contains(t, call().Body, "expired")
	c.stock.WantCalls(before)
}

func TestLabelsCrossHops(t *testing.T) {
	t.Parallel()
	c := newChain(t, "2m")
	kit.Contains(t, c.through(c.agent, "stock/mail first").Text(), "200 ")
	c.agent.Call("stock_web", `{}`).WantCode("")
	c.through(c.agent, "stock/ledger")
	// One label came by the agent and one by the service. Both hold for both.
	kit.Contains(t, c.through(c.agent, "stock/mail second").Text(), "202 approval_required")
	c.agent.Call("stock_mail", `{}`).WantCode("approval_required")
	c.stock.WantCalls(3)
}
