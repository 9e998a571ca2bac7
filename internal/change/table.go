// Package change helps an operator to change policy safely: it tests files against expected
// decisions, compares revisions, and drafts entitlements. It changes nothing.
package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/policy"
)

// Result is how one call of a table fared.
type Result struct {
	File      string          `json:"file"`
	Line      int             `json:"line"`
	Name      string          `json:"name"`
	Passed    bool            `json:"passed"`
	Expected  string          `json:"expected"`
	Outcome   string          `json:"outcome,omitempty"`
	Code      gate.Code       `json:"code,omitempty"`
	Problem   string          `json:"problem,omitempty"`
	Explained *gate.Explained `json:"explained,omitempty"` // of a call that failed, if it could be decided
}

// Test decides each call of a table as the gate would.
func Test(revision *config.Revision, protected []string, file string, table *config.Table) []Result {
	revision = revision.With(func(name string, declared *policy.Account) *policy.Account {
		if a, ok := table.Accounts[name]; ok && declared == nil {
			return &policy.Account{ID: name, Groups: a.Groups, Roles: a.Roles, Attributes: a.Attributes}
		}
		return declared
	})
	now, results := time.Now(), make([]Result, len(table.Calls))
	for i, call := range table.Calls {
		r := &results[i]
		*r = Result{File: file, Line: call.Line, Name: cmp.Or(call.Name, call.Account+" calls "+call.Checkpoint), Expected: call.Expect}
		_, declared := revision.Accounts[call.Account]
		if _, supposed := table.Accounts[call.Account]; declared && supposed {
			r.Problem = "postern.yaml declares the account " + call.Account + ". Remove it from the table's accounts."
			continue
		}
		if task := call.Scope.Task; task != "" && revision.Tasks[task] == nil {
			r.Problem = fmt.Sprintf("there is no task %q.", task)
			continue
		}
		if call.Input.JSON == nil {
			call.Input.JSON = []byte("{}")
		}
		scope := policy.Scope{Checkpoints: call.Scope.Checkpoints, Resources: call.Scope.Resources, ReadOnly: call.Scope.ReadOnly, Task: call.Scope.Task}
		explained, err := gate.Explain(revision, protected, gate.Supposed{
			Account: call.Account, Agent: call.Agent, Declared: call.Declared, Device: call.Device, Surface: call.Via, BreakGlass: call.BreakGlass,
			Scope: scope, Checkpoint: call.Checkpoint, Input: call.Input.JSON, Labels: call.Labels, At: cmp.Or(call.Time, now),
		})
		if err != nil {
			r.Problem = err.Error()
			continue
		}
		r.Outcome, r.Code = explained.Decision.Outcome(), explained.Code()
		if r.Problem = mismatch(&call, &explained.Decision, r.Code); r.Problem != "" {
			r.Explained = explained
		}
		r.Passed = r.Problem == ""
	}
	return results
}

// accidents refuse a call whatever the policy means, so a typo in the table could pass for a denial.
var accidents = []string{string(gate.InvalidInput), string(gate.TooLarge), policy.ReasonError}

func mismatch(call *config.TableCall, d *policy.Decision, code gate.Code) string {
	rules, trial := d.Require.Rules, cmp.Or(d.Trial, new(policy.Trial))
	if d.Rule != "" {
		rules = []string{d.Rule}
	}
	if call.Trial != "" {
		rules = slices.Concat(rules, trial.Rules)
	}
	switch verdict := cmp.Or(trial.Verdict, config.NoTrial); {
	case d.Outcome() != call.Expect:
		return fmt.Sprintf("expected %s, got %s.", call.Expect, d.Outcome())
	case slices.Contains(accidents, d.Reason) && call.Code != d.Reason:
		return fmt.Sprintf("it is denied, but only as %s. Correct the call, or add code: %[1]s if that is meant.", d.Reason)
	case call.Code != "" && call.Code != string(code) && call.Code != d.Reason:
		return fmt.Sprintf("expected the code %s, got %s.", call.Code, cmp.Or(string(code), "none"))
	case call.Trial != "" && call.Trial != verdict:
		return fmt.Sprintf("expected %s from the layers on trial, got %s.", call.Trial, verdict)
	case call.Rule != "" && !slices.Contains(rules, call.Rule):
		return fmt.Sprintf("expected the rule %s, got %s.", call.Rule, cmp.Or(strings.Join(rules, ", "), "none"))
	}
	return ""
}

// String tells of a failure, in a form that editors can jump from and that is safe for a terminal.
func (r Result) String() string {
	text := payload.Visible(fmt.Sprintf("%s:%d: %s: %s", r.File, r.Line, r.Name, r.Problem)) + "\n"
	if r.Explained != nil {
		for line := range strings.Lines(r.Explained.String()) {
			if line != "\n" {
				text += "    " + line
			}
		}
	}
	return text
}
