package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/spelling"
)

// Table is an operator's calls, each with the decision that it should get.
type Table struct {
	Accounts map[string]Account `yaml:"accounts" empty:"ok"` // that stand in for those from single sign-on
	Defaults TableCaller        `yaml:"defaults" empty:"ok"`
	Calls    []TableCall        `yaml:"calls"`
}

// TableCaller is who makes a call of a Table, and in what state.
type TableCaller struct {
	Account  string      `yaml:"account"`
	Agent    string      `yaml:"agent"`
	Via      string      `yaml:"via"`
	Declared string      `yaml:"declared"`
	Device   string      `yaml:"device"`
	Labels   []string    `yaml:"labels" empty:"ok"`
	At       string      `yaml:"at"`
	Scope    *TableScope `yaml:"scope"`
}

// TableScope is a policy.Scope as a Table writes it.
type TableScope struct {
	Checkpoints []string `yaml:"checkpoints"`
	Resources   []string `yaml:"resources"`
	ReadOnly    bool     `yaml:"read_only"`
	Task        string   `yaml:"task"`
}

// TableCall is one row of a Table, with its defaults filled in.
type TableCall struct {
	Name        string `yaml:"name"`
	TableCaller `yaml:",inline"`
	Checkpoint  string     `yaml:"checkpoint"`
	Input       TableInput `yaml:"input" empty:"ok"`
	BreakGlass  string     `yaml:"break_glass"`

	Expect string `yaml:"expect"` // one of policy.Outcomes
	Rule   string `yaml:"rule"`
	Code   string `yaml:"code"`
	Trial  string `yaml:"trial"` // a verdict, or NoTrial

	Line int       `yaml:"-"`
	Time time.Time `yaml:"-"` // zero for now
}

// NoTrial expects that no layer on trial would act on a call.
const NoTrial = "none"

// ParseTable reads a table as strictly as postern.yaml is read. Its error is Problems, which name the file as path.
func ParseTable(path string, text []byte) (*Table, error) {
	c, table := new(checker), new(Table)
	if root, problem := readYAML(text); problem != nil {
		if problem.Message == emptyFile {
			problem.Remedy = "List the calls to decide under calls."
		}
		c.problems = Problems{*problem}
	} else {
		c.file = &File{root: root}
		c.decodeFile(table)
	}
	if c.problems.sort(); len(c.problems) > 0 {
		return nil, c.problems.In(path, "")
	}
	return table, nil
}

func (t *Table) check(c *checker, at Key) {
	if t.Calls == nil {
		c.fail(at, "the table has no calls", "List them under calls.")
	}
	t.Defaults.checkCaller(c, Key{"defaults"})
	for i := range t.Calls {
		t.Calls[i].complete(c, t.Defaults, Key{"calls", i})
	}
}

func (who *TableCaller) checkCaller(c *checker, at Key) {
	c.word(&who.Via, policy.Surfaces, at.At("via"))
	for i := range who.Labels {
		c.word(&who.Labels[i], policy.Labels, at.At("labels", i))
	}
	if who.At != "" && tableTime(who.At).IsZero() {
		c.fail(at.At("at"), "at must be a time with its zone", "Write it as 2027-01-31T23:00:00Z.")
	}
}

// tableTime is zero for all but a time with its zone.
func tableTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t
		}
	}
	return time.Time{}
}

func (call *TableCall) complete(c *checker, defaults TableCaller, at Key) {
	call.checkCaller(c, at)
	call.Line, _ = c.file.Position(at...)
	call.Account, call.Agent, call.Via = cmp.Or(call.Account, defaults.Account), cmp.Or(call.Agent, defaults.Agent), cmp.Or(call.Via, defaults.Via, "mcp")
	call.Declared, call.Device = cmp.Or(call.Declared, defaults.Declared), cmp.Or(call.Device, defaults.Device)
	call.Scope = cmp.Or(call.Scope, defaults.Scope, new(TableScope))
	call.Time = tableTime(cmp.Or(call.At, defaults.At))
	if !c.file.Has(at.At("labels")...) {
		call.Labels = defaults.Labels
	}
	for key, value := range map[string]string{"account": call.Account, "agent": call.Agent} {
		if value == "" && !c.unread["defaults"] {
			c.fail(at, "the call has no "+key, "Add it here, or under defaults.")
		}
	}
	for key, value := range map[string]string{"checkpoint": call.Checkpoint, "expect": call.Expect} {
		if value == "" {
			c.fail(at, "the call has no "+key, "Add it.")
		}
	}
	c.word(&call.Expect, policy.Outcomes, at.At("expect"))
	c.word(&call.Trial, []string{policy.WouldRefuse, policy.WouldRequire, policy.WouldTighten, NoTrial}, at.At("trial"))
}

var wordBreaks = strings.NewReplacer(" ", "_", "-", "_")

// word reads one of a few words, however it is capitalised or joined.
func (c *checker) word(value *string, among []string, at Key) {
	if plain := wordBreaks.Replace(strings.ToLower(*value)); slices.Contains(among, plain) {
		*value = plain
	} else if *value != "" {
		c.fail(at, fmt.Sprintf("%q is not a known value of %s", *value, last(at)), spelling.Choose(plain, among))
	}
}
