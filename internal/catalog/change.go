package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/postern/postern/internal/payload"
)

// ChangeKind says how what is published differs from what is pinned.
type ChangeKind string

// The kinds of change. The first three make a new version.
const (
	Added             ChangeKind = "added"
	ChangedDefinition ChangeKind = "changed definition"
	ChangedSettings   ChangeKind = "changed settings"
	Missing           ChangeKind = "missing"
	Unusable          ChangeKind = "unusable"
	Unchanged         ChangeKind = "unchanged"
)

// A Change is what pinning does to one checkpoint.
type Change struct {
	Kind ChangeKind
	ID   string
	Old  *Checkpoint // nil if it was not pinned
	New  *Checkpoint // nil unless a new version is made
	Err  error       // why what is published cannot be pinned
}

// Widens lists the ways in which the new version is held to less than the old.
func (c Change) Widens() []string {
	if c.Old == nil || c.New == nil {
		return nil
	}
	return c.New.Widens(c.Old.Settings)
}

// Widens lists the ways in which s holds calls to less than old did.
func (s Settings) Widens(old Settings) []string {
	var ways []string
	add := func(format string, args ...any) { ways = append(ways, payload.Visible(fmt.Sprintf(format, args...))) }
	if s.Risk.Rank() < old.Risk.Rank() {
		add("risk falls from %s to %s", old.Risk, s.Risk)
	}
	if s.Effect.Rank() < old.Effect.Rank() {
		add("effect turns from %s to %s", old.Effect, s.Effect)
	}
	if s.Repeats() && !old.Repeats() {
		add("it becomes repeatable")
	}
	for _, template := range old.Resource {
		if !slices.Contains(s.Resource, template) {
			add("the resource template %s is removed, so rules on those resources stop applying", template)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old.Input)) {
		if from := old.Input[name].From; from != "" && s.Input[name].From != from {
			add("%s is no longer filled in from %s", name, from)
		}
	}
	s.exposureWidens(old, add)
	s.widens(old.Flow, add)
	return ways
}

// Diff shows the new version against the old, line by line, or whole if it is the
// first. Invisible characters are escapes. It is empty if there is no new version.
func (c Change) Diff() string {
	if c.New == nil {
		return ""
	}
	var out strings.Builder
	for i, line := range slices.Collect(bytes.Lines(diff.Diff("", c.Old.review(), "", c.New.review()))) {
		switch {
		case i < 4: // names of files, and the first position
		case line[0] == '@':
			out.WriteString("  ...\n")
		default:
			fmt.Fprintf(&out, "%c %s", line[0], line[1:])
		}
	}
	return out.String()
}

func (c *Checkpoint) review() []byte {
	if c == nil {
		return nil
	}
	return reviewable(struct {
		Tool       string         `json:"tool"`
		Kind       Kind           `json:"kind"`
		Settings   Settings       `json:"settings"`
		Definition jsontext.Value `json:"definition"`
		Binding    jsontext.Value `json:"binding,omitzero"`
	}{c.Tool, c.Kind, c.Settings, c.Definition, c.Binding})
}

// Headline is the change without its diff: one line, and one more for each warning.
// It is safe to print.
func (c Change) Headline() string {
	lines := []string{fmt.Sprintf("%s: %s", c.ID, c.Kind)}
	if v := c.New; v != nil {
		lines[0] = fmt.Sprintf("%s: %s (%s, %s risk)", v.Ref(), c.Kind, v.Effect, v.Risk)
		if proposed := Propose(v.published()); c.Kind == ChangedDefinition && v.Kind == Tool && proposed.Risk.Rank() < v.Proposal.Risk.Rank() && v.Risk == v.Proposal.Risk {
			lines = append(lines, fmt.Sprintf("The service now calls this a %s. The earlier effect and risk stay unless you set them.", proposed.Effect))
		}
		if output := v.Suggestion(); output != "" {
			lines = append(lines, "Its results look sensitive. Consider this setting, which is not applied: output: "+output)
		}
		if n := invisible(v.Definition); n > 0 {
			lines = append(lines, fmt.Sprintf("INVISIBLE CHARACTERS: %d in the definition, shown as \\u escapes", n))
		}
	} else if c.Kind == Missing {
		lines[0] += " (it keeps its pin, and is unavailable)"
	}
	if c.Err != nil {
		lines = append(lines, "Not pinned: "+c.Err.Error())
	}
	for _, way := range c.Widens() {
		lines = append(lines, "WIDENS ACCESS: "+way)
	}
	for i := range lines {
		lines[i] = payload.Visible(lines[i])
	}
	return strings.Join(lines, "\n  ") + "\n"
}

// String is the headline and the diff.
func (c Change) String() string { return c.Headline() + c.Diff() }

func invisible(compact []byte) (n int) {
	for _, r := range string(compact) {
		if payload.Invisible(r) {
			n++
		}
	}
	return n
}
