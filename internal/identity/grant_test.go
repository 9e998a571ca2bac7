package identity

import (
	"errors"
	"testing"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSweepEndsOnlyWhatHasExpired(t *testing.T) {
	s, ring := testenv.Open(t)
	ctx, dir, terms := t.Context(), NewDirectory(s, nil), Terms{Account: "me", Agent: "coder"}
	must(audit.Open(ctx, s, ring))
	consent := func() (*Delegation, string) {
		code := must(dir.Consent(ctx, terms, Code{}, "me", func(*store.Tx) error { return nil }))
		d, _, err := dir.ByCode(ctx, code)
		return must(d, err), code
	}
	abandoned, late := consent()
	used, code := consent()
	old := must(dir.Redeem(ctx, used, code, time.Minute))
	_, static, err := dir.Delegate(ctx, terms, "me")
	must(0, errors.Join(err, s.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE oauth_codes SET expires = 1 WHERE used = 0`)
		must(tx.Exec(`UPDATE tokens SET expires = 1 WHERE expires > 0`))
		return err
	})))
	fresh := must(dir.Rotate(ctx, used, old.Refresh, time.Minute))
	if _, err := dir.Redeem(ctx, abandoned, late, time.Minute); !errors.Is(err, ErrEnded) {
		t.Errorf("an expired code gave %v", err)
	}
	if Holder(old.Access) != Holder(fresh.Access) || Holder(fresh.Access) == Holder(static) {
		t.Error("a holder is not its delegation")
	}

	must(0, dir.Sweep(ctx))
	if state := must(dir.List(ctx, Selection{ID: abandoned.ID}))[0].State(time.Now()); state != "revoked" {
		t.Errorf("a delegation that no client came for is %s", state)
	}
	if _, err := dir.ByToken(ctx, HashToken(old.Access)); !errors.Is(err, ErrNoDelegation) {
		t.Errorf("a long expired token gave %v", err)
	}
	for _, token := range []string{static, fresh.Access} {
		if !must(dir.ByToken(ctx, HashToken(token))).Active(time.Now()) {
			t.Error("a live token was ended")
		}
	}
}
