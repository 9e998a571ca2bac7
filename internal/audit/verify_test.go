package audit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

type tamper func(*store.Tx) error

func statement(query string, args ...any) tamper {
	return func(tx *store.Tx) error {
		if rows, err := tx.Exec(query, args...); err != nil || rows == 0 {
			return fmt.Errorf("%s changed %d rows: %w", query, rows, err)
		}
		return nil
	}
}

func editRow(start int, edit func(lines []string) []string) tamper {
	return func(tx *store.Tx) error {
		var row []byte
		if err := tx.QueryRow(`SELECT records FROM audit_batches WHERE start = $1`, start).Scan(&row); err != nil {
			return err
		}
		row = []byte(strings.Join(edit(slices.Collect(strings.Lines(string(row)))), ""))
		return statement(`UPDATE audit_batches SET records = $1 WHERE start = $2`, row, start)(tx)
	}
}

// damageOf verifies the log as tampered with, and rolls the tampering back.
func damageOf(t testing.TB, l *Log, change tamper) (damage []string) {
	v := &verifier{log: l, hasher: hasher{tags: l.tags}}
	err := l.store.Write(t.Context(), func(tx *store.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		if err := v.run(t.Context(), tx.Reader()); err != nil {
			return err
		}
		return context.Canceled
	})
	if err != context.Canceled {
		t.Fatal(err)
	}
	for _, d := range v.Damage {
		damage = append(damage, d.String())
	}
	return damage
}

