package audit

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/resource"
)

// A Filter selects the records that match all of its fields that are set.
type Filter struct {
	Kind       Kind
	Action     string
	Outcome    string
	Account    string
	Agent      string // verified
	Checkpoint string // shop/refund for every version, or shop/refund@3
	Resource   string // and its descendants
	Command    string
	Trace      string
	BreakGlass string    // an opening's id; only the other fields let blocks be skipped
	Subject    string    // an account, as caller, as actor or named in the detail; this one reads every record
	Trial      bool      // a decision that a layer on trial would have changed
	Since      time.Time // inclusive
	Until      time.Time // exclusive

	// From and To keep to the indexes in [From, To); a zero To is the end. To go on after an entry,
	// set From to its index plus one, or when reading newest first, To to its index (0 was the last).
	From, To int64
	Newest   bool // newest first
	Limit    int  // zero for all
	Bare     bool // leave out what follows from a record, such as its ancestry, which is quicker
}

// A query is a Filter in the form that stored lines have.
type query struct {
	facets                  facets
	ref, command, trace     string
	breakGlass              string
	resources               []string // the spellings of one resource, of which any may match
	resourceTerms           [][]term // of each spelling
	subject, escapedSubject string
	since, until            int64
	terms                   []term
	trial                   bool
}

func (f *Filter) compile(ring *keyring.Ring) *query {
	text := func(s string) string { return string(appendText(nil, s, maxText)) }
	q := &query{command: text(f.Command), trace: text(f.Trace), since: math.MinInt64, until: math.MaxInt64}
	q.subject, q.escapedSubject, q.trial, q.breakGlass = f.Subject, text(f.Subject), f.Trial, f.BreakGlass
	id, _, versioned := strings.Cut(text(f.Checkpoint), "@")
	if versioned {
		q.ref = text(f.Checkpoint)
	}
	q.facets = facets{text(string(f.Kind)), text(f.Action), text(f.Outcome), text(f.Account), text(f.Agent), id}
	if f.Resource != "" {
		for _, spelling := range spellings(ring, subtree(f.Resource)) {
			spelling = string(appendText(nil, spelling, maxLongText))
			q.resources = append(q.resources, spelling)
			q.resourceTerms = append(q.resourceTerms, appendResourceTerms(nil, spelling, q.facets.callers()))
		}
	}
	q.terms = q.facets.appendTerms(nil)
	for of, value := range map[int]string{termRef: q.ref, termCommand: q.command, termTrace: q.trace} {
		if value != "" {
			q.terms = append(q.terms, newTerm(of, value))
		}
	}
	if !f.Since.IsZero() {
		q.since = f.Since.UnixMilli()
	}
	if !f.Until.IsZero() {
		q.until = f.Until.UnixMilli()
	}
	return q
}

// subtree reads "a/b/" and "a/b/**" as "a/b".
func subtree(resource string) string {
	if root := strings.TrimSuffix(strings.TrimSuffix(resource, "/**"), "/"); root != "" {
		return root
	}
	return resource
}

// Within returns a test of whether a resource, in clear or as it is logged, is root or below it.
func (l *Log) Within(root string) func(resource string) bool {
	roots := spellings(l.ring, subtree(root))
	return func(id string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return resource.Under(id, root) })
	}
}

// skips reports whether a block is sure to hold no match. The last block has no summary yet.
func (q *query) skips(s *summary) bool {
	return s != nil && (s.latest < q.since || s.earliest >= q.until || !s.terms.mayHold(q.terms) ||
		q.resources != nil && !slices.ContainsFunc(q.resourceTerms, s.terms.mayHold))
}

func (q *query) matches(ln *line) bool {
	if q.subject != "" && (!strings.Contains(ln.secret, q.escapedSubject) || !names(ln.record(), q.subject)) {
		return false
	}
	if q.trial && (!strings.Contains(ln.public, "\twould_") || ln.record().Trial == "" || ln.record().Kind != Decision) {
		return false
	}
	if q.breakGlass != "" && (!strings.Contains(ln.public, q.breakGlass) || ln.record().BreakGlass != q.breakGlass) {
		return false
	}
	v := ln.view()
	differs := func(want, have string) bool { return want != "" && want != have }
	if v.time < q.since || v.time >= q.until || differs(q.ref, v.public[fieldCheckpoint]) ||
		differs(q.command, v.public[fieldCommand]) || differs(q.trace, v.public[fieldTrace]) {
		return false
	}
	for i, have := range v.facets() {
		if differs(q.facets[i], have) {
			return false
		}
	}
	for f := fields(v.resources); f != "" && q.resources != nil; {
		if id := f.next(','); slices.ContainsFunc(q.resources, func(root string) bool { return resource.Under(id, root) }) {
			return true
		}
	}
	return q.resources == nil
}

func names(r Record, account string) bool {
	return r.Account == account || slices.ContainsFunc(slices.AppendSeq([]string{r.Actor}, maps.Values(r.Detail)),
		func(name string) bool { return strings.TrimPrefix(name, "account:") == account })
}
