package approvals

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
)

func TestApprovedCallRunsOnceAndIsAudited(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	const input = `{"order":7, "amount":10.50,"note":"a\u202e<b>"}`
	reply := r.agent.Invoke(refund, input).Want(http.StatusAccepted, "approval_required")
	h := heldBy(reply)
	equal(t, reply.Get("url"), origin(r.Gateway)+"/console/approvals/"+h.approval)
	kit.Contains(t, reply.Get("detail"), "has not run", "not denied", reply.Get("deadline"), reply.Get("url"), h.command)
	equal(t, r.ask(refund, input), h)
	r.waits(h)
	me.inboxHolds(1)
	page := me.review(h)
	equal(t, string(page.Input), input)
	equal(t, page.Summary, `Refund 10.50 on order 7: "a\u202e<b>"`)
	kit.Contains(t, fmt.Sprint(page.Why, page.Resources, page.Path), "risk is high", "orders/7", "agent:coder http")

	me.approve(h)
	me.inboxHolds(0)
	kit.Contains(t, r.agent.Do(http.MethodGet, "/v1/commands/"+h.command, "").Body, "is approved", `"pending"`)
	r.shop.WantCalls(0)
	// The same input in other spelling runs as the person saw it.
	r.agent.Invoke(refund, `{"note":"a\u202e<b>","amount":10.50,"order":7}`).Want(http.StatusOK, "")
	r.runs(h)
	r.agent.Invoke(refund, input).Want(http.StatusConflict, "duplicate_suspected")
	equal(t, r.shop.WantCalls(1)[0].Arguments, input)

	confirmed, granted := r.records("approval.confirm")[0], r.records("grant.issue")[0]
	decided := 0
	for _, record := range r.records("invoke") {
		if record["outcome"] == "allowed" {
			decided++
			equal(t, record["approval"], any(h.approval))
			equal(t, record["challenge"], confirmed["challenge"])
			equal(t, record["grant"], granted["grant"])
			equal(t, record["session"], any(me.sessions()[0].ID))
			kit.Contains(t, fmt.Sprint(record), "chl_", "grt_", "single-use")
		}
	}
	equal(t, decided, 1)
}

func TestFiftyRacingResumesOnTwoNodesRunOnce(t *testing.T) {
	r := start(t, "")
	peer := r.Peer()
	agents := []*kit.Agent{r.agent, peer.With(r.agent.Token)}
	h := heldBy(agents[1].Invoke(refund, ten).Want(http.StatusAccepted, "approval_required"))
	me := r.enrolled("me")
	options, err := me.prompt("approve", consent(nil, h), func(options []byte) []byte { return options })
	check(t, err)
	me.moveTo(peer) // one node asks, and the other takes the answer
	check(t, me.finish(consent(nil, h), string(me.key.Get([]byte(options)))))
	var racers sync.WaitGroup
	for i := range 50 {
		racers.Go(func() {
			if reply := resume(agents[i%2], h, ""); reply.Status != http.StatusOK && reply.Code() != "in_progress" {
				t.Errorf("a racer got %d %s %v", reply.Status, reply.Body, reply.Err)
			}
		})
	}
	racers.Wait()
	r.shop.WantCalls(1)
}

func TestApprovalIsExactAcrossACrashAtEachStep(t *testing.T) {
	r := start(t, "")
	crash := func() { r.Kill(); r.Restart() }
	code := r.Must("account", "enrol", "me")
	crash()
	me := r.stranger()
	check(t, me.enrol(code))
	crash()
	h := r.ask(refund, ten, "Idempotency-Key", "k")
	crash()
	answer, err := me.answer(consent(nil, h))
	check(t, err)
	crash()
	check(t, me.finish(consent(nil, h), answer))
	crash()

	const eleven = `{"order":7,"amount":11}`
	r.agent.Do(http.MethodPost, "/v1/commands/"+h.command+"/resume", `{"input":`+eleven+`}`).Want(http.StatusBadRequest, "invalid_input")
	r.agent.Call("postern_resume", `{"command":"`+h.command+`","amount":11}`).WantCode("invalid_input")
	r.agent.Invoke(refund, eleven, "Idempotency-Key", "k").Want(http.StatusUnprocessableEntity, "request_key_conflict")
	r.ask(refund, eleven)
	r.ask(refund, `{"order":8,"amount":10}`)
	r.shop.WantCalls(0)

	r.agent.Invoke(refund, ten, "Idempotency-Key", "k").Want(http.StatusOK, "")
	crash()
	r.runs(h)
	equal(t, r.shop.WantCalls(1)[0].Arguments, ten)
}

