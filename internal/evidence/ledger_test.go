package evidence

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// fixture is a ledger with one open session.
type fixture struct {
	*Ledger
	t       testing.TB
	session *Session
}

func newFixture(t testing.TB) *fixture {
	s, keys := testenv.Open(t)
	f := &fixture{Ledger: NewLedger(s, keys), t: t}
	_, err := audit.Open(t.Context(), s, keys)
	f.check(err)
	f.write(func(tx *store.Tx) (err error) {
		f.session, err = Attend(tx, Session{Delegation: "dlg", Account: "me", Agent: "coder", Expires: tx.Now().Add(time.Hour)}, time.Hour)
		return err
	})
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) write(job func(*store.Tx) error) {
	f.t.Helper()
	f.check(f.store.Write(f.t.Context(), job))
}

func inFinance(name string) *policy.Account {
	return &policy.Account{ID: name, Groups: []string{"finance"}}
}

func (f *fixture) call() *Call {
	return &Call{
		Terms: Terms{Need: policy.Requirement{Confirm: true}, Binding: Binding{
			Command: command.NewID(time.Now()), Checkpoint: "shop/refund@1", Digest: newID(""), Resources: []resource.Resource{{ID: "orders/7"}},
			Route: Route{Account: "me", Agent: "coder", Delegation: "dlg", Session: f.session.ID, Path: []string{"agent:coder", "mcp"}, Class: "internal"},
		}},
		Input: []byte("{}"), Deadline: f.session.Expires, MaxPending: 1 << 20, Accounts: inFinance,
	}
}

func (f *fixture) admit(c *Call) (v Verdict) {
	f.t.Helper()
	f.write(func(tx *store.Tx) (err error) {
		v, err = f.Admit(tx, c)
		return err
	})
	return v
}

func (f *fixture) confirm(a *Approval, standing *Standing) {
	f.t.Helper()
	f.write(func(tx *store.Tx) error {
		c := &Challenge{ID: newID("chl_"), Account: "me", Scope: []byte("scope"), Strength: policy.Passkey, Deadline: tx.Now().Add(time.Minute)}
		if err := Prove(tx, c); err != nil {
			return err
		}
		return f.Cast(tx, a, c, standing, inFinance)
	})
}

func TestAnyChangeEndsAnApprovalAndItsGrantsForGood(t *testing.T) {
	f := newFixture(t)
	for reason, change := range map[string]func(*Call){
		"version_changed":        func(c *Call) { c.Checkpoint = "shop/refund@2" },
		"input_changed":          func(c *Call) { c.Digest = "other" },
		"resource_changed":       func(c *Call) { c.Resources = []resource.Resource{{ID: "orders/7", Subtree: true}} },
		"session_changed":        func(c *Call) { c.Session = "other" },
		"path_changed":           func(c *Call) { c.Target = "other" },
		"classification_changed": func(c *Call) { c.Class = "secret" },
		"policy_asks_more":       func(c *Call) { c.Need.SingleUse = true },
	} {
		asked := f.call()
		f.confirm(f.admit(asked).Waits, &Standing{Checkpoints: []string{asked.Checkpoint}, Subtree: "orders"})
		changed := *asked
		change(&changed)
		for _, c := range []*Call{&changed, asked} {
			if v := f.admit(c); v.Runs || v.Ended.State != Invalidated || v.Ended.Reason != reason {
				t.Fatalf("%s: %+v", reason, v)
			}
		}
		if f.admit(f.call()).Runs {
			t.Fatalf("%s: the standing grant lives on", reason)
		}
	}
}

func TestWritingToTheDatabaseForgesNoApproval(t *testing.T) {
	f := newFixture(t)
	granted, other := f.call(), f.call()
	f.confirm(f.admit(granted).Waits, nil)
	id := f.admit(other).Waits.ID
	f.write(func(tx *store.Tx) error {
		if _, err := tx.Exec(`UPDATE approvals SET state = 'approved'`); err != nil {
			return err
		}
		_, err := tx.Exec(`UPDATE grants SET approval = $1`, id)
		return err
	})
	if f.admit(other).Runs {
		t.Fatal("a call ran on the grant of another")
	}
}

func TestChallengeIsRefusedAfterItsDeadline(t *testing.T) {
	f := newFixture(t)
	if f.store.Write(t.Context(), func(tx *store.Tx) error {
		return Prove(tx, &Challenge{ID: "late", Scope: []byte("s"), Deadline: tx.Now()})
	}) == nil {
		t.Fatal("it was proven")
	}
}

func TestSweepEndsWhatHasLapsedAndThenForgetsIt(t *testing.T) {
	f := newFixture(t)
	lapsed, used := f.call(), f.call()
	lapsed.Deadline = time.Now()
	f.admit(lapsed)
	f.confirm(f.admit(used).Waits, nil)
	rows := func() (counts string) {
		for _, table := range []string{"sessions", "approvals", "approval_inputs", "approval_waits", "grants"} {
			var n int
			f.check(f.store.QueryRow(t.Context(), `SELECT COUNT(*) FROM `+table).Scan(&n))
			counts += fmt.Sprint(n)
		}
		return counts
	}
	epoch, err := f.store.Epoch(t.Context())
	f.check(err)
	f.check(f.Sweep(t.Context(), epoch, 0, 0))
	if !f.admit(used).Runs || rows() != "12201" {
		t.Fatalf("while an approval was open, the sweep left %s", rows())
	}
	f.check(f.Sweep(t.Context(), epoch, 0, 0))
	if rows() != "00000" {
		t.Fatalf("the sweep left %s", rows())
	}
}

func TestInboxPagesNewestFirst(t *testing.T) {
	f := newFixture(t)
	f.fill(5)
	var before string
	for _, want := range []int{2, 2, 1, 0} {
		inbox, err := f.Inbox(t.Context(), inFinance("lead"), before, 2)
		f.check(err)
		if inbox.Total != 5 || len(inbox.Approvals) != want {
			t.Fatalf("a page holds %d of %d", len(inbox.Approvals), inbox.Total)
		}
		for _, a := range inbox.Approvals {
			if before != "" && a.ID >= before {
				t.Fatalf("%s follows %s", a.ID, before)
			}
			before = a.ID
		}
	}
}

// fill asks finance for n approvals.
func (f *fixture) fill(n int) {
	f.write(func(tx *store.Tx) error {
		for i := range n {
			c := f.call()
			c.Agent, c.Need.Approvals = fmt.Sprint("agent", i/100), []policy.Approval{{Stages: []policy.Stage{{By: []string{"group:finance"}, Quorum: 1}}}}
			if _, err := f.Admit(tx, c); err != nil {
				return err
			}
		}
		return nil
	})
}
