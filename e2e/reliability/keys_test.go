package reliability

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestRequestKeys(t *testing.T) {
	s, g, a := start(t)
	first := a.Invoke(put, `{"n":1,"mode":"x"}`, key, "k").Want(200, "")
	again := a.Invoke(put, `{ "mode":"x", "n":1 }`, key, "k").Want(200, "")
	overMCP := a.MCP("tools/call", `{"name":"shop_put","arguments":{"n":1,"mode":"x"},"_meta":{"postern/request-key":"k"}}`).WantCode("")
	if again.Command() != first.Command() || again.Raw("result") != first.Raw("result") || overMCP.Text() != first.Text() {
		t.Errorf("replays differ from the first answer:\n%s%s%s", first.Body, again.Body, overMCP.Body)
	}
	a.Invoke(put, input(2), key, "k").Want(422, "request_key_conflict")
	a.Invoke("shop/get@1", `{"n":1,"mode":"x"}`, key, "k").Want(422, "request_key_conflict")
	a.Invoke(put, input(2), key, strings.Repeat("k", 256)).Want(400, "invalid_input")
	g.Restart()
	if renewed := g.Agent("me", "coder").Invoke(put, `{"n":1,"mode":"x"}`, key, "k"); renewed.Command() != first.Command() {
		t.Errorf("a new token of the same agent got %s", renewed.Body)
	}
	s.WantCalls(1)

	g.Agent("me", "other").Invoke(put, input(2), key, "k").Want(200, "")
	s.WantCalls(2)

	slow := later(func() kit.Reply { return a.Invoke(put, `{"mode":"slow"}`, key, "slow") })
	s.awaitCalls(t, 3)
	a.Invoke(put, `{"mode":"slow"}`, key, "slow").Want(409, "in_progress")
	wantStatus(t, byKey(a, "slow"), "running", "")
	s.release()
	(<-slow).Want(200, "")
	s.WantCalls(3)
}

// The target commits, the reply is late, and the client gives up and sends again.
func TestRetryDoesNotRunTwice(t *testing.T) {
	s, g, a := start(t)
	ctx, giveUp := context.WithCancel(t.Context())
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_put","arguments":{"n":7,"mode":"slow"}}}`
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/mcp", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer " + a.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	gone := later(func() kit.Reply {
		_, err := http.DefaultClient.Do(request)
		return kit.Reply{Err: err}
	})
	s.awaitCalls(t, 1)
	giveUp()
	<-gone

	retry := a.Call("shop_put", `{"n":7,"mode":"slow"}`).WantCode("duplicate_suspected")
	earlier := retry.Get("result", "_meta", "postern/status", "earlier")
	kit.Contains(t, retry.Text(), earlier, "postern_status", "postern_resume", retry.Command())
	s.release()
	kit.Eventually(t, "the abandoned write's result is kept", func() bool {
		return strings.Contains(a.Call("postern_status", `{"command":"`+earlier+`"}`).Body, "receipt for 7")
	})
	if joined := a.Call("shop_put", `{"n":7,"mode":"slow"}`).WantCode("duplicate_suspected"); joined.Command() != retry.Command() {
		t.Errorf("a further retry made command %s beside %s", joined.Command(), retry.Command())
	}
	s.WantCalls(1)

	for range 2 { // on purpose, and still only once
		kit.Contains(t, a.Call("postern_resume", `{"command":"`+retry.Command()+`"}`).WantCode("").Text(), "receipt for 7")
		s.WantCalls(2)
	}
}

func TestWhatIsNoDuplicate(t *testing.T) {
	s, g, a := start(t)
	for range 2 {
		a.Call("shop_get", input(1)).WantCode("")
		a.Call("shop_set", input(1)).WantCode("")
	}
	a.Call("shop_put", input(1)).WantCode("")
	a.Call("shop_put", input(2)).WantCode("")
	g.Agent("me", "coder").Call("shop_put", input(1)).WantCode("")
	a.Invoke(put, input(1), key, "deliberate").Want(200, "")
	s.WantCalls(8)

	g.Update(s.yaml() + "limits: {duplicate_window: 1s, replay_window: 1s}")
	kit.Eventually(t, "the window passes", func() bool { return a.Call("shop_put", input(2)).Code() == "" })
	s.WantCalls(9)
}

