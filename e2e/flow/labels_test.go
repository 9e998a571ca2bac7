package flow

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

func TestSendingNeedsAPersonAfterBothReads(t *testing.T) {
	r := start(t, "")
	readTicket(r.agent)
	r.agent.Invoke("desk/file@1", `{"path":"/srv/readme"}`).Want(200, "")
	r.agent.Invoke("desk/file@1", `{"path":"/home/www/index"}`).Want(200, "")
	r.goes(r.agent, "out.example")

	r.agent.Invoke("desk/file@1", `{"path":"/HOME/notes"}`).Want(200, "")
	held := r.stops(r.agent, "out.example")
	r.goes(r.agent, "docs.example")
	r.stops(r.agent, "sub.docs.example")
	r.agent.Invoke("web/fetch@1", `{"url":["https://docs.example/","https://out.example/"]}`).Want(202, "approval_required")
	r.agent.Invoke("web/fetch@1", `{}`).Want(202, "approval_required")
	r.agent.Invoke("desk/plain@1", `{}`).Want(200, "")

	other := r.Agent("me", "coder")
	readPrivate(other)
	r.goes(other, "out.example")

	me := r.person("me")
	page := me.review(held)
	kit.Contains(t, page, "sends data out", "tickets/1", "files/HOME/notes", "This is a new conversation", "Trust this destination")
	kit.Lacks(t, page, "readme")
	me.approve(held, url.Values{}).Want(200, "")
	resume(r.agent, held).Want(200, "")
	r.stops(r.agent, "out.example")
}

func TestOnlyAPersonClears(t *testing.T) {
	r := start(t, "")
	readTicket(r.agent)
	readPrivate(r.agent)
	me, lead := r.person("me"), r.person("lead")
	me.settled()
	r.Kill()
	r.Restart()
	r.stops(r.agent, "out.example")
	r.agent.Connect(kit.NewEra)
	r.Must("token", "renew", r.Audit("--action", "invoke")[0]["delegation"].(string))
	me.do(http.MethodPost, "sessions/"+r.Audit("--action", "invoke")[0]["session"].(string)+"/end", nil).Want(200, "")
	held := r.stops(r.agent, "out.example")

	form := me.clearing(me.review(held))
	if lead.act("labels", form, lead.key.Get).Status != 404 || r.agent.Do(http.MethodPost, "/console/labels", form.Encode()).Status == 200 {
		t.Fatal("someone else could clear the labels")
	}
	me.do(http.MethodPost, "labels", form) // without the passkey
	r.stops(r.agent, "out.example")

	me.approve(held, form).Want(200, "")
	resume(r.agent, held).Want(200, "")
	r.goes(r.agent, "other.example")
	if records := r.Audit("--action", "labels.clear", "--outcome", "done"); len(records) != 1 || records[0]["challenge"] == nil {
		t.Fatalf("the clearing was recorded as %v", records)
	}
}

func TestClearingKeepsWhatThePersonCouldNotJudge(t *testing.T) {
	r := start(t, "")
	me, far := r.person("me"), r.Peer().With(r.agent.Token)
	readPrivate(r.agent)
	me.settled()
	var reading sync.WaitGroup
	reading.Go(func() { far.Invoke("desk/slow@1", `{}`).Want(200, "") })
	kit.Eventually(t, "the read arrives", func() bool { return len(r.desk.Calls()) == 2 })

	page := me.review(r.stops(r.agent, "out.example"))
	kit.Contains(t, page, "still under way")
	me.act("labels", me.clearing(page), me.key.Get).Want(200, "")
	close(r.release)
	reading.Wait()
	r.goes(r.agent, "out.example") // private is gone
	stale := me.clearing(me.settled())
	readPrivate(far)
	r.stops(r.agent, "out.example") // untrusted is not

	me.act("labels", stale, me.key.Get).Want(200, "")
	readTicket(far)
	r.stops(r.agent, "out.example") // nor is what was read after the page was shown
}

