package pages

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/tab"
	"github.com/postern/postern/internal/store"
)

// These tests speak the socket's protocol themselves. The origin is only a name, and is never dialled.
const (
	origin = "https://app.example"
	shown  = `{"notes":["2"]}`
)

func TestTicketsAndOrigins(t *testing.T) {
	t.Parallel()
	const second = "https://second.example"
	g := gateway(t, origin, notes, `accounts: {me: {}, lead: {}}
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me", "account:lead"], checkpoints: ["*"]}]`)
	g.Update(strings.Replace(kit.ReadFile(t, g.Config), origin, origin+`", "`+second, 1))
	agent, sibling, _ := g.Agent("me", "coder"), g.Agent("me", "other"), g.Agent("lead", "coder")
	me := tab.Enrol(t, g, "me")
	kit.Contains(t, me.Connect(origin, tab.Delegation(g, "lead"), "write").Body, "one of your own agents")
	kit.Contains(t, me.Connect("https://other.example", tab.Delegation(g, "me"), "write").Body, "not one of Postern's pages")
	kit.Lacks(t, me.Post("connect/rejoin", url.Values{"origin": {origin}}).Body, "ticket")

	ticket := me.Connect(origin, tab.Delegation(g, "me"), "read").Get("ticket")
	for _, other := range []string{second, origin + ".other.example", "http://app.example", "null", "", g.URL} {
		if _, err := tab.Dial(t, g, other, ticket); err == nil {
			t.Fatalf("%q got a socket", other)
		}
	}
	var wins atomic.Int64
	var group sync.WaitGroup
	var winner *tab.Tab
	for range 8 {
		group.Go(func() {
			if joined, err := tab.Dial(t, g, origin, ticket); err == nil && wins.Add(1) == 1 {
				winner = joined
			}
		})
	}
	if group.Wait(); wins.Load() != 1 {
		t.Fatalf("one ticket opened %d sockets", wins.Load())
	}
	kit.Contains(t, winner.Offer(`{"capabilities":[{"name":"edit","efect":"read"}]}`, shown), "efect")
	same(t, pageTools(agent), "")
	winner.Offer(notes, shown)
	same(t, pageTools(agent), "app_describe")
	agent.Invoke("app/edit@1", `{"id":2}`).Want(403, "denied")
	sibling.Invoke("app/describe@1", `{}`).Want(502, "target_unavailable")

	// A page's origin gets the library and the socket, and nothing else.
	g.With("").Do("GET", "/postern.js", "", "Origin", origin).Want(200, "")
	g.With("").Do("GET", "/postern.js", "", "Origin", "https://other.example").Want(403, "denied")
	for _, path := range []string{"/mcp", "/v1/invoke", "/console/approve", "/console/connect/rejoin"} {
		agent.Do("POST", path, "{}", "Origin", origin).Want(403, "denied")
	}

	me.Post("disconnect", url.Values{"origin": {origin}}).Want(200, "")
	agent.Invoke("app/describe@1", `{}`).Want(502, "target_unavailable")
	if frame, err := winner.Await("call"); err == nil {
		t.Fatalf("the tab was sent %s", frame)
	}
	if _, err := tab.Dial(t, g, origin, winner.Next); err == nil {
		t.Fatal("a tab came back after its connection ended")
	}
	kit.Lacks(t, g.Must("audit", "list", "--json")+g.Log(), ticket, winner.Next)
}

func TestTabsOfAConnectionAreBounded(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	g.Agent("me", "coder")
	me := tab.Enrol(t, g, "me")
	tickets := []string{me.Connect(origin, tab.Delegation(g, "me"), "read").Get("ticket")}
	for range 32 {
		tickets = append(tickets, me.Rejoin(origin))
	}
	var last *tab.Tab
	for _, ticket := range tickets[:32] {
		last = tab.Join(t, g, origin, ticket, notes, shown)
	}
	_, err := tab.Dial(t, g, origin, tickets[32])
	kit.Contains(t, fmt.Sprint(err), "32 tabs")
	kit.Contains(t, me.Post("connect/rejoin", url.Values{"origin": {origin}}).Body, "32 tabs")
	tab.Join(t, g, origin, last.Next, notes, shown) // in place of its own socket, which Postern still takes for open
}

func TestTicketsAndConnectionsExpire(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	agent, me := g.Agent("me", "coder"), tab.Enrol(t, g, "me")
	joined := tab.Join(t, g, origin, me.Connect(origin, tab.Delegation(g, "me"), "write").Get("ticket"), notes, shown)
	s, err := store.Open(t.Context(), g.Store)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	age := func(statement string, by time.Duration) {
		if err := s.Write(t.Context(), func(tx *store.Tx) error { _, err := tx.Exec(statement, by.Milliseconds()); return err }); err != nil {
			t.Fatal(err)
		}
	}
	ticket := me.Rejoin(origin)
	age(`UPDATE page_tabs SET expires = expires - $1`, 30*time.Second)
	_, err = tab.Dial(t, g, origin, ticket)
	kit.Contains(t, fmt.Sprint(err), "expired")
	age(`UPDATE page_connections SET expires = expires - $1`, time.Hour)
	agent.Invoke("app/edit@1", `{"id":2}`).Want(502, "target_unavailable")
	_, err = joined.Await("call")
	kit.Contains(t, fmt.Sprint(err), "the connection has ended")
}