func TestIndeterminateUntilSettled(t *testing.T) {
	s, g, a := start(t)
	lost := a.Invoke(put, `{"mode":"drop"}`, key, "k").Want(504, "indeterminate")
	a.Invoke(put, `{"mode":"drop"}`, key, "k").Want(504, "indeterminate")
	kit.Eventually(t, "the service is back", func() bool { return a.Call("shop_put", `{"mode":"drop"}`).Code() == "duplicate_suspected" })
	wantStatus(t, byKey(a, "k"), "indeterminate", "indeterminate")
	g.Run("command", "list", "--status", "indeterminate").OK(lost.Command())
	s.WantCalls(1)

	g.Run("command", "settle", lost.Command(), "running").Fails("succeeded or as failed")
	g.Must("command", "settle", lost.Command(), "failed")
	g.Run("command", "settle", lost.Command(), "succeeded").Fails("only an indeterminate")
	wantStatus(t, byKey(a, "k"), "failed", "settled")
	if n := count(g, "command.settle", "--command", lost.Command()); n != 1 {
		t.Errorf("%d records of the settlement", n)
	}
	a.Invoke(put, `{"mode":"drop"}`, key, "k")
	s.WantCalls(1)
	kit.Eventually(t, "a keyless repetition runs", func() bool { return a.Call("shop_put", `{"mode":"drop"}`).Code() == "indeterminate" })
	s.WantCalls(2)
}

func TestNeverAcceptedStaysTrue(t *testing.T) {
	s, g, a := start(t)
	wantStatus(t, byKey(a, "late"), "refused", "never_accepted")
	kit.Contains(t, a.Call("postern_status", `{"key":"later"}`).Body, "never_accepted")
	g.Run("command", "status", "--account", "me", "--agent", "coder", "--key", "latest").OK("never_accepted")
	g.Run("command", "status", "--account", "me", "--agent", "codr", "--key", "latest").Fails("never delegated")
	for _, name := range []string{"late", "later", "latest"} {
		a.Invoke(put, input(1), key, name).Want(422, "request_key_conflict")
	}
	s.WantCalls(0)
}

