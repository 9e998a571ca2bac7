package audit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLog(t testing.TB, location, dir string) *Log {
	s, ring := testenv.OpenAt(t, location, dir)
	l, err := Open(t.Context(), s, ring)
	must(t, err)
	return l
}

// sample is record i of a log with one record a second, and a decision and an outcome for each command.
func sample(i int) *Record {
	call := i / 2
	r := &Record{
		Kind: Decision, Time: epoch.Add(time.Duration(i) * time.Second), Action: "invoke", Outcome: "allowed",
		Command: fmt.Sprintf("cmd_%022d", call), Trace: fmt.Sprintf("%032x", call),
		Account: []string{"me", "lead", "auditor"}[call%3], Agent: fmt.Sprint("agent-", call%5), Delegation: "dlg_0123456789abcdef",
		Path: []string{"agent:coder", "mcp", "shop"}, Service: "shop", Instance: "shop-1.0", Checkpoint: fmt.Sprint("shop/refund@", 1+call%2),
		Revision: 3, Resources: []string{fmt.Sprintf("customers/%d/orders/%d", call%100, call)},
		Digest: strings.Repeat("d", 43), Mode: "automatic", Node: "node-1",
	}
	if i%2 == 1 {
		r.Kind, r.Outcome = Outcome, "succeeded"
	} else if call%21 == 0 {
		r.Outcome = "denied"
	}
	return r
}

// fill appends samples from..to, each commit holding per of them.
func fill(t testing.TB, l *Log, from, to, per int) {
	for ; from < to; from += per {
		must(t, l.store.Write(t.Context(), func(tx *store.Tx) error {
			for i := from; i < min(from+per, to); i++ {
				Append(tx, sample(i))
			}
			return nil
		}))
	}
}

func search(t testing.TB, l *Log, f Filter) (entries []Entry) {
	for e, err := range l.Search(t.Context(), f) {
		must(t, err)
		entries = append(entries, e)
	}
	return entries
}

func intact(t testing.TB, l *Log, head []byte) *Report {
	t.Helper()
	var options VerifyOptions
	if head != nil {
		options.Heads = [][]byte{head}
	}
	r, err := l.Verify(t.Context(), options)
	if err != nil || len(r.Damage) > 0 {
		t.Fatalf("verify: %v, %v", r, err)
	}
	return r
}

func FuzzLine(f *testing.F) {
	f.Add("a|b\tc\n%2C,", "tag|1\t2\tdecision|salt|me\t\t\t\t\ta,\t\tk,v,")
	f.Add("\x00é\u202e", "||||||")
	f.Fuzz(func(t *testing.T, text, stored string) {
		junk := splitLine(0, stored)
		junk.entry()
		junk.appendLeaf(nil)
		newSummarizer().add([]line{junk})
		if len(text) > maxText || !utf8.ValidString(text) {
			return
		}
		want := Record{Time: epoch, Revision: 7, Path: []string{text, ""}, Resources: []string{text}, Detail: map[string]string{text: text}}
		public, personal := want.public(), want.personal()
		for i, field := range slices.Concat(public[:], personal[:]) {
			*field = strings.Repeat(text, (i+len(text))%2)
		}
		encoded := strings.TrimSuffix(string(encode(nil, &want, epoch.UnixMilli())), "\n")
		ln := splitLine(0, "tag|"+strings.Replace(encoded, "|", "|salt|", 1))
		if got := ln.record(); !reflect.DeepEqual(got, want) || strings.Contains(encoded, "\n") {
			t.Fatalf("got %+v from %q", got, encoded)
		}
	})
}

func TestEveryFieldIsKeptAndBounded(t *testing.T) {
	l := openLog(t, testenv.Store(t), t.TempDir())
	want, huge := *sample(0), strings.Repeat("é\n", 1<<16)
	want.Detail = map[string]string{"name": "value"}
	flood := Record{Resources: slices.Repeat([]string{huge}, 1000), Path: slices.Repeat([]string{huge}, 1000)}
	for i := range reflect.TypeFor[Record]().NumField() {
		if field := reflect.ValueOf(&want).Elem().Field(i); field.Kind() == reflect.String {
			field.SetString(fmt.Sprint("field ", i))
			reflect.ValueOf(&flood).Elem().Field(i).SetString(huge)
		}
	}
	must(t, l.store.Write(t.Context(), func(tx *store.Tx) error { Append(tx, &want); Append(tx, &flood); return nil }))
	got := search(t, l, Filter{})
	if !reflect.DeepEqual(got[0].Record, want) || len(got[0].Ancestry) != 4 || !got[0].Originator.Verified {
		t.Errorf("got %+v", got[0])
	}
	if size := len(encode(nil, &flood, 0)); size > 200<<10 || !strings.HasSuffix(got[1].Declared, "…") ||
		got[1].Detail["resources_omitted"] != fmt.Sprint(1000-len(got[1].Resources)) {
		t.Errorf("a flood takes %d bytes and has the detail %v", size, got[1].Detail)
	}
	intact(t, l, nil)
}

func TestTreeAgreesWithTlog(t *testing.T) {
	var ours tree
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n := range int64(blockSize + 50) {
		if want, err := tlog.TreeHash(n, reader); err != nil || ours.root() != want {
			t.Fatalf("size %d: %v, want %v (%v)", n, ours.root(), want, err)
		}
		ln := splitLine(n, fmt.Sprint("tag|", n, "|salt|me"))
		hashes, err := tlog.StoredHashes(n, ln.appendLeaf(nil), reader)
		must(t, err)
		stored = append(stored, hashes...)
		ours.add(new(hasher).hash(&ln))
	}
}

