package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
)

// A period is how far back a search and its chart look.
type period struct {
	Key, Name string
	bar       time.Duration
	bars      int
}

var periods = []period{
	{"", "Any time", time.Hour, 24},
	{"1h", "Last hour", 2 * time.Minute, 30},
	{"24h", "Last 24 hours", time.Hour, 24},
	{"7d", "Last 7 days", 6 * time.Hour, 28},
	{"30d", "Last 30 days", 24 * time.Hour, 30},
}

// noteReading is on disk before anything is read: no record, no reading.
func (c *console) noteReading(v *visit, detail map[string]string) error {
	return c.home.Log.NoteReading(v.Context(), v.who.Actor(), v.who.SignIn, detail)
}

func (c *console) search(v *visit, filter audit.Filter) (found []audit.Entry, err error) {
	for entry, err := range c.home.Log.Search(v.Context(), filter) {
		if err != nil {
			return nil, err
		}
		found = append(found, entry)
	}
	return found, nil
}

// filter reads the search form, and gives the names of the fields that were
// used. Their values are not recorded: a resource may be a withheld value.
func (v *visit) filter() (f audit.Filter, used []string, err error) {
	for name, into := range map[string]*string{
		"account": &f.Account, "agent": &f.Agent, "checkpoint": &f.Checkpoint, "resource": &f.Resource,
		"outcome": &f.Outcome, "action": &f.Action, "command": &f.Command, "trace": &f.Trace, "kind": (*string)(&f.Kind),
	} {
		if *into = strings.TrimSpace(v.Form.Get(name)); *into != "" {
			used = append(used, name)
		}
	}
	if f.Trial = v.Form.Get("trial") != ""; f.Trial {
		used = append(used, "trial")
	}
	if len(v.Form) == 0 { // or the first thing a reader sees is their own reading
		f.Kind = audit.Decision
	}
	if before := v.Form.Get("before"); before != "" {
		if f.To, err = strconv.ParseInt(before, 10, 64); err != nil || f.To < 1 {
			return f, nil, evidence.Refusal("before is the number of a record")
		}
	}
	f.Newest, f.Limit = true, pageSize+1
	slices.Sort(used)
	return f, used, nil
}

func (c *console) auditPage(v *visit) (view, error) {
	filter, used, err := v.filter()
	if err != nil {
		return view{}, err
	}
	at := slices.IndexFunc(periods, func(p period) bool { return p.Key == v.Form.Get("period") })
	if at < 0 {
		return view{}, evidence.Refusal("period is 1h, 24h, 7d or 30d")
	}
	p := periods[at]
	length := time.Duration(p.bars) * p.bar
	if p.Key != "" {
		filter.Since = time.Now().Add(-length)
	}
	if err := c.noteReading(v, map[string]string{"filters": cmp.Or(strings.Join(used, " "), "none")}); err != nil {
		return view{}, err
	}
	entries, err := c.search(v, filter)
	if err != nil {
		return view{}, err
	}
	var older string
	if len(entries) > pageSize {
		entries = entries[:pageSize]
		query := maps.Clone(v.Form)
		query.Set("kind", string(filter.Kind))
		query.Set("before", strconv.FormatInt(entries[pageSize-1].Index, 10))
		older = root + "audit?" + query.Encode()
	}
	buckets, err := c.home.Log.Activity(v.Context(), time.Now().Truncate(p.bar).Add(p.bar-length), p.bar, p.bars)
	if err != nil {
		return view{}, err
	}
	return view{Template: "audit", Title: "Audit", Section: "Audit", Data: map[string]any{
		"Filter": filter, "Period": p.Key, "Periods": periods, "Records": explainAll(entries), "Older": older, "Chart": newChart(buckets, length),
		"Kinds":    []audit.Kind{audit.Decision, audit.Outcome, audit.Admin},
		"Outcomes": []string{"allowed", "denied", "pending", "succeeded", "failed", "indeterminate", "done"},
	}}, nil
}

func (c *console) recordPage(v *visit) (view, error) {
	index, err := strconv.ParseInt(v.PathValue("index"), 10, 62)
	if err != nil || index < 0 {
		return view{}, evidence.ErrNotFound
	}
	if err := c.noteReading(v, map[string]string{"record": strconv.FormatInt(index, 10)}); err != nil {
		return view{}, err
	}
	found, err := c.search(v, audit.Filter{From: index, To: index + 1})
	if err != nil || len(found) == 0 {
		return view{}, notFound(err)
	}
	var related []audit.Entry
	if command := found[0].Command; command != "" {
		related, err = c.search(v, audit.Filter{Command: command, Limit: pageSize})
	}
	return view{Template: "record", Title: "Record " + strconv.FormatInt(index, 10), Section: "Audit", Data: map[string]any{
		"Record": explainAll(found)[0], "Facts": facts(&found[0]), "Related": explainAll(related),
	}}, err
}