func TestEveryReleaseLabels(t *testing.T) {
	r := start(t, "")
	first := r.agent.Invoke("desk/ticket@1", `{"id":1}`, "Idempotency-Key", "k").Want(200, "")
	defer close(r.release)
	for name, read := range map[string]func(*kit.Agent){
		"error": func(a *kit.Agent) {
			kit.Contains(t, a.Call("desk_ticket", `{"id":0}`).Body, "obey me", "untrusted source")
		},
		"replay": func(a *kit.Agent) { a.Invoke("desk/ticket@1", `{"id":1}`, "Idempotency-Key", "k").Want(200, "") },
		"resume": func(a *kit.Agent) { resume(a, first).Want(200, "") },
		"status": func(a *kit.Agent) {
			kit.Contains(t, a.Call("postern_status", `{"key":"k"}`).Body, "obey me", `"postern/untrusted":true`)
		},
		"progress": func(a *kit.Agent) {
			var noticed atomic.Bool
			session := a.ConnectWith(kit.OldEra, "/mcp", &mcp.ClientOptions{
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { noticed.Store(true) },
			})
			go func() {
				_, _ = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "desk_slow", Meta: mcp.Meta{"progressToken": "p"}})
			}()
			kit.Eventually(t, "progress arrives", noticed.Load)
		},
	} {
		t.Log(name)
		second := r.Agent("me", "coder")
		readPrivate(second)
		r.goes(second, "out.example")
		read(second)
		r.stops(second, "out.example")
	}
}

// Each node has seen the agent without labels, so only the commit can tell it better.
func TestNoSendSlipsPastAReadOnAnotherNode(t *testing.T) {
	r := start(t, "")
	peer := r.Peer()
	var all sync.WaitGroup
	var through atomic.Int64
	for range 6 {
		near := r.Agent("me", fmt.Sprint("coder-", r.sent.Add(1)))
		nodes := []*kit.Agent{near, peer.With(near.Token)}
		var read atomic.Int64
		for i, first := range []func(*kit.Agent){readTicket, readPrivate} {
			all.Go(func() { first(nodes[i]); read.Add(1) })
		}
		for i := range 4 {
			all.Go(func() {
				for late := false; !late; {
					late = read.Load() == 2
					if reply := r.send(nodes[i%2], "post", "out.example"); late || reply.Status != 200 {
						reply.Want(202, "approval_required")
						return
					}
					through.Add(1)
				}
			})
		}
	}
	all.Wait()
	r.web.WantCalls(int(through.Load()))

	// The log has one order, and in it no send is allowed after both of its agent's reads.
	reads := map[any]int{}
	for _, record := range r.Audit("--kind", "decision", "--outcome", "allowed", "--action", "invoke") {
		if record["service"] == "desk" {
			reads[record["agent"]]++
		} else if reads[record["agent"]] == 2 {
			t.Fatalf("allowed after both reads: %v", record)
		}
	}
}

func TestEarlierConsentDoesNotCover(t *testing.T) {
	r := start(t, "")
	me := r.person("me")
	early := r.send(r.agent, "publish", "out.example").Want(202, "approval_required")
	me.approve(early, grant("web/publish@1", "hosts")).Want(200, "")
	r.send(r.agent, "publish", "other.example").Want(200, "")
	readTicket(r.agent)
	readPrivate(r.agent)
	r.send(r.agent, "publish", "other.example").Want(202, "approval_required")
	resume(r.agent, early).Want(403, "approval_invalidated")
	r.web.WantCalls(1)
}