func TestStoredResultsAreGoverned(t *testing.T) {
	s, g, a := start(t)
	path := "/v1/commands/" + a.Invoke(put, `{"n":987654321,"mode":"quiet-marker"}`, key, "k").Want(200, "").Command()
	kit.Contains(t, a.Do("GET", path, "").Want(200, "").Body, "receipt for 987654321")
	other := g.Agent("me", "other")
	other.Do("GET", path, "").Want(404, "unknown_command")
	other.Do("POST", path+"/resume", "").Want(404, "unknown_command")
	g.Agent("me", "coder", "--read-only").Do("GET", path, "").Want(404, "unknown_checkpoint")

	g.Update(kit.AllowAll + "services: {shop: {mcp: " + s.HTTP() + ", checkpoints: {put: {resource: 'orders/{n}'}}}}\n")
	kit.Contains(t, a.Do("GET", path, "").Want(200, "").Body, "receipt for 987654321", put)
	g.Update(s.yaml() + "layers: [{name: cap, rules: [{id: big, checkpoints: [shop/put], when: input.n > 5, deny: Too big.}]}]")
	kit.Lacks(t, a.Do("GET", path, "").Want(403, "denied").Body, "receipt")
	kit.Lacks(t, a.Invoke("shop/put@3", `{"n":987654321,"mode":"quiet-marker"}`, key, "k").Want(403, "denied").Body, "receipt")
	s.WantCalls(1)
	if n := count(g, "result", "--outcome", "allowed"); n != 2 {
		t.Errorf("%d of 2 reads are in the log", n)
	}

	files, _ := filepath.Glob(filepath.Join(filepath.Dir(g.Store), "*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		kit.Lacks(t, string(content), "quiet-marker", "receipt for", a.Token)
	}
}

func TestARefusedLookUpDoesNotSayThatAWriteNeverRan(t *testing.T) {
	s, g, a := start(t)
	id := a.Invoke(put, input(7), key, "k").Want(200, "").Command()
	refused := func(a *kit.Agent, status int, code string) {
		t.Helper()
		for _, reply := range []kit.Reply{
			a.Do("GET", "/v1/commands/"+id, "").Want(status, code),
			a.Do("POST", "/v1/commands/"+id+"/resume", "").Want(status, code),
			byKey(a, "k").Want(status, code),
			a.Call("postern_status", `{"command":"`+id+`"}`),
		} {
			kit.Contains(t, reply.Body, code, "may have run")
			kit.Lacks(t, reply.Body, "did not run", `"refused"`)
		}
		kit.Contains(t, a.Invoke(put, input(7), key, "k").Want(status, code).Body, "earlier call with this request key may have")
	}
	refused(g.Agent("me", "coder", "--read-only"), 404, "unknown_checkpoint")
	refused(g.With("lost"), 401, "unauthenticated")
	g.Must("pause")
	refused(a, 503, "paused")
	g.Must("resume")
	g.Update(s.yaml() + "layers: [{name: cap, rules: [{checkpoints: [shop/put], when: input.n > 5, deny: Too big.}]}]")
	refused(a, 403, "denied")
	s.WantCalls(1)
}

func TestKeysAndResultsExpire(t *testing.T) {
	s, g, a := start(t)
	g.Update(kit.AllowAll + "services: {shop: {timeout: 2s, mcp: " + s.HTTP() + "}}\nlimits: {replay_window: 1s, duplicate_window: 1s}")
	var first kit.Reply
	kit.Eventually(t, "a call is answered in time", func() bool {
		first = a.Invoke("shop/get@1", input(1), key, "k")
		return first.Status == 200
	})
	kit.Eventually(t, "the command is forgotten", func() bool { return a.Do("GET", "/v1/commands/"+first.Command(), "").Status == 404 })
	if again := a.Invoke("shop/get@1", input(2), key, "k"); again.Code() == "request_key_conflict" {
		t.Error("the key is still taken")
	}
}

func TestTraceIsPassedOn(t *testing.T) {
	s, g, a := start(t)
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	a.Invoke(put, input(1), "traceparent", "00-"+trace+"-"+span+"-01").Want(200, "")
	fresh := a.Invoke(put, input(2), "traceparent", "00-<script>-01").Want(200, "").Get("trace")
	calls := s.WantCalls(2)
	kit.Contains(t, calls[0].Header.Get("traceparent"), "00-"+trace+"-", "-01")
	kit.Lacks(t, calls[0].Header.Get("traceparent"), span)
	kit.Contains(t, calls[1].Header.Get("traceparent"), "00-"+fresh+"-")
	if n := len(g.Audit("--trace", trace)); n != 2 {
		t.Errorf("the trace has %d records, not a decision and an outcome", n)
	}
}

func TestAHeldCommandIsStillPendingDuringAPause(t *testing.T) {
	s, g, a := start(t)
	a.Invoke(put, input(7)).Want(200, "")
	resume := "/v1/commands/" + a.Invoke(put, input(7)).Want(409, "duplicate_suspected").Command() + "/resume"
	g.Must("pause")
	kit.Contains(t, a.Do("POST", resume, "").Want(503, "paused").Body, `"command_status":"pending"`)
	s.WantCalls(1)
	g.Must("resume")
	a.Do("POST", resume, "").Want(200, "")
	s.WantCalls(2)
}