func TestNodesShareOneLogThatVerifiesMeanwhile(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, location string) {
		dir := t.TempDir()
		var wg sync.WaitGroup
		for range 3 {
			node := openLog(t, location, dir)
			wg.Go(func() { fill(t, node, 0, 1000, 25) })
			wg.Go(func() {
				_ = node.store.Write(t.Context(), func(tx *store.Tx) error { Append(tx, sample(0)); return errors.New("no") })
			})
		}
		l := openLog(t, location, dir)
		for range 5 {
			head, err := l.Head(t.Context())
			must(t, err)
			intact(t, l, head)
		}
		wg.Wait()
		if r := intact(t, l, nil); r.Checked != 3000 {
			t.Fatalf("%d records, want 3000", r.Checked)
		}
	})
}

func TestSearchAgreesWithAScan(t *testing.T) {
	const size = 3*blockSize + 100
	l := openLog(t, testenv.Store(t), t.TempDir())
	fill(t, l, 0, size, 301)
	all := search(t, l, Filter{})
	rapid.Check(t, func(rt *rapid.T) {
		index := rapid.IntRange(0, size-1)
		pick := func(name string, values ...string) string {
			return rapid.SampledFrom(append([]string{"", "", "", ""}, values...)).Draw(rt, name)
		}
		r := all[index.Draw(rt, "like")]
		f := Filter{
			Account: pick("account", r.Account, "me"), Agent: pick("agent", r.Agent), Outcome: pick("outcome", r.Outcome, "denied"),
			Checkpoint: pick("checkpoint", r.Checkpoint, "shop/refund"), Command: pick("command", r.Command), Trace: pick("trace", r.Trace),
			Resource: pick("resource", r.Ancestry...), Kind: Kind(pick("kind", string(r.Kind))),
			Since: all[index.Draw(rt, "since")].Time, Until: epoch.Add(time.Duration(size-index.Draw(rt, "until")) * time.Second),
			From: int64(index.Draw(rt, "from")), To: int64(size - index.Draw(rt, "to")),
			Newest: rapid.Bool().Draw(rt, "newest"), Limit: rapid.IntRange(0, 50).Draw(rt, "limit"),
		}
		is := func(want string, have ...string) bool { return want == "" || slices.Contains(have, want) }
		var want, got []int64
		for _, e := range all {
			if is(f.Account, e.Account) && is(f.Agent, e.Agent) && is(f.Outcome, e.Outcome) && is(f.Checkpoint, e.Checkpoint, "shop/refund") &&
				is(f.Command, e.Command) && is(f.Trace, e.Trace) && is(f.Resource, e.Ancestry...) && is(string(f.Kind), string(e.Kind)) &&
				!e.Time.Before(f.Since) && e.Time.Before(f.Until) && e.Index >= f.From && e.Index < f.To {
				want = append(want, e.Index)
			}
		}
		if f.Newest {
			slices.Reverse(want)
		}
		if f.Limit > 0 {
			want = want[:min(len(want), f.Limit)]
		}
		for _, e := range search(t, l, f) {
			got = append(got, e.Index)
		}
		if !slices.Equal(got, want) {
			rt.Fatalf("got %v, want %v", got, want)
		}
	})

	buckets, err := l.Activity(t.Context(), epoch.Add(time.Minute), 40*time.Minute, 2)
	must(t, err)
	for _, e := range all[60:] {
		buckets[(e.Index-60)/2400].Outcomes[e.Outcome]--
	}
	for _, b := range buckets {
		if !reflect.DeepEqual(b.Outcomes, map[string]int{"allowed": 0, "denied": 0, "succeeded": 0}) {
			t.Errorf("the counts from %v are off by %v", b.Start, b.Outcomes)
		}
	}
}

func TestCrowdedBlockHidesNothing(t *testing.T) {
	l := openLog(t, testenv.Store(t), t.TempDir())
	must(t, l.store.Write(t.Context(), func(tx *store.Tx) error {
		for i := range blockSize {
			r := sample(i)
			for j := range 80 {
				r.Resources = append(r.Resources, fmt.Sprint("files/", i, "/", j))
			}
			Append(tx, r)
		}
		return nil
	}))
	for _, i := range []int{0, 500, blockSize - 1} {
		if found := search(t, l, Filter{Resource: fmt.Sprint("files/", i, "/79")}); len(found) != 1 {
			t.Errorf("record %d was found %d times", i, len(found))
		}
	}
	intact(t, l, nil)
}

// Logs that are already stored must go on verifying, so neither a line nor a summary may change by accident.
func TestFormatIsFrozen(t *testing.T) {
	text := string(encode(nil, sample(0), 1))
	s := newSummarizer()
	s.add([]line{splitLine(0, "tag|"+strings.Replace(strings.TrimSuffix(text, "\n"), "|", "|salt|", 1))})
	if got := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, text, s.summary(0, nil)))); got != "82556540ad0541f47dcc4e2e29eaa53cf6188f6c4ed479083937d1ad13a3438c" {
		t.Fatalf("the format changed: %s", got)
	}
}
