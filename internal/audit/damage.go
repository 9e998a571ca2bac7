package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	maxFindings = 2 * blockSize // after which Verify stops, so that its time and memory stay bounded
	maxMove     = 2 * blockSize // a record moved further than this is reported as edited
)

// Damage says what is wrong with the records First to Last. Last is -1 for all that follow,
// and both are for damage that is not in a record.
type Damage struct {
	First   int64  `json:"first"`
	Last    int64  `json:"last"`
	Problem string `json:"problem"`
}

func (d Damage) String() string {
	switch {
	case d.First == -1 && d.Last == -1:
		return d.Problem
	case d.Last == -1:
		return fmt.Sprintf("records from %d on: %s", d.First, d.Problem)
	case d.First == d.Last:
		return fmt.Sprintf("record %d: %s", d.First, d.Problem)
	}
	return fmt.Sprintf("records %d to %d: %s", d.First, d.Last, d.Problem)
}

// locate returns the other index nearby at which a line's tag is right, or -1.
func (h *hasher) locate(ln *line, leaf tlog.Hash) int64 {
	for distance := int64(1); distance <= maxMove; distance++ {
		for _, index := range [...]int64{ln.index + distance, ln.index - distance} {
			if string(h.tag(index, leaf)) == ln.tag {
				return index
			}
		}
	}
	return -1
}

// findings gathers symptoms. One deleted line shifts all the rest of its row, so the causes are
// worked out at the end.
type findings struct {
	other     []Damage
	edited    []Damage
	gaps      []Damage        // indexes at which their own record is not stored
	moved     map[int64]int64 // from a record's own index to the one it is stored at
	last      int64           // the own index of the last genuine line
	reordered bool
}

func (f *findings) report(d Damage) { f.other = append(f.other, d) }

func (f *findings) vacant(from, to int64) {
	if from < to {
		f.gaps = append(f.gaps, Damage{from, to - 1, ""})
	}
}

func (f *findings) good(index int64) {
	f.reordered, f.last = f.reordered || index <= f.last, index
}

// bad notes a line stored at index, whose own index is own, or -1 if it has none.
func (f *findings) bad(index, own int64, problem string) {
	if own < 0 {
		f.edited = append(f.edited, Damage{index, index, problem})
		return
	}
	if f.moved == nil {
		f.moved = map[int64]int64{}
	}
	f.moved[own] = index
	f.vacant(index, index+1)
	f.good(own)
}

func (f *findings) linesIntact() bool { return len(f.edited)+len(f.gaps) == 0 }
func (f *findings) clean() bool       { return f.linesIntact() && len(f.other) == 0 }
func (f *findings) tooMany() bool     { return len(f.other)+len(f.edited)+len(f.gaps) >= maxFindings }

// explain returns the damage in order, with neighbours that share a problem joined.
func (f *findings) explain(size int64) []Damage {
	all := slices.Concat(f.other, f.edited)
	elsewhere := slices.Sorted(maps.Keys(f.moved))
	causes := len(f.edited)
	for _, gap := range f.gaps {
		gap.Last, gap.Problem = min(gap.Last, size-1), "deleted"
		for _, own := range elsewhere {
			if own >= gap.First && own <= gap.Last {
				if own > gap.First {
					all, causes = append(all, Damage{gap.First, own - 1, gap.Problem}), causes+1
				}
				gap.First = own + 1
			}
		}
		if gap.First <= gap.Last {
			all, causes = append(all, gap), causes+1
		}
	}
	if f.reordered || causes == 0 {
		for _, own := range elsewhere {
			all = append(all, Damage{own, own, "reordered or copied: found in another record's place"})
		}
	}
	slices.SortStableFunc(all, func(a, b Damage) int { return cmp.Compare(a.First, b.First) })
	var joined []Damage
	for _, d := range all {
		if n := len(joined) - 1; n >= 0 && joined[n].Problem == d.Problem && joined[n].Last+1 == d.First {
			joined[n].Last = d.Last
		} else {
			joined = append(joined, d)
		}
	}
	for i, d := range joined {
		if d.Problem == "deleted" && d.Last == size-1 && d.First == 0 {
			joined[i].Problem = "deleted: the whole log was emptied"
		} else if d.Problem == "deleted" && d.Last == size-1 {
			joined[i].Problem = "deleted: the log was truncated"
		}
	}
	return joined
}