func TestAPageCannotSharePosternsOrigin(t *testing.T) {
	t.Parallel()
	kit.New(t, `server: {url: "https://App.example/"}
services: {app: {page: {origins: ["https://app.example:443"]}}}`).Run("check").Fails("Postern's own origin")
}

func TestARemotePageNeedsHTTPS(t *testing.T) {
	t.Parallel()
	kit.New(t, `services: {app: {page: {origins: ["http://app.example"]}}}`).Run("check").Fails("https")
}

func TestSocketsWithoutATicketAreBounded(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	var open []*tab.Tab
	for range 200 {
		if silent, err := tab.Open(t, g, origin); err == nil {
			open = append(open, silent)
		}
	}
	if len(open) == 0 || len(open) == 200 {
		t.Fatalf("%d of 200 silent sockets were let in", len(open))
	}
	_, err := open[0].Await("hello")
	kit.Contains(t, err.Error(), "EOF")
}

func TestCallsReachATabFromAnyNode(t *testing.T) {
	t.Parallel()
	g := gateway(t, origin, notes, kit.AllowAll)
	holder, agent := g.Peer(), g.Agent("me", "coder")
	me := tab.Enrol(t, g, "me")
	first := tab.Join(t, holder, origin, me.Connect(origin, tab.Delegation(g, "me"), "write").Get("ticket"), notes, shown)
	same(t, pageTools(agent), "app_describe app_edit app_edit_all app_ring")
	invoke := func(input string) <-chan kit.Reply {
		done := make(chan kit.Reply, 1)
		go func() { done <- agent.Invoke("app/edit@1", input) }()
		return done
	}
	receive := func(from *tab.Tab) string {
		t.Helper()
		call, err := from.Await("call")
		if err != nil {
			t.Fatal(err)
		}
		return call
	}

	agent.Invoke("app/edit@1", `{"id":3}`).Want(403, "target_not_admitted") // and it is not among the calls that the tab receives
	inputs := []string{`{"id":2,"text":"relayed-a"}`, `{"id":2,"text":"relayed-b"}`, `{"id":2,"text":"relayed-c"}`}
	replies := []<-chan kit.Reply{invoke(inputs[0]), invoke(inputs[1]), invoke(inputs[2])}
	for _, call := range slices.Backward([]string{receive(first), receive(first), receive(first)}) {
		if stored, err := os.ReadFile(g.Store + "-wal"); err == nil {
			kit.Lacks(t, string(stored), "relayed-")
		}
		_ = first.Send(`{"type":"answer","id":` + kit.Raw(call, "id") + `,"body":{"result":{"said":` + kit.Raw(call, "input") + `}}}`)
	}
	for i, reply := range replies {
		same(t, (<-reply).Want(200, "").Get("result", "result", "said"), inputs[i])
	}

	// The socket is lost during a write. The tab comes back, and is not sent that write again.
	lost := invoke(`{"id":2,"text":"lost"}`)
	receive(first)
	_ = first.CloseNow()
	(<-lost).Want(504, "indeterminate")
	back := tab.Join(t, holder, origin, first.Next, notes, shown)
	crashed := invoke(`{"id":2,"text":"crashed"}`)
	kit.Contains(t, receive(back), "crashed")
	holder.Kill()
	(<-crashed).Want(504, "indeterminate")

	moved := tab.Join(t, g, origin, back.Next, notes, shown)
	last := invoke(`{"id":2,"text":"last"}`)
	call := receive(moved)
	kit.Contains(t, call, "last")
	_ = moved.Send(`{"type":"answer","id":` + kit.Raw(call, "id") + `,"body":{}}`)
	(<-last).Want(200, "")

	// One tab's drift is no other's.
	drifted := tab.Join(t, g, origin, me.Rejoin(origin), strings.Replace(notes, "Edits a note.", "Deletes it.", 1), shown)
	same(t, pageTools(agent), "app_describe app_edit_all app_ring")

	// The tab that was focused last is the one that counts, for as long as it is there.
	_ = moved.Send(`{"type":"focus"}`)
	awaitTools(t, agent, "app_describe app_edit app_edit_all app_ring")
	_ = moved.CloseNow()
	awaitTools(t, agent, "app_describe app_edit_all app_ring")
	_ = drifted.CloseNow()
	awaitTools(t, agent, "")
}
