package reliability

import (
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// elsewhere is another machine's installation: the same store and key, and no files.
func elsewhere(t *testing.T, g *kit.Gateway) *kit.Gateway {
	node := kit.New(t, "")
	node.Store, node.Env = g.Store, []string{"POSTERN_KEY=" + kit.ReadFile(t, filepath.Join(g.Dir, ".postern", "key"))}
	node.Start()
	return node
}

func cluster(t *testing.T, g *kit.Gateway) (nodes []*kit.Gateway) {
	g.Pin()
	g.Start()
	return []*kit.Gateway{g, elsewhere(t, g), elsewhere(t, g)}
}

func TestRacingCallsRunOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	nodes := cluster(t, kit.New(t, s.yaml()+"layers: [{name: pace, rules: [{id: gets, checkpoints: [shop/get], limit: {calls: 10, per: 24h, by: agent}}]}]"))
	token := nodes[0].Token("me", "coder")
	race := func(call func(a *kit.Agent) kit.Reply, codes ...string) {
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				if r := call(nodes[i%3].With(token)); r.Err != nil || r.Code() != "" && r.Code() != codes[0] {
					t.Errorf("got %d %s %v", r.Status, r.Body, r.Err)
				}
			})
		}
		callers.Wait()
	}
	race(func(a *kit.Agent) kit.Reply { return a.Invoke(put, input(1), key, "one") }, "in_progress")
	s.WantCalls(1)
	race(func(a *kit.Agent) kit.Reply { return a.Call("shop_put", input(2)) }, "duplicate_suspected")
	s.WantCalls(2)
	held := nodes[0].With(token).Call("shop_put", input(2)).Command()
	race(func(a *kit.Agent) kit.Reply { return a.Do("POST", "/v1/commands/"+held+"/resume", "") }, "in_progress")
	s.WantCalls(3)
	race(func(a *kit.Agent) kit.Reply { return a.Call("shop_get", input(3)) }, "rate_limited")
	s.WantCalls(13)
}

// Each operation of the history is an operator's act or a call, whose output is whether it reached the target.
var authority = porcupine.Model{
	Init: func() any { return "resume" },
	Step: func(state, act, reached any) (bool, any) {
		switch {
		case act == "call":
			return reached == (state == "resume"), state
		case state == "revoke":
			return true, state
		}
		return true, act
	},
}

func TestPauseAndRevokeAreLinearizable(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	nodes := cluster(t, kit.New(t, s.yaml()))
	token := nodes[0].Token("me", "coder")
	var (
		mu      sync.Mutex
		history []porcupine.Operation
		clock   atomic.Int64
		stop    atomic.Bool
		callers sync.WaitGroup
	)
	observe := func(act string, do func(n int)) {
		began := clock.Add(1)
		do(int(began))
		mu.Lock()
		defer mu.Unlock()
		history = append(history, porcupine.Operation{Input: act, Call: began, Return: clock.Add(1)})
	}
	for i := range 6 {
		callers.Go(func() {
			for ; !stop.Load(); time.Sleep(2 * time.Millisecond) {
				observe("call", func(n int) { nodes[i%3].With(token).Invoke([]string{put, "shop/get@1"}[i%2], input(n)) })
			}
		})
	}
	for _, act := range [][]string{{"pause"}, {"resume"}, {"pause", "shop"}, {"resume", "shop"}, {"revoke", "--agent", "coder"}} {
		s.awaitCalls(t, 1)
		observe(act[0], func(int) { nodes[1].Must(act...) })
		from := clock.Load()
		kit.Eventually(t, "calls follow", func() bool { return clock.Load() > from+60 })
	}
	stop.Store(true)
	callers.Wait()

	reached := map[string]bool{}
	for _, call := range s.Calls() {
		reached[kit.Raw(call.Arguments, "n")] = true
	}
	for i, operation := range history {
		history[i].Output = reached[strconv.FormatInt(operation.Call, 10)]
	}
	if !porcupine.CheckOperations(authority, history) {
		t.Errorf("no order of these %d operations explains which calls reached the target", len(history))
	}
}

func TestNothingRunsWhileTheDatabaseIsStopped(t *testing.T) {
	t.Parallel()
	database, s := testenv.Postgres(t), newShop(t)
	g := kit.New(t, s.yaml())
	g.Store = database.URL
	nodes := cluster(t, g)
	a := g.Agent("me", "coder")
	for i, node := range nodes {
		node.With(a.Token).Invoke(put, input(i)).Want(200, "")
	}
	slow := later(func() kit.Reply { return a.Invoke(put, `{"n":9,"mode":"slow"}`, key, "slow") })
	s.awaitCalls(t, 4)

	database.Stop()
	for _, node := range nodes {
		wantOutage(t, node.With(a.Token))
	}
	s.release()
	(<-slow).Want(504, "indeterminate") // not acknowledged, since it is not on disk
	s.WantCalls(4)

	database.Start()
	for i, node := range nodes {
		kit.Eventually(t, "the node recovers", func() bool {
			return node.With(a.Token).Invoke(put, input(10+i), key, fmt.Sprint("after", i)).Status == 200
		})
	}
	kit.Contains(t, awaitStatus(t, a, "slow", "succeeded").Body, "receipt for 9")
	s.WantCalls(7)
}

func wantOutage(t *testing.T, a *kit.Agent) {
	t.Helper()
	for _, checkpoint := range []string{put, "shop/get@1"} {
		if r := a.Invoke(checkpoint, input(99)).Want(503, "unavailable"); r.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	if ready, alive := a.Do("GET", "/readyz", "").Status, a.Do("GET", "/healthz", "").Status; ready != 503 || alive != 200 {
		t.Errorf("/readyz gives %d and /healthz %d", ready, alive)
	}
}

func TestOnlyADeadNodesCommandsBecomeIndeterminate(t *testing.T) {
	s, g, a := start(t)
	doomed := elsewhere(t, g)
	alive := later(func() kit.Reply { return a.Invoke(put, `{"n":1,"mode":"slow"}`, key, "alive") })
	lost := later(func() kit.Reply { return doomed.With(a.Token).Invoke(put, `{"n":2,"mode":"slow"}`, key, "lost") })
	s.awaitCalls(t, 2)
	g.Peer()
	watcher := elsewhere(t, g).With(a.Token)
	wantStatus(t, byKey(watcher, "alive"), "running", "")
	wantStatus(t, byKey(watcher, "lost"), "running", "")

	doomed.Kill()
	<-lost
	awaitStatus(t, watcher, "lost", "indeterminate")
	wantStatus(t, byKey(watcher, "alive"), "running", "")
	unknown := watcher.Invoke(put, `{"n":2,"mode":"slow"}`, key, "lost").Want(504, "indeterminate").Command()

	// The tree of a trace tells what is true of each, though later records say less or something else.
	tree := func(command string) string { return g.Must("audit", "trace", "--json", command) }
	kit.Contains(t, tree(watcher.Invoke(put, `{"n":1,"mode":"slow"}`, key, "alive").Want(409, "in_progress").Command()), `"outcome":"allowed"`)
	kit.Contains(t, tree(unknown), `"outcome":"indeterminate"`, `"path":["agent:coder","http"]`, `"resources":["shop"]`)
	g.Must("command", "settle", unknown, "succeeded")
	kit.Contains(t, tree(unknown), `"outcome":"succeeded","code":"settled"`)
	s.release()
	(<-alive).Want(200, "")
	s.WantCalls(2)
}
