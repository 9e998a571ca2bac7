package reliability

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// TestCrashes kills the server at random moments under retrying load, and checks the outcome against the target's own
// ledger. POSTERN_TEST_KILLS sets how often.
func TestCrashes(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("POSTERN_TEST_KILLS"), "20"))
	if err != nil {
		t.Fatal(err)
	}
	s := newShop(t)
	store := testenv.Store(t)
	if strings.HasPrefix(store, "postgres") {
		store = testenv.Postgres(t).URL // one that syncs its commits
	}
	g := kit.New(t, kit.AllowAll+"services: {shop: {mcp: "+s.HTTP()+", checkpoints: {put: {resource: 'n/{n}'}}}}\nlimits: {duplicate_window: 24h}")
	g.Store = store
	g.Pin()
	g.Start()
	a := g.Agent("me", "coder")

	var (
		stop    atomic.Bool
		last    atomic.Int64
		told    sync.Map // n to the answer that ended its retries
		callers sync.WaitGroup
	)
	for range 8 {
		callers.Go(func() {
			for !stop.Load() {
				n := int(last.Add(1))
				for deadline := time.Now().Add(kit.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
					if r := attempt(a, n); r.Err == nil && isFinal(r.Code()) {
						told.Store(n, r)
						break
					}
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(1, uint64(kills)))
	for kill := range kills {
		if kill%5 > 0 { // every fifth one strikes while the server is starting up
			s.awaitCalls(t, len(s.Calls())+1)
		}
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		g.Kill()
		g.Listen()
	}
	stop.Store(true)
	callers.Wait()

	ran, decided, outcomes := map[string]int{}, map[string]int{}, map[string]any{}
	for _, call := range s.Calls() {
		ran["n/"+kit.Raw(call.Arguments, "n")]++
	}
	for _, record := range g.Audit("--checkpoint", put) {
		if record["kind"] == "outcome" {
			outcomes[record["command"].(string)] = record["outcome"]
		} else if record["action"] == "invoke" && record["outcome"] == "allowed" {
			decided[record["resources"].([]any)[0].(string)]++
		}
	}
	answers := map[string]int{}
	for n := 1; n <= int(last.Load()); n++ {
		resource := fmt.Sprint("n/", n)
		if ran[resource] > min(1, decided[resource]) {
			t.Errorf("%s ran %d times, with %d decisions", resource, ran[resource], decided[resource])
		}
		answer, ok := told.Load(n)
		if !ok {
			t.Fatalf("%s never got an answer", resource)
		}
		r := answer.(kit.Reply)
		answers[cmp.Or(r.Code(), "succeeded")]++
		switch {
		case r.Code() == "":
			stored := a.Do("GET", "/v1/commands/"+r.Command(), "")
			if n%3 == 0 {
				stored = byKey(a, strconv.Itoa(n))
			}
			if ran[resource] != 1 || stored.Text() != fmt.Sprint("receipt for ", n) || outcomes[stored.Command()] != "succeeded" {
				t.Errorf("%s was acknowledged, ran %d times, and is now %s", resource, ran[resource], stored.Body)
			}
		case r.Code() == "indeterminate" && outcomes[r.Command()] != "indeterminate":
			t.Errorf("%s is indeterminate, but its outcome record says %v", resource, outcomes[r.Command()])
		}
	}
	if running := g.Must("command", "list", "--status", "running", "--json"); running != "" {
		t.Errorf("still running: %s", running)
	}
	if answers["succeeded"] == 0 || answers["indeterminate"]+answers["duplicate_suspected"] == 0 {
		t.Error("the kills missed the calls")
	}
	t.Logf("%d kills, %d writes, %d executions, answers %v; %s", kills, last.Load(), len(s.Calls()), answers, g.Must("audit", "verify"))
}

// attempt sends write n with a key over MCP, with a key over HTTP, or with none.
func attempt(a *kit.Agent, n int) kit.Reply {
	switch n % 3 {
	case 0:
		return a.MCP("tools/call", fmt.Sprintf(`{"name":"shop_put","arguments":%s,"_meta":{"postern/request-key":"%d"}}`, input(n), n))
	case 1:
		return a.Invoke(put, input(n), key, strconv.Itoa(n))
	default:
		return a.Invoke(put, input(n))
	}
}

func isFinal(code string) bool {
	return code == "" || code == "indeterminate" || code == "duplicate_suspected"
}
