package change

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const head = "defaults: {account: me, agent: coder}  # for all calls\ncalls:\n"

func TestTable(t *testing.T) {
	r := serve(t, rights+finance)
	table, ran := head, 0
	for _, c := range []struct{ name, input, expect, code string }{
		{"get", `{"id": 9007199254740993}`, "allowed", ""},
		{"refund", `{"id": 1, "amount": 50}`, "Allowed", ""},
		{"refund", `{"id": 1, "amount": 1000}`, "needs approval, rule: finance/review", "approval_required"},
		{"refund", `{"id": 1, "amount": 1000.0000000000000001}`, "denied, rule: finance/cap", "denied"},
		{"refund", `{"id": 1, "amount": "5"}`, "denied", "invalid_input"},
		{"close", `{}`, "needs_approval, rule: baseline/high-risk", "approval_required"},
		{"secret", `{}`, "hidden", "unknown_checkpoint"},
	} {
		if got := r.call(c.name, c.input).Code(); got != c.code {
			t.Errorf("%v: the gate said %q", c, got)
		}
		if c.code == "" {
			ran++
		} else {
			c.expect += ", code: " + c.code
		}
		table += fmt.Sprintf("  - {checkpoint: shop/%s, input: %s, expect: %s}\n", c.name, c.input, c.expect)
	}

	t.Run("agrees with the gate, with no store or key", func(t *testing.T) {
		ci := kit.New(t, kit.ReadFile(t, r.Config))
		ci.Store = filepath.Join(ci.Dir, "absent", "store.db")
		kit.WriteFile(t, filepath.Join(ci.Dir, "postern.lock"), kit.ReadFile(t, filepath.Join(r.Dir, "postern.lock")))
		kit.WriteFile(t, filepath.Join(ci.Dir, "calls.yaml"), "\ufeff"+strings.ReplaceAll(table, "\n", "\r\n"))
		ci.Run("test", "calls.yaml").OK("7 calls decided as expected.")
		if entries, _ := os.ReadDir(ci.Dir); len(entries) != 3 {
			t.Errorf("it left %v", entries)
		}
	})

	r.Edit("> 1000", "> 5000")
	r.test(table).Fails("calls.yaml:6: me calls shop/refund: expected denied, got needs_approval.", "finance/review", "postern.yaml:20", "1 of 7 calls failed")
	results := strings.Split(r.test(table, "--json").Fails().Stdout, "\n")
	if kit.Get(results[0], "passed") != "true" || kit.Get(results[3], "passed") != "false" || kit.Get(results[3], "explained", "steps", "4", "rule") != "finance/review" {
		t.Errorf("%q", results)
	}

	for row, want := range map[string]string{
		"{checkpoint: shop/refund, input: {id: 1, ammount: 9000}, expect: denied}":                 "only as policy_error",
		"{checkpoint: shop/refund, input: {id: 1, amount: many}, expect: denied}":                  "only as invalid_input",
		"{checkpoint: shop/refund, input: {id: 1, amount: 9000}, expect: denied, rule: finance/x}": "expected the rule finance/x, got finance/cap",
		"{checkpoint: shop/secrt, expect: hidden}":                                                 `Did you mean "shop/secret"?`,
		"{checkpoint: shop/get, expcet: hidden}":                                                   `calls.yaml:3:28: unknown key "expcet" in calls. Did you mean "expect"?`,
		`{name: "\e[2J", checkpoint: shop/get, expect: hidden}`:                                    "expected hidden, got allowed",
	} {
		kit.Lacks(t, r.test(head+"  - "+row).Fails(want).Text(), "\x1b")
	}
	r.test("accounts: {ann: {groups: [support]}}\n" + head + `  - {account: ann, checkpoint: shop/get, expect: allowed}
  - {account: ann, scope: {read_only: true}, checkpoint: shop/close, expect: hidden, code: out_of_scope}`).OK()
	r.shop.WantCalls(ran)
}

func TestTableKnowsTheGatesCodes(t *testing.T) {
	r := serve(t, rights+`layers:
  - name: people
    rules:
      - {id: once, checkpoints: [shop/get], require: {mode: single-use}}
      - {id: present, checkpoints: [shop/read], require: {requester: {strength: passkey}}}
      - {id: brief, checkpoints: [shop/find], require: {lifetime: 5m}}
      - {id: both, checkpoints: [shop/fetch], require: {confirm: true, requester: {strength: passkey}}}
      - {id: never, checkpoints: [shop/refund], require: {mode: deny}}
`)
	table := head
	for _, name := range []string{"get", "read", "find", "fetch", "refund"} {
		reply := r.call(name, `{}`)
		expect := map[int]string{200: "allowed", 202: "needs_approval", 403: "denied"}[reply.Status]
		if reply.Code() != "" {
			expect += ", code: " + reply.Code()
		}
		table += fmt.Sprintf("  - {checkpoint: shop/%s, expect: %s}\n", name, expect)
	}
	kit.Contains(t, table, "approval_required", "authentication_required", "code: denied")
	r.test(table).OK("5 calls decided as expected.")
}

func TestBreakGlassIsTestedAndCompared(t *testing.T) {
	r := serve(t, finance+`entitle: [{to: [group:support], checkpoints: [shop/get]}]
break_glass: [{name: refunds, to: [group:support], checkpoints: [shop/refund], approval: {by: [group:finance]}}]
`)
	r.test(head + `  - {checkpoint: shop/refund, input: {id: 1, amount: 5}, expect: hidden}
  - {checkpoint: shop/refund, input: {id: 1, amount: 5}, break_glass: refunds, expect: allowed}
  - {checkpoint: shop/refund, input: {id: 1, amount: 5000}, break_glass: refunds, expect: denied, rule: finance/cap}`).OK()
	r.Run("explain", "--account", "lead", "--agent", "a", "--break-glass", "refunds", "shop/refund").Fails("that lead may ask for")
	r.Edit("refunds, to: [group:support", "refunds, to: [account:lead, group:support")
	r.Run("diff").OK("Widens:\n  account:lead: now able to open break-glass with ")
}

func TestInitWritesTheSchema(t *testing.T) {
	t.Parallel()
	g := kit.New(t, "")
	g.Env = []string{"HOME=" + g.Dir, "XDG_CONFIG_HOME=" + g.Dir, "APPDATA=" + g.Dir, "USERPROFILE=" + g.Dir}
	g.Must("init", "--yes")
	kit.Contains(t, kit.ReadFile(t, g.Config), "# yaml-language-server: $schema=postern.schema.json\n")
	schema := g.Must("schema")
	if kit.ReadFile(t, filepath.Join(g.Dir, "postern.schema.json")) != schema || kit.Get(schema, "definitions", "policy.Layer", "properties", "trial", "description") == "" {
		t.Errorf("the schema is %.500s", schema)
	}
}