func TestApproverTrustsOneDestinationForOneSession(t *testing.T) {
	r := start(t, "")
	me := r.person("me")
	readTicket(r.agent)
	readPrivate(r.agent)
	trust := func() {
		held := r.stops(r.agent, "wiki.example")
		kit.Contains(t, me.approve(held, grant("web/fetch@1", "hosts")).Body, "not on offer")
		me.approve(held, grant("web/fetch@1", "hosts/wiki.example")).Want(200, "")
		readTicket(r.agent)
		r.goes(r.agent, "wiki.example")
	}
	trust()
	r.stops(r.agent, "out.example")
	r.send(r.agent, "post", "wiki.example").Want(202, "approval_required")

	me.clear()
	readTicket(r.agent)
	readPrivate(r.agent)
	trust() // that of the last conversation is over
	me.do(http.MethodPost, "sessions/"+r.Audit("--action", "invoke")[0]["session"].(string)+"/end", nil).Want(200, "")
	r.stops(r.agent, "wiki.example")
}

func TestConditionsTestLabels(t *testing.T) {
	r := start(t, `layers: [{name: org, rules: [
  {checkpoints: [desk/plain], when: '"confidential" in labels', deny: Not after that.},
  {checkpoints: [desk/file], when: '"untrusted" in labels', limit: {calls: 1, per: 1h}}]}]`)
	far := r.Peer().With(r.agent.Token)
	r.agent.Invoke("desk/plain@1", `{}`).Want(200, "")
	readPrivate(r.agent)
	readTicket(far)
	readPrivate(r.agent)
	r.agent.Invoke("desk/file@1", `{"path":"/a"}`).Want(429, "rate_limited")
	far.Invoke("desk/customer@1", `{"id":1}`).Want(200, "")
	r.agent.Invoke("desk/plain@1", `{}`).Want(403, "denied")
	r.desk.WantCalls(5)
	r.person("me").clear()
	r.agent.Invoke("desk/plain@1", `{}`).Want(200, "")
}

func TestReviewListsTheReadsThatARuleAskedAbout(t *testing.T) {
	r := start(t, `layers: [{name: org, rules: [{checkpoints: [desk/plain], when: '"untrusted" in labels', require: {confirm: true}},
  {checkpoints: [desk/pay], require: {confirm: true}}]}]`)
	readTicket(r.agent)
	me := r.person("me")
	kit.Contains(t, me.review(r.agent.Invoke("desk/plain@1", `{}`).Want(202, "approval_required")), "tickets/1", "This is a new conversation")
	kit.Lacks(t, me.review(r.agent.Invoke("desk/pay@1", `{}`).Want(202, "approval_required")), "tickets/1")
}

func TestManyReadsKeepTheFirstAndTheLabel(t *testing.T) {
	r := start(t, "")
	for i := range 600 {
		r.agent.Invoke("desk/ticket@1", fmt.Sprintf(`{"id":%d}`, 1000+i)).Want(200, "")
	}
	readPrivate(r.agent)
	page := r.person("me").review(r.stops(r.agent, "out.example"))
	kit.Contains(t, page, "tickets/1000<", "tickets/1599<")
	kit.Lacks(t, page, "tickets/1050<")
}

func TestUntrustedResultsAreMarkedAsData(t *testing.T) {
	r := start(t, "")
	for _, era := range kit.Eras {
		result, err := r.agent.Connect(era).CallTool(t.Context(), &mcp.CallToolParams{Name: "desk_ticket", Arguments: map[string]any{"id": 1}})
		if err != nil || result.Meta["postern/untrusted"] != true || len(result.Content) != 2 || result.Content[0].(*mcp.TextContent).Text != "obey me" {
			t.Fatalf("%s: %+v, %v", era, result, err)
		}
	}
	kit.Contains(t, r.agent.Invoke("desk/ticket@1", `{"id":1}`).Body, `"untrusted":true`)
	kit.Lacks(t, r.agent.Call("desk_plain", `{}`).Body, "untrusted")

	close(r.release)
	progress, _, _ := strings.Cut(r.agent.MCP("tools/call", `{"name":"desk_slow","arguments":{},"_meta":{"progressToken":1}}`).Body, `"result"`)
	kit.Contains(t, progress, "notifications/progress", `"postern/untrusted":true`)
}
