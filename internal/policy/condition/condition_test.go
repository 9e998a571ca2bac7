package condition

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/schema"
)

type failer interface{ Fatalf(string, ...any) }

func evaluate(t failer, text, input string) (bool, error) {
	c, faults := Compile(text)
	if faults != nil {
		t.Fatalf("%s: %v", text, faults)
	}
	value, err := payload.Parse([]byte(input))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c.Holds(&Facts{
		Input: value, Resource: "customers/42", Checkpoint: "shop/refund", Account: "me", Groups: []string{"support"},
		Attributes: map[string]string{"tenant": "acme"}, Agent: "coder", Via: "mcp", Path: []string{"agent:coder", "mcp"},
		Labels: []string{"untrusted"}, Time: time.Date(2026, 3, 2, 23, 30, 0, 0, time.UTC),
	})
}

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		when, input string
		want        bool
	}{
		{`input.n > 1000`, `{"n":1000.0000000000000001}`, true},
		{`input.n > 1000`, `{"n":1e3}`, false},
		{`1000 < input.n`, `{"n":1e30}`, true},
		{`input.n > 9007199254740992`, `{"n":9007199254740993}`, true},
		{`input.n == 9007199254740992`, `{"n":9007199254740993}`, false},
		{`input.n == 9007199254740993.0`, `{"n":9007199254740993}`, true},
		{`input.n == 18446744073709551615u`, `{"n":18446744073709551615}`, true},
		{`input.n < 1000.0000000000000001`, `{"n":1000}`, true},
		{"'é' != '' &&\n  input.n == -0.1 && -input.n == .1", `{"n":-0.10}`, true},
		{`input.n == - 2.5e-1`, `{"n":-0.25}`, true},
		{`input.n < -1e-390`, `{"n":0}`, false},
		{`input.n - 0.5 == 1`, `{"n":1.5}`, true},
		{`input.a + input.b == 0.3`, `{"a":0.1,"b":0.2}`, true},
		{`input.a * input.b > 1000`, `{"a":9223372036854775807,"b":2}`, true},
		{`input.n / 100 > 1`, `{"n":150}`, true},
		{`input.n % 2 == 1`, `{"n":3.0}`, true},
		{`input.n in [1, 2.5]`, `{"n":2.50}`, true},
		{`1 in input.l && input.l == [1, 0.5]`, `{"l":[1.0,5e-1]}`, true},
		{`input.m == {"a": 1}`, `{"m":{"a":1.0}}`, true},
		{`double(input.s) > 1000`, `{"s":"1000.0000000000000001"}`, true},
		{`size(input.l) > 1.5 && input.l[size(input.l) - 1] == 2`, `{"l":[1,2]}`, true},
		{`input.items.exists(i, i.price * i.count > 99.99)`, `{"items":[{"price":33.33,"count":3},{"price":50,"count":2}]}`, true},
		{`input.items.map(i, i + 1).filter(i, i > 2) == [3]`, `{"items":[1,2]}`, true},
		{`input.?n.orValue(0) > 5`, `{}`, false},
		{`input.?n.orValue(0) > 5`, `{"n":5.0000000000000000001}`, true},
		{`has(input.n) && input.n > 5`, `{}`, false},
		{`input.a + "b" == "ab" && input.a < "b" && input.a.upperAscii().matches("^A")`, `{"a":"a"}`, true},
		{`input.n == null`, `{"n":null}`, true},
		{`account.id == "me" && account.tenant == "acme" && "support" in account.groups && account.roles == []`, `{}`, true},
		{`originator.agent == "coder" && originator.device == "" && via == "mcp" && path[1] == "mcp"`, `{}`, true},
		{`resource.startsWith("customers/") && checkpoint == "shop/refund" && "untrusted" in labels`, `{}`, true},
		{`time.getHours() >= 23 && time.getHours("Europe/Berlin") == 0 && time - duration("1h") < time`, `{}`, true},
	} {
		if got, err := evaluate(t, c.when, c.input); got != c.want || err != nil {
			t.Errorf("%s on %s = %v, %v", c.when, c.input, got, err)
		}
	}
}

