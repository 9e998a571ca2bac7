package config

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const tableHead = "defaults: {account: me, agent: coder}\ncalls:\n  - checkpoint: a/b\n    expect: allowed\n"

func TestTableInputIsExact(t *testing.T) {
	for written, want := range map[string]string{
		`{n: 9007199254740993, x: 1000.0000000000000001, e: 1e999}`: `{"n":9007199254740993,"x":1000.0000000000000001,"e":1e999}`,
		`{n: 123456789012345678901234567890}`:                       `{"n":123456789012345678901234567890}`,
		`{a: "007", b: no, c: True, d: null, e: 2027-01-31, 1: []}`: `{"a":"007","b":"no","c":true,"d":null,"e":"2027-01-31","1":[]}`,
		`{a: &x {b: [1, {}]}, c: {<<: *x, d: !!str 5}}`:             `{"a":{"b":[1,{}]},"c":{"d":"5","b":[1,{}]}}`,
		`'{"a": 1, "a": 2}'`:                                        `{"a": 1, "a": 2}`,
		`{}`:                                                        `{}`,
	} {
		table, err := ParseTable("t.yaml", []byte(tableHead+"    input: "+written))
		if err != nil {
			t.Errorf("%s: %v", written, err)
		} else if got := string(table.Calls[0].Input.JSON); got != want {
			t.Errorf("%s gave %s", written, got)
		}
	}
}

func TestTableTimes(t *testing.T) {
	for _, at := range []string{"2027-01-31T23:00:00Z", "2027-01-31 23:00:00Z", "2027-02-01T00:00:00+0100"} {
		if table, err := ParseTable("t.yaml", []byte(tableHead+"    at: "+at)); err != nil || table.Calls[0].Time.Unix() != 1801436400 {
			t.Errorf("%s gave %v, %v", at, table, err)
		}
	}
}

func TestTableProblems(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                                         "t.yaml:1:1: the file is empty. List the calls",
		"calls: []":                                         "calls is an empty list",
		"defaults: {agent: a}":                              "the table has no calls",
		tableHead + "    input: {id: 007}":                  "t.yaml:5:17: 007 could be text or a number",
		tableHead + "    input: {n: 1,000}":                 `"000" has no value`,
		tableHead + "    input: {a: 1, a: 2}":               `the key "a" is already on line 5`,
		tableHead + "    imput: {}":                         `t.yaml:5:5: unknown key "imput" in calls. Did you mean "input"?`,
		tableHead + "    at: tomorrow":                      "at must be a time",
		tableHead + "    labels: untrustd":                  `Did you mean "untrusted"?`,
		tableHead + "  - {checkpoint: a/b}":                 "t.yaml:5:5: the call has no expect",
		tableHead + "  - {checkpoint: a/b, expect: denyed}": `Did you mean "denied"?`,
	} {
		if _, err := ParseTable("t.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(tableHead + "    input: {a: &x [1.5, b, ~], c: *x}\n    scope: {read_only: true}\naccounts: {ann: {groups: a}}")
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ParseTable("t.yaml", []byte(text))
		for i := 0; err == nil && i < len(table.Calls); i++ {
			if in := table.Calls[i].Input; in.node != nil && len(in.node.Content) > 0 && !jsontext.Value(in.JSON).IsValid() {
				t.Fatalf("the input became %q", in.JSON)
			}
		}
	})
}
