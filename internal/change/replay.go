package change

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/policy"
)

// Side is one of two revisions that are compared.
type Side struct {
	Number int64 // 0 for the files
	*config.Revision
}

// Replayed is what two revisions make of the calls in the audit log.
type Replayed struct {
	Calls     int     `json:"calls"`
	Different []Group `json:"different"`
	Untold    []Group `json:"untold"` // the log holds too little to tell
}

// Group is the calls of one agent to one checkpoint that fare alike.
type Group struct {
	Kind
	Calls    int    `json:"calls"`
	Record   int64  `json:"record"` // the index of the last
	Resource string `json:"resource,omitempty"`
}

// Kind is what the calls of a Group have in common.
type Kind struct {
	Account    string `json:"account"`
	Agent      string `json:"agent"`
	Checkpoint string `json:"checkpoint"`
	verdict    `json:",inline"`
}

// A verdict compares two decisions. Its zero value means that they are the same.
type verdict struct {
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	Why    string `json:"why,omitempty"` // it cannot be told
}

// maxRemembered bounds the callers and verdicts that are kept, since each call may have a resource of its own.
const maxRemembered = 100_000

// Replay decides recorded calls under both revisions, each distinct call once.
func Replay(before, after Side, changes []policy.Change, records iter.Seq2[audit.Entry, error]) (*Replayed, error) {
	replayed, groups := new(Replayed), map[Kind]*Group{}
	pairs, remembered := map[pairKey]*pair{}, 0
	for e, err := range records {
		if err != nil {
			return nil, err
		}
		if !reachedPolicy(&e) {
			continue
		}
		replayed.Calls++
		var v verdict
		switch {
		case e.Damaged:
			v.Why = "the record is damaged"
		case e.Erased:
			v.Why = "the record is erased"
		case e.BreakGlass != "":
			v.Why = "it was made under break-glass"
		default:
			if remembered > maxRemembered {
				clear(pairs)
				remembered = 0
			}
			key := pairKey{e.Account, e.Agent, e.Declared, e.Device, strings.Join(e.Path, "\n"), e.Checkpoint}
			p := pairs[key]
			if p == nil {
				p = newPair([2]Side{before, after}, changes, &e)
				pairs[key] = p
				remembered++
			}
			known := len(p.verdicts)
			v = p.judge(&e)
			remembered += len(p.verdicts) - known
		}
		if v == (verdict{}) {
			continue
		}
		kind := Kind{e.Account, e.Agent, idOf(e.Checkpoint), v}
		if groups[kind] == nil {
			groups[kind] = &Group{Kind: kind}
		}
		g := groups[kind]
		if g.Calls, g.Record = g.Calls+1, e.Index; len(e.Resources) > 0 {
			g.Resource = e.Resources[0]
		}
	}
	for _, g := range slices.SortedFunc(maps.Values(groups), func(a, b *Group) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Record, b.Record)) }) {
		if g.Why == "" {
			replayed.Different = append(replayed.Different, *g)
		} else {
			replayed.Untold = append(replayed.Untold, *g)
		}
	}
	return replayed, nil
}

// reachedPolicy leaves out the calls that were refused for something that no rule decides.
func reachedPolicy(e *audit.Entry) bool {
	switch {
	case e.Checkpoint == "", e.Reason == policy.ReasonOutOfScope, e.Reason == policy.ReasonProtected:
		return false
	case e.Code == string(gate.UnknownCheckpoint):
		return e.Reason == policy.ReasonNotExposed || e.Reason == policy.ReasonNotEntitled
	}
	return e.Mode != "" && e.Code != string(gate.InvalidInput) && e.Reason != "credential"
}

func idOf(ref string) string {
	if at := strings.LastIndexByte(ref, '@'); at >= 0 {
		return ref[:at]
	}
	return ref
}