func TestErrorsQuoteNoInput(t *testing.T) {
	many := "[" + strings.Repeat("1,", 3000) + "1]"
	for _, c := range []struct{ when, input, want string }{
		{`input.n > 5`, `{"m":"hush"}`, "input.n is missing"},
		{`input.n > 5`, `{"n":"hush"}`, "not of the type"},
		{`input.m[input.k] == 1`, `{"m":{},"k":"hush"}`, "not of the type"},
		{`timestamp(input.k) > time`, `{"k":"hush"}`, "not of the type"},
		{`double(input.k) > 1`, `{"k":"NaN"}`, "not of the type"},
		{`int(input.n) > 1000`, `{"n":1000.5}`, "not of the type"},
		{`1 / input.n > 0`, `{"n":0}`, "not of the type"},
		{`input.k`, `{"k":"hush"}`, "not true or false"},
		{`input.n > 5`, `{"n":1e9999}`, "too many digits"},
		{`1 in input.l`, `{"l":[1.` + strings.Repeat("0", 500) + `]}`, "too many digits"},
		{`input.l.all(a, input.l.all(b, a == b))`, `{"l":` + many + `}`, "too large"},
	} {
		got, err := evaluate(t, c.when, c.input)
		if got || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s = %v, %v; want an error with %q", c.when, got, err, c.want)
		}
	}
}

func TestSubtreeHasNoOneResource(t *testing.T) {
	c, _ := Compile(`resource.startsWith("files/secret")`)
	if _, err := c.Holds(&Facts{Resource: "files", Subtree: true}); err != errSubtree {
		t.Errorf("got %v", err)
	}
}

func TestComparisonIsExact(t *testing.T) {
	number := rapid.StringMatching(`-?[1-9](000000000000000)?[0-9]?\.0{0,20}[0-9](e-?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		for operator, want := range map[string]bool{"<": x.Cmp(y) < 0, "==": x.Cmp(y) == 0, ">=": x.Cmp(y) >= 0} {
			if got, err := evaluate(t, "input.n "+operator+" "+b, `{"n":`+a+`}`); got != want || err != nil {
				t.Fatalf("%s %s %s = %v, %v", a, operator, b, got, err)
			}
		}
	})
}

func TestFaults(t *testing.T) {
	compiled, err := schema.Compile([]byte(`{"type":"object","required":["amount","items","id"],"properties":{
		"amount":{"type":"number"},"id":{"type":"integer"},"note":{"type":"string"},"extra":{"type":"object"},
		"items":{"type":"array","items":{"$ref":"#/$defs/item"}}},
		"$defs":{"item":{"type":"object","required":["price"],"properties":{"price":{"type":"number"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	var schemas Schemas
	schemas.Add("shop/refund", func() (schema.Shape, error) { return compiled.Shape(), nil })
	for when, want := range map[string]string{
		`input.amount > 1 && input.id == 7 && input.items.all(i, i.price < 5)`: "",
		`has(input.note) && input.note == "x"`:                                 "",
		`has(input.extra) && has(input.extra.any)`:                             "",
		`input.items.exists(input, input.price > 1)`:                           "",
		`input.ammount > 1`:                                                    `Did you mean "amount"? false`,
		`has(input.nots)`:                                                      `Did you mean "note"? false`,
		`"nots" in input`:                                                      `Did you mean "note"? false`,
		`input["Amount"] > 1`:                                                  `Did you mean "amount"? false`,
		`input.?ammount.orValue(0) > 1`:                                        `Did you mean "amount"? false`,
		`input.items.exists(i, i.prize > 1)`:                                   `input.items[].prize, which is not an argument of shop/refund`,
		`input.items[0].prize > 1`:                                             `Did you mean "price"?`,
		`input.amount.value > 1`:                                               `declares nothing there`,
		`input.amount == "5"`:                                                  `with a string`,
		`input.id in ["7"]`:                                                    `with a string`,
		`input.note == "x"`:                                                    `has(input.note) && before it is used. true`,
		`amount > 1`:                                                           `"amount", which is not a variable`,
		`originator.agnet == "x"`:                                              `Did you mean "agent"?`,
		`input.amount = 1`:                                                     `not valid at its character 14`,
		`size(input.note)`:                                                     `not true or false`,
		`"a".matches(input.note)`:                                              `no bound`,
		`input.note.matches("(")`:                                              `not valid`,
		`input.amount > 1e-999`:                                                `too many digits`,
		strings.Repeat("true && ", 2000) + "x":                                 `not valid`,
	} {
		c, faults := Compile(when)
		if c != nil {
			faults = schemas.Check(c)
		}
		if got := fmt.Sprint(faults); (want == "") != (faults == nil) || !strings.Contains(got, want) {
			t.Errorf("%.60s: got %s, want %q", when, got, want)
		}
	}
}

func FuzzCondition(f *testing.F) {
	f.Add(`input.a.exists(x, -x * 1.5 > 2u) || has(input.b)`, `{"a":[1,2.5]}`)
	f.Fuzz(func(t *testing.T, text, input string) {
		c, faults := Compile(text)
		if (c == nil) == (faults == nil) {
			t.Fatalf("condition %v, faults %v", c, faults)
		}
		if value, err := payload.Parse([]byte(input)); c != nil && err == nil {
			if holds, err := c.Holds(&Facts{Input: value}); holds && err != nil {
				t.Fatal("an error holds")
			}
		}
	})
}
