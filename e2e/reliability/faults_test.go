package reliability

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/store/storetest"
)

// Each statement of a write's two commits fails in turn: not stored or stored, and with the database there to be asked
// afterwards or gone. The server runs in this process, since the binary has no way to inject a fault.
func TestStoreFaults(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	g := kit.New(t, s.yaml())
	g.Pin()
	g.Apply()
	token := g.Token("me", "coder")
	paths, _ := home.Locate(home.Options{Config: g.Config, Store: g.Store})
	faulty, faults := storetest.Open(t, g.Store)
	h, err := home.On(t.Context(), paths, faulty)
	if err != nil {
		t.Fatal(err)
	}
	node, err := server.Start(t.Context(), h, server.Options{Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = node.Shutdown(time.Minute) }()
	g.URL = node.URL()
	a := g.With(token)

	n, first := 0, map[string]int{}
	for _, statement := range []storetest.Fault{
		{Match: "BEGIN"}, {Match: "FROM head"}, {Match: "WHERE request_key"}, {Match: "INSERT INTO commands"}, {Match: "audit_batches"}, {Match: "UPDATE head"}, {Match: "COMMIT"},
		{Match: "BEGIN", Skip: 1}, {Match: "UPDATE commands"}, {Match: "audit_batches", Skip: 1}, {Match: "UPDATE head", Skip: 1}, {Match: "COMMIT", Skip: 1},
	} {
		for way := range 4 {
			n++
			fault, name := statement, fmt.Sprint("k", n)
			fault.Stored, fault.Down = way&1 > 0, way&2 > 0
			faults.Inject(fault)
			r := a.Invoke(put, input(n), key, name)
			first[r.Code()]++
			if r.Code() == "unavailable" {
				s.WantCalls(n - 1)
			}
			faults.Inject(storetest.Fault{Match: "no such statement"})
			faults.Down(false)
			kit.Eventually(t, fmt.Sprintf("a retry after %+v succeeds", fault), func() bool {
				r = a.Invoke(put, input(n), key, name)
				return r.Status == 200
			})
			s.WantCalls(n)
			if records, err := recordsOf(t, h, r.Command()); err != nil || records != "allowed succeeded " {
				t.Errorf("after %+v the records are %q, %v", fault, records, err)
			}
		}
	}
	if first[""] == 0 || first["unavailable"] == 0 || first["indeterminate"] == 0 {
		t.Errorf("the faults did not bring out every answer: %v", first)
	}
	g.Must("audit", "verify")
}

func recordsOf(t *testing.T, h *home.Home, command string) (outcomes string, err error) {
	for entry, err := range h.Log.Search(t.Context(), audit.Filter{Command: command}) {
		if err != nil {
			return "", err
		}
		if entry.Action == "invoke" && entry.Outcome != "denied" {
			outcomes += entry.Outcome + " "
		}
	}
	return outcomes, nil
}