func TestResumeWaitsForThePerson(t *testing.T) {
	r := start(t, "")
	me, h := r.enrolled("me"), r.ask(refund, ten)
	resume(r.agent, h, "?wait=0.3").Want(http.StatusAccepted, "approval_required")
	resume(r.agent, h, "?wait=soon").Want(http.StatusBadRequest, "invalid_input")
	before := len(r.records("resume"))
	done := make(chan kit.Reply)
	go func() { done <- resume(r.agent, h, "?wait=50") }()
	kit.Eventually(t, "the resume waits", func() bool { return len(r.records("resume")) > before })
	me.approve(h)
	(<-done).Want(http.StatusOK, "")
	r.shop.WantCalls(1)
}

func TestRejectionReachesTheAgentAndIsFinal(t *testing.T) {
	r := start(t, "")
	me, h := r.enrolled("me"), r.ask(refund, ten)
	check(t, me.reject(h, "Wrong order."))
	kit.Contains(t, r.agent.Invoke(refund, ten).Want(http.StatusForbidden, "approval_rejected").Body, "Wrong order.")
	kit.Contains(t, r.resume(h).Want(http.StatusForbidden, "approval_rejected").Body, "Wrong order.")
	me.cannot(h, "already rejected")
	kit.Lacks(t, r.Must("audit", "list", "--json"), "Wrong order.")

	again := r.ask(refund, ten)
	me.approve(again)
	check(t, me.reject(again, strings.Repeat("a\r\n", 500))) // a form sends each line break as two characters
	r.resume(again).Want(http.StatusForbidden, "approval_revoked")
	equal(t, len(me.grants()), 0)

	last := r.ask(refund, ten)
	me.approve(last)
	check(t, me.revokeGrant(me.grants()[0].ID))
	r.resume(last).Want(http.StatusForbidden, "approval_revoked")
	r.shop.WantCalls(0)
}

func TestCancelWithdrawsAndMakesRoom(t *testing.T) {
	r := start(t, "limits: {pending_approvals: 2}\n")
	me, first, second := r.enrolled("me"), r.ask(refund, ten), r.ask(refund, `{"order":8}`)
	r.agent.Invoke(refund, `{"order":9}`).Want(http.StatusTooManyRequests, "rate_limited")
	equal(t, r.ask(refund, ten), first)
	other := r.Agent("me", "other")
	other.Do(http.MethodPost, "/v1/commands/"+first.command+"/cancel", "").Want(http.StatusNotFound, "unknown_command")
	resume(other, first, "").Want(http.StatusNotFound, "unknown_command")

	me.approve(second)
	r.agent.Do(http.MethodPost, "/v1/commands/"+first.command+"/cancel", "").Want(http.StatusOK, "cancelled")
	r.agent.Call("postern_cancel", `{"command":"`+second.command+`"}`).WantCode("cancelled")
	me.cannot(first, "already cancelled")
	r.resume(second).Want(http.StatusForbidden, "cancelled")
	r.shop.WantCalls(0)

	third := r.ask(refund, `{"order":9}`)
	me.approve(third)
	r.runs(third)
	r.agent.Do(http.MethodPost, "/v1/commands/"+third.command+"/cancel", "").Want(http.StatusConflict, "not_pending")
}

