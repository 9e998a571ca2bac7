package reliability

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestNobodyStarvesTheRest(t *testing.T) {
	t.Parallel()
	slow, quick := newShop(t), newShop(t)
	g := kit.Serve(t, kit.AllowAll+fmt.Sprintf("services: {slow: {concurrency: 4, mcp: %s}, quick: {mcp: %s}}\nlimits: {agent_concurrency: 5}", slow.HTTP(), quick.HTTP()))
	greedy, modest := g.Agent("me", "greedy"), g.Agent("me", "modest")
	var waiting []<-chan kit.Reply
	occupy := func(checkpoint string, n int) {
		for range n {
			waiting = append(waiting, later(func() kit.Reply { return greedy.Invoke(checkpoint, `{"mode":"slow"}`) }))
		}
	}
	occupy("slow/get@1", 3)
	slow.awaitCalls(t, 3)
	if r := greedy.Invoke("slow/get@1", input(1)).Want(503, "unavailable"); r.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	slow.WantCalls(3)
	modest.Invoke("slow/get@1", input(1)).Want(200, "")
	greedy.Invoke("quick/get@1", input(1)).Want(200, "")

	occupy("quick/get@1", 2)
	quick.awaitCalls(t, 3)
	greedy.Invoke("quick/get@1", input(2)).Want(503, "unavailable")
	quick.WantCalls(3)
	modest.Invoke("quick/get@1", input(2)).Want(200, "")

	slow.release()
	quick.release()
	for _, reply := range waiting {
		(<-reply).Want(200, "")
	}
}

func TestShutdownDrains(t *testing.T) {
	s, g, a := start(t)
	write := later(func() kit.Reply { return a.Invoke(put, `{"n":1,"mode":"slow"}`, key, "k") })
	s.awaitCalls(t, 1)
	stopped := later(func() kit.Reply { g.Stop(); return kit.Reply{} })
	kit.Eventually(t, "the listener closes", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
		return err != nil || conn.Close() != nil
	})
	s.release()
	(<-write).Want(200, "")
	<-stopped
	g.Run("command", "status", "--account", "me", "--agent", "coder", "--key", "k").OK("succeeded")
}

func TestWriteThatOutlastsTheDrainIsIndeterminate(t *testing.T) {
	s, g, a := start(t)
	peer := g.Peer("--drain", "10ms")
	write := later(func() kit.Reply { return peer.With(a.Token).Invoke(put, `{"mode":"slow"}`, key, "k") })
	s.awaitCalls(t, 1)
	peer.Stop()
	<-write
	awaitStatus(t, a, "k", "indeterminate")
	s.WantCalls(1)
}

func TestBadTokensCannotFillTheDisk(t *testing.T) {
	s, g, a := start(t)
	revoked := g.Agent("me", "old")
	g.Must("revoke", "--token", revoked.Token)
	for i := range 1000 {
		if r := g.With(fmt.Sprint("pst_", i)).Invoke(put, input(i)); r.Status != 401 && r.Status != 429 {
			t.Fatalf("got %d %s", r.Status, r.Body)
		}
	}
	revoked.Invoke(put, input(1))
	s.WantCalls(0)
	if n := len(g.Audit("--outcome", "denied")); n < 100 || n > 150 {
		t.Errorf("1,001 bad tokens left %d records", n)
	}
	if n := count(g, "invoke", "--agent", "old"); n != 1 {
		t.Errorf("the flood left %d records of the revoked token's use", n)
	}
	a.Invoke(put, input(1)).Want(200, "")
}

func TestRefusedCallsCannotFillTheDisk(t *testing.T) {
	s, g, a := start(t)
	unknown, limited := strings.Repeat("x", 4000), 0
	const flood = 2000
	for range flood {
		if r := a.Invoke(unknown, `{}`); r.Code() != "unknown_checkpoint" {
			r.Want(429, "rate_limited")
			limited++
		}
	}
	if n := len(g.Audit("--outcome", "denied")); limited == 0 || n != flood-limited {
		t.Fatalf("of %d refusals, %d were limited and %d recorded", flood, limited, n)
	}
	s.WantCalls(0)
	a.Invoke(put, input(1)).Want(200, "")
	g.Agent("me", "other").Invoke(unknown, `{}`).Want(404, "unknown_checkpoint")
	kit.Eventually(t, "a refusal is recorded again", func() bool { return a.Invoke("shop/none@1", `{}`).Status == 404 })
	kit.Contains(t, g.Must("audit", "list", "--json", "--outcome", "denied"), "unrecorded_before")
}
