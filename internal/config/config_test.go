package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/policy"
)

const base = `accounts:
  me: {groups: [support]}
  lead: {groups: [finance]}
services:
  shop:
    mcp: {url: "https://shop.example/mcp", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
    checkpoints:
      "*": {effect: write}
      "get*": {effect: read, resource: "customers/{customer}"}
      refund: {resource: "customers/{customer}/orders/{order}"}
expose:
  - checkpoints: ["shop/*"]
entitle:
  - to: ["group:support"]
    checkpoints: ["shop/*"]
layers:
  - name: finance
    for: ["agent:*"]
    rules:
      - id: cap
        checkpoints: [shop/refund]
        when: input.amount > 1000
        deny: Too much.
`

func published(name string) catalog.Published {
	return catalog.Published{Name: name, Kind: catalog.Tool, Definition: fmt.Appendf(nil, `{"name":%q,"inputSchema":{"type":"object",
		"required":["customer","order","amount"],"properties":{"customer":{"type":"integer"},"order":{"type":"integer"},"amount":{"type":"number"}}}}`, name)}
}

func pin(t testing.TB, text string, lock []byte, names ...string) []byte {
	t.Helper()
	f, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	pinning := catalog.Pinning{Service: "shop", Prefix: f.Services["shop"].Prefix, Settings: f.Services["shop"].Settings}
	for _, name := range names {
		pinning.Published = append(pinning.Published, published(name))
	}
	old, err := catalog.ParseLock(lock)
	if err != nil {
		t.Fatal(err)
	}
	_, next, err := old.Plan(pinning)
	if err != nil {
		t.Fatal(err)
	}
	return next.Lock()
}

func edit(t *testing.T, old, replacement string) string {
	t.Helper()
	if !strings.Contains(base, old) {
		t.Fatalf("no %q to replace", old)
	}
	return strings.Replace(base, old, replacement, 1)
}

func TestLoadsAndDecides(t *testing.T) {
	r, err := Compile(Source{[]byte(base), pin(t, base, nil, "get", "refund")})
	if err != nil || r.Warnings != nil {
		t.Fatal(err, r)
	}
	shop := r.Services["shop"]
	if shop.Prefix != "shop_" || shop.Timeout != time.Minute || r.Limits.Input != 4<<20 || shop.Settings("get").Effect != catalog.Read || shop.Settings("refund").Effect != catalog.Write {
		t.Errorf("defaults: %+v, %+v", shop, r.Limits)
	}
	req := &policy.Request{Caller: policy.Caller{Account: r.Account("me"), Agent: "coder", Surface: "mcp"}, Checkpoint: r.Catalog.ByID("shop/refund")}
	if req.Input, err = req.Checkpoint.Prepare([]byte(`{"customer":1,"order":2,"amount":1000.0000000000000001}`), catalog.Context{}); err != nil {
		t.Fatal(err)
	}
	want := `  expose/1     passes   postern.yaml:12  exposed over mcp
  entitle/1    passes   postern.yaml:14  admits the call
  scope        passes                    within the delegation's scope
  baseline     passes                    medium risk
  finance/cap  refuses  postern.yaml:20  Too much.

Denied (finance/cap): Too much.
`
	if got := r.Policy.Explain(req).String(); got != want {
		t.Errorf("got\n%s", got)
	}
}