func TestLargeInputIsKeptWholeAndTooManyResourcesAreRefused(t *testing.T) {
	r := start(t, "")
	me, input := r.enrolled("me"), `{"order":7,"note":"`+strings.Repeat("n", 3<<20)+`"}`
	h := r.ask(refund, input)
	equal(t, string(me.review(h).Input) == input, true)
	me.approve(h)
	r.runs(h)

	var paths []string
	for i := range 100 {
		paths = append(paths, fmt.Sprintf(`"/srv/%03000d"`, i))
	}
	r.agent.Invoke(edit, `{"path":[`+strings.Join(paths, ",")+`]}`).Want(http.StatusRequestEntityTooLarge, "too_large")
	equal(t, r.shop.WantCalls(1)[0].Arguments == input, true)
}

func TestWaitingCallIsCountedOnceAgainstARateLimit(t *testing.T) {
	r := start(t, "layers: [{name: pace, rules: [{id: two, checkpoints: [shop/refund], limit: {calls: 2, per: 24h}}]}]\n")
	first, second := r.ask(refund, ten), r.ask(refund, `{"order":8}`)
	r.waits(first)
	r.enrolled("me").approve(first, second)
	r.agent.Invoke(refund, ten, "Idempotency-Key", "another command").Want(http.StatusTooManyRequests, "rate_limited")
	r.agent.Invoke(refund, ten).Want(http.StatusOK, "")
	r.runs(second)
	r.agent.Invoke(refund, `{"order":9}`).Want(http.StatusTooManyRequests, "rate_limited")
	r.shop.WantCalls(2)
}

func callTool(t *testing.T, session *mcp.ClientSession, name string, arguments map[string]any) (*mcp.CallToolResult, held) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	check(t, err)
	status, _ := result.Meta["postern/status"].(map[string]any)
	return result, held{fmt.Sprint(status["command"]), path.Base(fmt.Sprint(status["url"]))}
}

func TestOfficialClientPausesAndResumes(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	for i, era := range kit.Eras {
		session := r.agent.Connect(era)
		result, h := callTool(t, session, "shop_refund", map[string]any{"order": i})
		equal(t, result.IsError && result.StructuredContent == nil, true)
		kit.Contains(t, result.Content[0].(*mcp.TextContent).Text, "approval_required", h.command, h.approval)
		r.shop.WantCalls(i)
		me.approve(h)
		result, _ = callTool(t, session, "postern_resume", map[string]any{"command": h.command, "wait": 5})
		equal(t, result.IsError, false)
		r.shop.WantCalls(i + 1)
	}
}

func TestURLElicitationShowsThePageAndApprovesNothing(t *testing.T) {
	r := start(t, "")
	me := r.enrolled("me")
	pages := make(chan string, 1)
	connect := func(era, action string) *mcp.ClientSession {
		return r.agent.ConnectWith(era, "/mcp", &mcp.ClientOptions{
			Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
			ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				pages <- request.Params.URL
				return &mcp.ElicitResult{Action: action}, nil
			},
		})
	}
	for era, action := range map[string]string{kit.OldEra: "accept", kit.NewEra: "decline"} {
		result, h := callTool(t, connect(era, action), "shop_refund", map[string]any{"order": 1})
		equal(t, result.IsError, true)
		equal(t, <-pages, origin(r.Gateway)+"/console/approvals/"+h.approval)
	}

	// In the newer era, a client that opens the page gets the result from the one call.
	done, session := make(chan error), connect(kit.NewEra, "accept")
	go func() {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shop_refund", Arguments: map[string]any{"order": 2}})
		if err == nil && result.IsError {
			err = fmt.Errorf("refused: %v", result.Meta)
		}
		done <- err
	}()
	page := <-pages
	kit.Eventually(t, "the accepted call waits", func() bool { return len(r.records("resume")) > 0 })
	r.shop.WantCalls(0)
	me.approve(held{approval: path.Base(page)})
	check(t, <-done)
	r.shop.WantCalls(1)
}
