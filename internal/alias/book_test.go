package alias

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store/storetest"
	"github.com/postern/postern/internal/testenv"
)

var me = Owner{"me", "shop"}

func addresses(b *Book, from, n int) []disclosure.Held {
	held := make([]disclosure.Held, n)
	for i := range held {
		held[i] = disclosure.Held{Record: fmt.Sprint("customers/", from+i), Field: "email", Value: fmt.Appendf(nil, `"c%d@mail.example"`, from+i)}
		held[i].Alias = b.Name(me, held[i])
	}
	return held
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAListCostsOneCommit(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		s, faults := storetest.Open(t, location)
		keys := keyring.New([32]byte{1})
		b := New(s, keys)
		held := addresses(b, 0, 1007)

		faults.Inject(storetest.Fault{Match: "COMMIT", Skip: 1})
		must(t, b.Keep(t.Context(), me, append(held, held...)))
		must(t, b.Keep(t.Context(), me, held)) // known, so it needs none
		more := addresses(b, 2000, 1)
		if b.Keep(t.Context(), me, more) == nil {
			t.Fatal("the second commit, which fails, was not this one")
		}
		must(t, b.Keep(t.Context(), me, more))

		for _, want := range append(more, held[0], held[1006]) {
			got, _, err := New(s, keys).lookup(t.Context(), me, want.Alias)
			if err != nil || fmt.Sprint(got) != fmt.Sprint(&want) {
				t.Errorf("got %v, %v, want %v", got, err, want)
			}
		}

		for _, age := range []time.Duration{Lifetime - time.Hour, Lifetime + time.Hour} {
			must(t, b.Sweep(t.Context(), time.Now().Add(age)))
			if _, exists, err := b.lookup(t.Context(), me, held[0].Alias); err != nil || exists != (age < Lifetime) {
				t.Errorf("after %v: exists is %v, %v", age, exists, err)
			}
		}
	})
}

func TestApproverSeesTheLatestValue(t *testing.T) {
	b := New(testenv.Open(t))
	for _, value := range []string{`"A"`, `"B"`, `"A"`} {
		must(t, b.Keep(t.Context(), me, []disclosure.Held{{Record: "customers/1", Field: "legal", Value: []byte(value)}}))
		if got, err := b.ForApprover(t.Context(), me, "customers/1"); err != nil || len(got) != 1 || string(got[0].Value) != value {
			t.Errorf("got %v, %v, want %s", got, err, value)
		}
	}
	if got, err := b.ForApprover(t.Context(), Owner{"lead", "shop"}, "customers/1"); err != nil || got != nil {
		t.Errorf("another account got %v, %v", got, err)
	}
}

func TestOneValueHasOneAlias(t *testing.T) {
	b := New(nil, keyring.New([32]byte{1}))
	name := func(value string) string { return b.Name(me, disclosure.Held{Value: []byte(value)}) }
	if name(`"é@a"`) != name(`"\u00e9@a"`) || name(`"é@a"`) == name(`"e@a"`) {
		t.Error("an alias must follow the value, and not its spelling")
	}
}