// Each edit must give exactly one problem: none missed, and none that merely follows from it.
func TestProblems(t *testing.T) {
	lock := pin(t, base, nil, "get", "refund")
	const deny = "deny: Too much."
	for _, c := range [][3]string{
		{"accounts:", "acounts: {}\naccounts:", `1:1: unknown key "acounts" in the file. Did you mean "accounts"?`},
		{deny, "denny: Too much.", `23:9: unknown key "denny" in rules. Did you mean "deny"?`},
		{deny, deny + "\n        deny: Again.", `24:9: the key "deny" is already on line 23`},
		{deny, "deny:", "23:14: layers[0].rules[0].deny is empty"},
		{deny, "deny: false", "23:9: deny takes the message"},
		{deny, "", "20:9: the rule does nothing"},
		{deny, "require: {}", "23:9: nothing is required"},
		{deny, "require: {mode: automatic}", "23:19: warning: mode: automatic changes nothing"},
		{deny, "require: {confirm: true, mode: single_use}", `23:34: "single_use" is not a known value. Did you mean "single-use"?`},
		{deny, "require: {approval: {by: [group:financ]}}", `23:35: "group:financ" matches nobody. Did you mean "finance"?`},
		{deny, "require: {approval: {by: [group:finance], quorum: 0}}", "23:59: layers[0].rules[0].require.approval.quorum must be more than zero"},
		{deny, "require: {stages: [{by: group:finance, quorum: 2}]}", "warning: the quorum is 2, but only 1"},
		{deny, "require: {approval: {by: [agent:x]}}", `"agent:x" cannot be used here`},
		{deny, "limit: {calls: 5, per: 60}", "per must be a length of time"},
		{deny, "limit: {calls: 5}", "a limit needs calls and per"},
		{deny, "require: {confirm: true, wait: 2d}", "23:34: wait is longer than limits.approval_wait"},
		{"input.amount >", "input.ammount >", `22:9: the condition reads input.ammount, which is not an argument of shop/refund. Did you mean "amount"?`},
		{"input.amount > 1000", `""`, "22:15: layers[0].rules[0].when is empty"},
		{"input.amount > 1000", "!has(input.amount) || true", "quote a value that starts with * !"},
		{"input.amount > 1000", "! has(input.amount)", "22:15: YAML reads a value that starts with ! as a tag"},
		{"input.amount > 1000", "account.tennant == 'a'", `22:9: no account has the attribute "tennant"`},
		{"[shop/refund]", "[shop/refnud]", `21:23: "shop/refnud" matches no pinned checkpoint. Did you mean "shop/refund"?`},
		{"[shop/refund]", "[]", "21:22: layers[0].rules[0].checkpoints is an empty list"},
		{"[shop/refund]", "~", "21:22: layers[0].rules[0].checkpoints is empty"},
		{"[shop/refund]", "[shop/refund]\n        effect: read", "20:9: none of the rule's checkpoints has the effect"},
		{"[shop/refund]", "[shop/refund]\n        resources: [customers/*/order/**]", `22:21: no checkpoint of this rule has a resource that "customers/*/order/**" could match`},
		{"[shop/refund]", "[shop/refund]\n        resources: [/customers]", `22:21: selector "/customers"`},
		{`["agent:*"]`, "[]", "18:10: layers[0].for is an empty list"},
		{`["agent:*"]`, "[account:mee]", `18:11: "account:mee" matches nobody`},
		{`["agent:*"]`, "[support]", `18:11: "support" cannot be used here`},
		{`for: ["agent:*"]`, "only:", "18:10: layers[0].only is empty"},
		{`for: ["agent:*"]`, "only: [{}]", "18:12: the rule does not say what it admits"},
		{"name: finance", "name: baseline", `17:5: the name "baseline" is already in use`},
		{"group:support", "group:suport", `14:10: warning: "group:suport" matches nobody`},
		{`- checkpoints: ["shop/*"]`, `- checkpoints: ["shop/*", "mail/*"]`, `12:29: warning: "mail/*" matches no pinned checkpoint`},
		{`- checkpoints: ["shop/*"]`, `- via: [mcp]`, `12:5: an expose rule needs checkpoints`},
		{`- checkpoints: ["shop/*"]`, `- checkpoints: [*]`, `12:`},
		{"  lead:", "\tlead:", "3:1: this is not valid YAML"},
		{"accounts:", "```yaml\naccounts:", "code fence"},
		{"  me: ", "  me:\u00a0", "no-break spaces"},
		{"expose:", "---\nexpose:", "a second document begins here"},
		{"https://shop", "http://shop", "6:11: the url is plain HTTP"},
		{"${SHOP_TOKEN}", "hush-hush", "6:69: warning: this looks like a credential"},
		{"${SHOP_TOKEN}", "${env:SHOP_TOKEN}", "6:69: warning: this looks like a reference"},
		{"{url:", "{args: [x], url:", "6:11: args has no effect without command"},
		{"    checkpoints:", "    prefix: s_\n    checkpoints:", "7:5: the prefix differs"},
		{"refund: {", "refund: {risk: low, ", "10:7: the settings of shop/refund@1 differ"},
		{"refund: {", "refund: {risk: hihg, ", `10:16: "hihg" is not a risk. Did you mean "high"?`},
		{"refund: {", "refund: {input: {order: {from: user}}, ", `cannot be filled from "user"`},
		{"      refund:", "      refnud: {risk: high}\n      refund:", `10:7: "refnud" matches no pinned checkpoint of shop`},
		{"      refund:", "      list_*: {effect: read}\n      refund:", `10:7: warning: "list_*" matches no pinned`},
		{"expose:", "limits: {input: 5MiB}\nexpose:", "11:10: input cannot be more than 4 MiB"},
		{"expose:", "server: {origins: ['*']}\nexpose:", "11:20: server.origins[0] is not an exact"},
		{base, "", "1:1: the file is empty"},
		{base, "# nothing\n", "1:1: the file is empty"},
		{base, "a: &a [*a]", "aliases written out"},
	} {
		r, err := Compile(Source{[]byte(edit(t, c[0], c[1])), lock})
		problems, _ := errors.AsType[Problems](err)
		if r != nil {
			problems = r.Warnings
		}
		if len(problems) != 1 || !strings.Contains(problems.Error(), c[2]) || problems[0].Remedy == "" ||
			(err == nil) != strings.Contains(c[2], "warning") || strings.Contains(problems.Error(), "hush") {
			t.Errorf("%q: want %q, got (error: %v)\n%v", c[1], c[2], err != nil, problems)
		}
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	text := strings.NewReplacer("groups: [finance]", "group: [finance]", "https:", "http:", "input.amount", "input.amont").Replace(base)
	_, err := Compile(Source{[]byte(text), pin(t, base, nil, "get", "refund")})
	if problems, _ := errors.AsType[Problems](err); len(problems) != 3 || !strings.HasPrefix(problems.In("a.yaml", "a.lock").Error(), "a.yaml:3:10: ") {
		t.Errorf("got\n%v", err)
	}
	if _, err = Compile(Source{[]byte(base), []byte("{\n<<<<<<< ours")}); err == nil || !strings.HasPrefix(err.Error(), "postern.lock:2:") {
		t.Errorf("got %v", err)
	}
}

func TestAliasBombIsRefused(t *testing.T) {
	text := "a0: &a0 [x]\n"
	for i := range 20 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("got %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(base)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	parse := func(text string) *File {
		f, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		f.root = nil
		return f
	}
	for _, text := range []string{
		"\ufeff" + base, strings.ReplaceAll(base, "\n", "\r\n"), string(wide), "---\n" + base + "---\n", strings.TrimSpace(base),
		strings.ReplaceAll(base, "\n", " \t# note\n"), edit(t, "[shop/refund]", "shop/refund"),
		strings.Replace(edit(t, `    checkpoints: ["shop/*"]`, `    <<: *all`), `- checkpoints: ["shop/*"]`, `- &all {checkpoints: ["shop/*"]}`, 1),
	} {
		if !reflect.DeepEqual(parse(text), parse(base)) {
			t.Errorf("read differently:\n%s", text)
		}
	}
}

func TestValues(t *testing.T) {
	f, err := Parse([]byte(`
accounts: {me: , lead: {groups: [], attributes: {tenant: 007}}}
services:
  a: {mcp: {command: x, args: [1.10, "", yes], env: {A: ""}}, prefix: "", timeout: 1d12h}
  b: {mcp: {url: "http://10.0.0.1:${PORT}"}, allow_http: true}
  c: {mcp: {url: "http://[::1]:8080"}}
server: {url: "HTTPS://Gate.example:443/"}
limits: {input: 512KiB}
expose:
layers: [{name: none, only: []}, {name: some, only: [a/*, {effect: read}]}]
`))
	if err != nil {
		t.Fatal(err)
	}
	a := f.Services["a"]
	got := fmt.Sprintf("%d %v %q %q %v %s %d %v %v", len(f.Accounts), f.Accounts["lead"].Attributes, a.MCP.Args, a.Prefix, a.Timeout,
		f.Server.URL, f.Limits.Input, *f.Layers[0].Only, *f.Layers[1].Only)
	if want := `2 map[tenant:007] ["1.10" "" "yes"] "" 36h0m0s https://gate.example 524288 [] [{[a/*] [] [] [] } {[] [] [read] [] }]`; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(base))
	f.Add([]byte("services: {a: &a {mcp: {command: x, args: [--token, y]}}, b: {<<: [*a]}}\nlayers: [{name: l, only: [x]}]"))
	lock := pin(f, base, nil, "get", "refund")
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := Compile(Source{text, lock})
		problems, ok := errors.AsType[Problems](err)
		if err != nil && (!ok || len(problems) == 0 || problems[0].Line < 1) {
			t.Fatalf("an error with no place: %v", err)
		}
		Diff(Source{Config: []byte(base)}, Source{Config: text})
	})
}

func BenchmarkCompile(b *testing.B) {
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint(size, " checkpoints, twice as many rules"), func(b *testing.B) {
			var settings, rules strings.Builder
			names := []string{"get", "refund"}
			for i := range size {
				names = append(names, fmt.Sprint("t", i))
				fmt.Fprintf(&settings, "      t%d: {risk: low, resource: \"customers/{customer}\"}\n", i)
				fmt.Fprintf(&rules, "      - {checkpoints: [shop/t%d], when: input.amount > %[1]d, deny: No.}\n", i)
				fmt.Fprintf(&rules, "      - {checkpoints: [shop/*], resources: [customers/%d/**], deny: No.}\n", i)
			}
			text := strings.Replace(base, "expose:", settings.String()+"expose:", 1) + rules.String()
			source := Source{[]byte(text), pin(b, text, nil, names...)}
			for b.Loop() {
				if _, err := Compile(source); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
