package store

import (
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestReadBackIsNeverWrong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const me = 0
		var c commits
		for _, writer := range rapid.SliceOf(rapid.Uint64Range(me, 40)).Draw(t, "before") {
			c = c.with(writer)
		}
		number, want := c.last()+1, ErrNotStored
		if rapid.Bool().Draw(t, "stored") {
			c, want = c.with(me), nil
		}
		earlier := c
		others := map[uint64]bool{}
		for _, writer := range rapid.SliceOfN(rapid.Uint64Range(1, 40), 0, 100).Draw(t, "after") {
			c, others[writer] = c.with(writer), true
		}
		if c.lacks(earlier) {
			t.Fatal("a list that only grew is taken for another history")
		}
		if got := c.outcome(me, number); !errors.Is(got, want) && (!errors.Is(got, ErrUnknown) || len(others) < commitsKept) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