func TestVerifySaysWhere(t *testing.T) {
	replace := func(from, to string) tamper {
		return editRow(100, func(s []string) []string { s[3] = strings.Replace(s[3], from, to, 1); return s })
	}
	const summary = "records 0 to 1023: intact, but their summary, which searches rely on, was changed or deleted"
	const moved = ": reordered or copied: found in another record's place"
	testenv.EachStore(t, func(t *testing.T, location string) {
		l := openLog(t, location, t.TempDir())
		fill(t, l, 0, 1200, 100)
		for _, c := range []struct {
			change tamper
			want   string
		}{
			{replace("succeeded", "failed"), "record 103: edited"},
			{replace("|me\t", "|lead\t"), "record 103: edited"},
			{editRow(100, func(s []string) []string { return slices.Delete(s, 3, 5) }), "records 103 to 104: deleted"},
			{editRow(100, func(s []string) []string { return s[:99] }), "record 199: deleted"},
			{editRow(100, func(s []string) []string { s[3], s[7] = s[7], s[3]; return s }), "record 103" + moved + "; record 107" + moved},
			{editRow(100, func(s []string) []string { s[3] = s[2]; return s }), "record 102" + moved + "; record 103: deleted"},
			{editRow(1100, func(s []string) []string { return append(s, "forged\n") }), "record 1200: edited"},
			{editRow(100, func(s []string) []string {
				ln := splitLine(103, strings.TrimSuffix(s[3], "\n"))
				s[3] = ln.tag + "|" + string(ln.appendLeaf(nil)) + "|1|forged\n"
				return s
			}), "record 103: erased, but not by Postern"},
			{statement(`DELETE FROM audit_batches WHERE start = 0`), "records 0 to 99: deleted"},
			{statement(`DELETE FROM audit_batches WHERE start = 1100`), "records 1100 to 1199: deleted: the log was truncated"},
			{statement(`DELETE FROM audit_batches`), "records 0 to 1199: deleted: the whole log was emptied"},
			{statement(`UPDATE audit_batches SET start = 101 WHERE start = 100`), "records 100 to 200" + moved},
			{statement(`INSERT INTO audit_batches SELECT 9223372036854775807, records FROM audit_batches WHERE start = 0`),
				"records from 9223372036854775807 on: stored past the end that the head gives"},
			{statement(`UPDATE audit_blocks SET earliest = latest`), summary},
			{statement(`UPDATE audit_blocks SET latest = 0`), summary},
			{statement(`UPDATE audit_blocks SET outcomes = ''`), summary},
			{statement(`UPDATE audit_blocks SET terms = hash`), summary},
			{statement(`UPDATE audit_blocks SET hash = terms`), summary},
			{statement(`DELETE FROM audit_blocks`), summary},
			{statement(`INSERT INTO audit_blocks SELECT 1024, 0, 0, outcomes, hash, terms FROM audit_blocks`), "the table audit_blocks holds a summary that Postern did not write"},
			{statement(`UPDATE head SET tree = NULL`), "the head, which holds the log's size and hashes, was changed or emptied"},
			{statement(`INSERT INTO audit_pruned SELECT 1, tree FROM head`), "the mark of where the log was pruned was changed"},
		} {
			if got := strings.Join(damageOf(t, l, c.change), "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		}
		intact(t, l, nil)
	})
}

func TestAnyChangedByteIsFound(t *testing.T) {
	l := openLog(t, testenv.Store(t), t.TempDir())
	fill(t, l, 0, 6, 3)
	_, err := l.Erase(t.Context(), Subject{Account: "me"}, "operator")
	must(t, err)
	batches, err := readBatches(t.Context(), l.store, 0, 1)
	must(t, err)
	for i := range len(batches[0].records) {
		row := []byte(batches[0].records)
		row[i] ^= 1
		want := fmt.Sprint("record ", strings.Count(batches[0].records[:i], "\n"), ":")
		if got := damageOf(t, l, statement(`UPDATE audit_batches SET records = $1 WHERE start = 0`, row)); !strings.Contains(fmt.Sprint(got), want) {
			t.Fatalf("byte %d of %q: %v", i, row, got)
		}
	}
}

func TestDamageIsNotLaundered(t *testing.T) {
	l := openLog(t, testenv.Store(t), t.TempDir())
	fill(t, l, 0, 4, 2)
	must(t, l.store.Write(t.Context(), editRow(0, func(s []string) []string { s[1] = strings.Replace(s[1], "agent-0", "agent-9", 1); return s })))
	if e := search(t, l, Filter{Agent: "agent-9"}); len(e) != 1 || !e[0].Damaged {
		t.Errorf("a listing passed off an edited record: %+v", e)
	}
	if _, err := l.Prove(t.Context(), sample(0).Command); err == nil {
		t.Error("an edited record was proved")
	}
	if n, err := l.Prune(t.Context(), time.Now(), "operator"); err == nil || n != 0 {
		t.Errorf("pruned %d: %v", n, err)
	}
	_, err := l.Erase(t.Context(), Subject{Account: "me"}, "operator")
	if r, _ := l.Verify(t.Context(), VerifyOptions{}); err != nil || fmt.Sprint(r.Damage) != "[record 1: edited]" {
		t.Errorf("after erasure: %v, %v", r.Damage, err)
	}
	if _, err := l.seal(&store.Tx{}, []byte("forged")); err == nil {
		t.Error("a forged head was extended")
	}
}

func TestSavedHeadExposesAnOlderCopy(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, testenv.Store(t), dir)
	fill(t, l, 0, 10, 10)
	old, err := l.head(t.Context(), l.store)
	must(t, err)
	fill(t, l, 10, 20, 10)
	saved, err := l.Head(t.Context())
	must(t, err)
	intact(t, l, append([]byte("\ufeff"), bytes.ReplaceAll(saved, []byte("\n"), []byte("\r\n"))...))

	l.store.Attach(func(*store.Tx, []byte) ([]byte, error) { return old.stamp(l.ring, keyring.TreePurpose), nil })
	must(t, l.store.Write(t.Context(), func(tx *store.Tx) error {
		Append(tx, sample(0))
		return statement(`DELETE FROM audit_batches WHERE start = 10`)(tx)
	}))
	l.store.Attach(l.seal)
	for _, want := range []string{"records 10 to 19: in the saved head but not in the log", "records 0 to 19: not the records that the saved head"} {
		intact(t, l, nil)
		if r, err := l.Verify(t.Context(), VerifyOptions{Heads: [][]byte{saved}}); err != nil || !strings.Contains(fmt.Sprint(r.Damage), want) {
			t.Errorf("%v, %v; want %s", r, err, want)
		}
		fill(t, l, 10, 30, 10)
	}
	if _, err := openLog(t, testenv.Store(t), dir).Verify(t.Context(), VerifyOptions{Heads: [][]byte{saved}}); err == nil {
		t.Error("a new store passed for the old one")
	}
}

func TestErasureLeavesNoTrace(t *testing.T) {
	path := testenv.File(t)
	l := openLog(t, path, t.TempDir())
	fill(t, l, 0, 1200, 100)
	head, err := l.Head(t.Context())
	must(t, err)
	byResource, err := l.Erase(t.Context(), Subject{Resource: "customers/4"}, "operator")
	must(t, err)
	if byResource != 12 || len(search(t, l, Filter{Resource: "customers/42"})) != 12 {
		t.Errorf("erased %d records of customers/4, want 12 and none of customers/42", byResource)
	}
	byAccount, err := l.Erase(t.Context(), Subject{Account: "auditor"}, "operator")
	must(t, err)
	if r := intact(t, l, head); r.Erased != byResource+byAccount || byAccount != 396 {
		t.Errorf("%d erased by account, %d in all", byAccount, r.Erased)
	}
	if e := search(t, l, Filter{Command: sample(4).Command})[0]; !e.Erased || e.Damaged || e.Account != "" || e.Checkpoint == "" {
		t.Errorf("an erased record reads %+v", e)
	}
	for _, file := range []string{path, path + "-wal"} {
		if raw, err := os.ReadFile(file); err != nil || bytes.Contains(raw, []byte("auditor")) || bytes.Contains(raw, []byte("customers/4/")) {
			t.Errorf("%s still holds what was erased (%v)", file, err)
		}
	}
}

func TestProofsSurvivePruning(t *testing.T) {
	const size = 4*blockSize + 300
	testenv.EachStore(t, func(t *testing.T, location string) {
		l := openLog(t, location, t.TempDir())
		fill(t, l, 0, size, 150)
		head, err := l.Head(t.Context())
		must(t, err)
		for _, step := range [][2]int{{0, 0}, {160, 150}, {1024, 1024}, {3500, 3450}, {4300, 4200}} {
			_, err := l.Prune(t.Context(), sample(step[0]).Time, "operator")
			must(t, err)
			if r := intact(t, l, head); r.Pruned != int64(step[1]) || search(t, l, Filter{Limit: 1})[0].Index != r.Pruned {
				t.Fatalf("pruned %d, want %d", r.Pruned, step[1])
			}
			for _, i := range []int{step[1], (step[1] + size) / 4 * 2, size - 2} {
				p, err := l.Prove(t.Context(), sample(i).Command)
				must(t, err)
				raw, err := json.Marshal(p)
				must(t, err)
				if e, err := CheckProof(raw, l.Key()); err != nil || len(e) != 2 || e[0].Index != int64(i) {
					t.Fatalf("record %d: %v, %v", i, e, err)
				}
			}
		}
	})
}

func TestChangedProofFails(t *testing.T) {
	l := openLog(t, testenv.Store(t), t.TempDir())
	fill(t, l, 0, 20, 20)
	p, err := l.Prove(t.Context(), sample(6).Command)
	must(t, err)
	if _, err := p.check(openLog(t, testenv.Store(t), t.TempDir()).Key()); err == nil {
		t.Error("another log's key accepted the proof")
	}
	rapid.Check(t, func(t *rapid.T) {
		r := p.Records[0]
		line := []byte(r.Line)
		line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
		r.Line = string(line)
		if _, err := (&Proof{Head: p.Head, Records: []ProvenRecord{r}}).check(l.Key()); err == nil {
			t.Fatalf("accepted %q", line)
		}
	})
}
