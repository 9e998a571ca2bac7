// Package policy times one decision among 10 and among 10,000 rules, and OPA's
// on the same rules if `opa` is on the PATH:
//
//	go test -bench . ./policy
package policy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
)

// A pair is an entitlement and a denial with a condition, for the same calls. An empty part selects all.
type pair struct{ account, checkpoint, tenant string }

// Each spread tells its pairs apart by one thing. The call that is timed matches the fourth pair.
var spreads = []struct {
	name string
	pair func(i int) pair
}{
	{"checkpoint", func(i int) pair { return pair{"a3", fmt.Sprint("s/t", i), ""} }},
	{"account", func(i int) pair { return pair{fmt.Sprint("a", i), "", ""} }},
	{"resource", func(i int) pair { return pair{"a3", "", fmt.Sprint(i)} }},
}

func BenchmarkDecide(b *testing.B) {
	for _, spread := range spreads {
		for _, rules := range []int{10, 10_000} {
			pairs := make([]pair, rules/2)
			for i := range pairs {
				pairs[i] = spread.pair(i)
			}
			b.Run(fmt.Sprint(spread.name, "/", rules, "/Postern"), func(b *testing.B) { postern(b, pairs) })
			b.Run(fmt.Sprint(spread.name, "/", rules, "/OPA"), func(b *testing.B) { opa(b, pairs) })
		}
	}
}

func postern(b *testing.B, pairs []pair) {
	var checkpoints []*catalog.Checkpoint
	spec := policy.Spec{Expose: []policy.Expose{{Checkpoints: []string{"*"}}}}
	for i, p := range pairs {
		name := fmt.Sprint("t", i)
		checkpoints = append(checkpoints, &catalog.Checkpoint{
			Service: "s", Name: name, Version: 1, Tool: name, Kind: catalog.Tool, Definition: []byte(`{"name":"x","inputSchema":{"type":"object"}}`),
			Settings: catalog.Settings{Effect: catalog.Write, Risk: catalog.Medium, Resource: []string{"t/{a}/{b}"}},
		})
		who, match := []string{"account:" + p.account}, policy.Match{Checkpoints: []string{"*"}}
		if p.checkpoint != "" {
			match.Checkpoints = []string{p.checkpoint}
		}
		if p.tenant != "" {
			match.Resources = []string{"t/" + p.tenant + "/**"}
		}
		spec.Entitle = append(spec.Entitle, policy.Entitle{To: who, Match: match})
		match.When = "input.n > 1000"
		spec.Layers = append(spec.Layers, policy.Layer{Name: name, For: who, Rules: []policy.Rule{{Match: match, Deny: "No."}}})
	}
	all, err := catalog.New(checkpoints...)
	if err != nil {
		b.Fatal(err)
	}
	rules, problems := policy.Compile(spec, policy.World{Catalog: all, OpenAccounts: true})
	if rules == nil {
		b.Fatal(problems[0])
	}
	call := func(n int) *policy.Request {
		input, err := checkpoints[3].Prepare(fmt.Appendf(nil, `{"a":3,"b":"y","n":%d}`, n), catalog.Context{})
		if err != nil {
			b.Fatal(err)
		}
		return &policy.Request{Caller: policy.Caller{Account: &policy.Account{ID: "a3"}, Agent: "coder", Surface: "mcp"}, Checkpoint: checkpoints[3], Input: input}
	}
	if rules.Decide(call(2000)).Allowed {
		b.Fatal("the denial does not apply")
	}
	for request := call(10); b.Loop(); {
		if !rules.Decide(request).Allowed {
			b.Fatal("refused")
		}
	}
}

// opa gives OPA its best case: rules that its index can serve, and input that is parsed and split already.
func opa(b *testing.B, pairs []pair) {
	if _, err := exec.LookPath("opa"); err != nil {
		b.Skip("opa is not on the PATH")
	}
	var rego strings.Builder
	rego.WriteString("package bench\ndefault allow := false\nallow if { entitled; not denied }\n")
	for _, p := range pairs {
		match := fmt.Sprintf("input.account == %q", p.account)
		if p.checkpoint != "" {
			match += fmt.Sprintf("; input.checkpoint == %q", p.checkpoint)
		}
		if p.tenant != "" {
			match += fmt.Sprintf(`; input.root == "t"; input.tenant == %q`, p.tenant)
		}
		fmt.Fprintf(&rego, "entitled if { %s }\ndenied if { %[1]s; input.n > 1000 }\n", match)
	}
	dir := b.TempDir()
	rules := kit.WriteFile(b, filepath.Join(dir, "rules.rego"), rego.String())
	run := func(n int, args ...string) string {
		input := kit.WriteFile(b, filepath.Join(dir, "input.json"), fmt.Sprintf(`{"account":"a3","checkpoint":"s/t3","root":"t","tenant":"3","n":%d}`, n))
		return kit.Run(b, exec.Command("opa", append(args, "--data", rules, "--input", input, "data.bench.allow")...)).OK().Text()
	}
	kit.Contains(b, run(2000, "eval", "--format", "raw"), "false")
	kit.Contains(b, run(10, "eval", "--format", "raw"), "true")
	var spent, decisions float64
	for b.Loop() {
		report := run(10, "bench", "--format", "json", "--metrics=false")
		if _, err := fmt.Sscan(kit.Raw(report, "T")+" "+kit.Raw(report, "N"), &spent, &decisions); err != nil {
			b.Fatal(err, report)
		}
	}
	b.ReportMetric(spent/decisions, "ns/op")
}
