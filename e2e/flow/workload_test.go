package flow

import (
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
)

// Tokens are issued as the token endpoint does once it has verified an assertion.
func TestAWorkloadCannotShedLabels(t *testing.T) {
	r := start(t, "")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	h, err := home.Open(t.Context(), home.Options{Config: r.Config, Store: r.Store})
	must(err)
	defer func() { must(h.Close()) }()
	next := func() *kit.Agent {
		tokens, err := h.Identity.Workload(t.Context(), identity.Terms{Account: "me", Agent: "job"}, time.Hour)
		must(err)
		return r.With(tokens.Access)
	}
	readTicket(next())
	readPrivate(next())
	r.stops(next(), "out.example")

	must(h.Store.Write(t.Context(), func(tx *store.Tx) error { // a day passes
		tx.Bump()
		_, err := tx.Exec(`UPDATE delegations SET expires = created WHERE agent = 'job'`)
		return err
	}))
	r.stops(next(), "out.example")

	r.Must("revoke", "--agent", "job")
	flow.Sweep(h.Store)
	r.stops(next(), "out.example")
	flow.Sweep(h.Store)
	r.stops(next(), "out.example")
	var holders int
	must(h.Store.QueryRow(t.Context(), `SELECT COUNT(DISTINCT delegation) FROM reads`).Scan(&holders))
	if holders != 1 {
		t.Fatalf("%d delegations hold reads after the sweep", holders)
	}
}
