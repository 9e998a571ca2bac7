package disclosure

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

func fields(t testing.TB, setting string) (f Fields) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(setting), &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func mint(h Held) string {
	return AliasOf(sha256.Sum256(fmt.Appendf(nil, "%q %q %s", h.Record, h.Field, h.Value)))
}

func aliasFor(record, field, value string) string {
	return mint(Held{Record: record, Field: field, Value: []byte(quote(value))})
}

// view is a call on customers/1 under a checkpoint's setting, or none if it is empty, and rules' settings.
func view(t testing.TB, setting string, rules ...string) *View {
	t.Helper()
	v := &View{Record: "customers/1", Mint: mint}
	var err error
	if v.Exposure, err = Compile(fields(t, setting)); err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		tightening, err := CompileTightening(fields(t, rule))
		if err != nil {
			t.Fatal(err)
		}
		v.Tighter = append(v.Tighter, tightening)
	}
	return v
}

func text(s string) string { return `{"type":"text","text":` + quote(s) + `}` }

func TestFields(t *testing.T) {
	const mail = "ada@shop.example"
	for _, c := range []struct {
		name, setting, rule, data, want string // want is the data, or part of the error
	}{
		{"modes", `{id: show, email: alias, card: mask, pin: omit, legal: approver}`, "",
			`{"id":9007199254740993,"email":"` + mail + `","card":"4111111111111111","pin":1,"legal":"x","new":2}`,
			`{"id":9007199254740993,"email":"` + aliasFor("customers/1", "email", mail) + `","card":"****1111"}`},
		{"nothing", `{}`, "", `{"a":1}`, `{}`},
		{"null and lists", `{a: mask, b: show, c: mask, d: {e: show}}`, "", `{"a":null,"b":[1,"x"],"c":["x",12345678],"d":null}`, `{"a":null,"b":[1,"x"],"c":["****","****78"],"d":null}`},
		{"records", `{list: {$record: "customers/{id}", email: alias, home: {street: alias}}}`, "",
			`{"list":[{"email":"` + mail + `","id":7},{"id":"a/b","home":{"street":"Elm"}}]}`,
			`{"list":[{"email":"` + aliasFor("customers/7", "email", mail) + `"},{"home":{"street":"` + aliasFor("customers/a%2Fb", "home.street", "Elm") + `"}}]}`},
		{"relative records", `{orders: {$record: "./orders/{id}", to: alias}, phones: {$record: ., n: alias}}`, "",
			`{"orders":[{"id":3,"to":"Elm"}],"phones":[{"n":"555"}]}`,
			`{"orders":[{"to":"` + aliasFor("customers/1/orders/3", "to", "Elm") + `"}],"phones":[{"n":"` + aliasFor("customers/1", "phones.n", "555") + `"}]}`},
		{"list without a record", `{email: alias}`, "", `[{"email":"x"}]`, "$record"},
		{"element without its id", `{$record: "customers/{id}", email: alias}`, "", `[{"email":"x"}]`, "$record"},
		{"became an object", `{name: show}`, "", `{"name":{"first":"A","ssn":"1"}}`, "field name holds an object"},
		{"became a list of objects", `{name: show}`, "", `{"name":["a",{"ssn":"1"}]}`, "field name holds an object"},
		{"became text", `{home: {city: show}}`, "", `{"home":"1 Elm St"}`, "field home holds a single value"},
		{"names are not quoted", `{"*": show}`, "", `{"` + mail + `":{}}`, "field * holds"},
		{"all and the rest", `{a: all, b: omit, "*": show, $$c: mask}`, "", `{"a":{"x":[{}]},"b":1,"z":2,"$c":3}`, `{"a":{"x":[{}]},"z":2,"$c":"****"}`},
		{"the rest in another case", `{email: omit, card: mask, home: {city: show}, id: show, "*": all}`, "",
			`{"Email":"x","CARD":1,"Home":{"city":"y","street":"z"},"ID":{}}`, `{"CARD":"****","Home":{"city":"y"},"ID":{}}`},
		{"shown only in its own case", `{id: show}`, "", `{"ID":1}`, `{}`},
		{"part of a number by chance", `{change: show, at: show, total: show}`, "",
			`{"change":-12500000,"debit":12500000,"at":1700000000.25,"created":1700000000,"total":"-12500000"}`, `{"change":-12500000,"at":1700000000.25,"total":"-12500000"}`},
		{"quoted in a shown field", `{note: show, email: alias, card: mask, pin: omit}`, "",
			`{"note":"Mail ADA@shop.example or ada%40shop.example, pin 4821 not 48210, ref TX-99-1234","email":"` + mail + `","pin":4821,"ref":"TX-99-1234"}`,
			strings.ReplaceAll(`{"note":"Mail @ or @, pin [withheld] not 48210, ref [withheld]","email":"@"}`, "@", aliasFor("customers/1", "email", mail))},
		{"copied to a shown field", `{a: show, b: show, card: mask}`, "", `{"a":4111111111111111,"b":"{\"c\":4111111111111111}","card":"4111111111111111"}`,
			`{"a":"****1111","b":"{\"c\":\"****1111\"}","card":"****1111"}`},
		{"equal by chance", `{id: show, url: show, n: show, note: show, cvv: omit}`, "",
			`{"id":"cus_12345678","owner":"cus_12345678","url":"https://a.example/c/cus_12345678","base":"https://a.example/c","n":123,"cvv":123,"kind":"customer","note":"a customer"}`,
			`{"id":"cus_12345678","url":"https://a.example/c/cus_12345678","n":123,"note":"a customer"}`},
		{"rule alone", "", `{email: mask, home: {street: omit}}`, `{"a":[{"Email":"` + mail + `","home":{"street":"x","city":"y"},"street":"z"}]}`,
			`{"a":[{"Email":"a****@s****","home":{"city":"y"},"street":"z"}]}`},
		{"rule in quoted JSON", "", `{pin: omit}`, `{"file":"{\"pin\": 1, \"a\": 2}","other":"[ 1 ]"}`, `{"file":"{\"a\":2}","other":"[ 1 ]"}`},
		{"rule cannot loosen", `{a: alias, b: mask, c: omit, d: {e: show}}`, `{a: mask, b: alias, c: mask, d: alias, z: mask}`,
			`{"a":"aaaaaaaaaa","b":"bbbbbbbbbb","c":1,"d":{"e":1},"z":1}`, `{"a":"****","b":"****","d":"****"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := view(t, c.setting)
			if c.rule != "" {
				v = view(t, c.setting, c.rule)
			}
			got, _, err := v.Result([]byte(c.data), Value)
			if err != nil {
				if c.want[0] == '{' || !strings.Contains(err.Error(), c.want) {
					t.Fatal(err)
				}
				return
			}
			if string(got) != c.want {
				t.Fatalf("got  %s\nwant %s", got, c.want)
			}
			v.Refiltered = true
			if again, held, err := v.Result(got, Value); string(again) != c.want || held != nil {
				t.Errorf("filtered again: %s, %v, %v", again, held, err)
			}
		})
	}
}

func TestToolResults(t *testing.T) {
	const (
		data    = `{"id":1,"card":"4111111111111111"}`
		shown   = `{"id":1,"card":"****1111"}`
		image   = `{"type":"image","mimeType":"image/png","data":"AAAA"}`
		setting = `id: show, card: mask`
	)
	part, failure := `{"type":"text","text":`+withheldPart+`}`, `{"type":"text","text":`+withheldError+`}`
	for _, c := range []struct{ name, extra, result, want string }{
		{"both copies", "", `{"content":[` + text(data) + `],"structuredContent":` + data + `,"_meta":{"c":"4111111111111111"},"later":1}`,
			`{"content":[` + text(shown) + `],"structuredContent":` + shown + `}`},
		{"text alone", "", `{"content":[` + text(" "+data+"\n") + `]}`, `{"content":[` + text(shown) + `]}`},
		{"empty", "", `{"content":[]}`, `{"content":[]}`},
		{"prose", "", `{"content":[` + text("card 4111111111111111") + `]}`, "$text"},
		{"cut short", ", $text: show", `{"content":[` + text(data[:30]) + `]}`, "$text"},
		{"image", ", $text: show", `{"content":[` + image + `]}`, "$media"},
		{"image shown", ", $media: show", `{"content":[` + image + `]}`, `{"content":[` + image + `]}`},
		{"prose beside data", "", `{"content":[` + text("hello") + `],"structuredContent":` + data + `}`,
			`{"content":[` + text(shown) + `,` + part + `],"structuredContent":` + shown + `}`},
		{"prose shown", ", $text: show", `{"content":[` + text("card 4111111111111111") + `,` + text(data) + `]}`,
			`{"content":[` + text("card ****1111") + `,` + text(shown) + `]}`},
		{"resource", "", `{"content":[{"type":"resource","resource":{"uri":"shop://secret","text":` + quote(data) + `,"_meta":{}}}]}`,
			`{"content":[{"type":"resource","resource":{"uri":"postern:withheld","text":` + quote(shown) + `}}]}`},
		{"error", "", `{"content":[` + text("bad card 4111111111111111") + `],"isError":true}`, `{"content":[` + failure + `],"isError":true}`},
		{"error shown", ", $errors: show", `{"content":[` + text(`{"why":"4111111111111111 expired","on":{"card":"4111111111111111"}}`) + `],"isError":true}`,
			`{"content":[` + text(`{"why":"**** expired","on":{"card":"****"}}`) + `],"isError":true}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := view(t, "{"+setting+c.extra+"}")
			got, _, err := v.Result([]byte(c.result), ToolResult)
			if err != nil && c.want[0] != '{' && strings.Contains(err.Error(), c.want) {
				return
			}
			if string(got) != c.want {
				t.Fatalf("got  %s, %v\nwant %s", got, err, c.want)
			}
			v.Refiltered = true
			if again, _, err := v.Result(got, ToolResult); string(again) != c.want {
				t.Errorf("filtered again: %s, %v", again, err)
			}
		})
	}
}

func TestErrorsAndNotices(t *testing.T) {
	closed, open := view(t, `{card: mask}`), view(t, `{card: mask, $text: show}`)
	fault := []byte(`{"code":-32000,"message":"no 4111111111111111","data":{"card":"4111111111111111"}}`)
	notice := []byte(`{"progress":1,"total":2,"message":"at 4111111111111111","data":{"card":"4111111111111111"}}`)
	result := func(v *View, body []byte, kind Kind) []byte { out, _, _ := v.Result(body, kind); return out }
	for want, got := range map[string][]byte{
		`{"message":` + withheldError + `,"code":-32000}`:                             result(closed, fault, Fault),
		`{"message":` + withheldError + `,"status":404}`:                              result(closed, []byte(`{"status":404,"body":"x"}`), FailedValue),
		`{"code":-32000,"message":"no ****","data":{"card":"****"}}`:                  result(open, fault, Fault),
		`{"progress":1,"total":2}`:                                                    closed.Notice(notice),
		`{"progress":1,"total":2,"message":"at ****1111","data":{"card":"****1111"}}`: open.Notice(notice),
		`{"level":"info","data":{}}`:                                                  open.Notice([]byte(`{"level":"info","data":{"unlisted":"x"},"_meta":{"unlisted":"x"},"card":1}`)),
		``:                                                                            closed.Notice([]byte(`{"level":"info","data":"4111111111111111"}`)),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEchoes(t *testing.T) {
	const mail = "ada+1@shop.example"
	name := aliasFor("customers/1", "email", mail)
	v := &View{Echoes: []Held{{Alias: name, Value: []byte(quote(mail))}}}
	result := func(a, b, c, d string) string {
		return `{"content":[` + text("Sent to "+a+".") + `,` + text(`{"to":"`+b+`"}`) + `],"_meta":{"u":"/m?to=` + c + `","b":"` + d + `"}, "n":1.0}`
	}
	got, _, err := v.Result([]byte(result(strings.ToUpper(mail), `ada\u002b1@shop.example`, "ada%2B1%40shop.example", base64.StdEncoding.EncodeToString([]byte(mail)))), ToolResult)
	if want := result(name, name, name, name); string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestMaskNeverShowsMuch(t *testing.T) {
	for _, unit := range []string{"7", "é", "a@"} {
		for n := 1; n < 40; n++ {
			value := strings.Repeat(unit, n)
			got := masked([]byte(value))
			if shown := utf8.RuneCountInString(strings.NewReplacer("*", "", "@", "").Replace(got)); shown > 4 || shown*4 > utf8.RuneCountInString(value) || !isMask([]byte(got)) {
				t.Errorf("%s became %s", value, got)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	for setting, want := range map[string]string{
		`{a: {b: hide}}`: "output.a.b: write show", `{a: [show]}`: "output.a:", `{a: null}`: "output.a:", `{a: {$text: show}}`: "output.a.$text: this key",
		`{$text: mask}`: "only be show", `{$record: "c/{"}`: "braces", `{$record: customers}`: "names no field",
	} {
		if _, err := Compile(fields(t, setting)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", setting, err)
		}
	}
	for _, rule := range []string{`{}`, `{a: show}`, `{a: {b: all}}`, `{"*": omit}`, `{$record: "c/{id}"}`} {
		if _, err := CompileTightening(fields(t, rule)); err == nil {
			t.Errorf("the rule %s was accepted", rule)
		}
	}
}

func TestWidens(t *testing.T) {
	old := fields(t, `{a: mask, b: show, c: {d: show}, e: all}`)
	for setting, want := range map[string][]string{
		``: {""}, `{}`: nil, `{a: omit, b: mask, c: {d: alias}, e: {f: show}}`: nil,
		`{a: alias, b: all, c: {f: mask}, g: show, $text: show}`: {"$errors", "$text", "a", "b", "c.f", "g"},
	} {
		if got := fields(t, setting).Widens(old); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", setting, got, want)
		}
	}
}

func TestActsOn(t *testing.T) {
	for ids, want := range map[string]bool{
		"customers/1": true, "customers/1 mail/shop.example": true, "customers/1 customers/1/orders/2": true,
		"customers/10": false, "customers/1 customers/2": false, "customers/1/orders/2": false, "customers/1**": false, "customers/1 customers**": false,
	} {
		var resources []resource.Resource
		for id := range strings.FieldsSeq(ids) {
			id, subtree := strings.CutSuffix(id, "**")
			resources = append(resources, resource.Resource{ID: id, Subtree: subtree})
		}
		if ActsOn(resources, "customers/1") != want {
			t.Errorf("%s: want %v", ids, want)
		}
	}
}

const customerSchema = `{"type":"object","required":["id","email"],"$defs":{"home":{"type":"object","properties":{"city":{"type":"string","enum":["A"]},"next":{"$ref":"#/$defs/home"}}}},
	"properties":{"id":{"type":"integer"},"email":{"type":"string","format":"email"},"card":{"type":"integer"},"password":{"type":"string"},
	"homes":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/home"}}}}`

func TestSchema(t *testing.T) {
	got := view(t, `{id: show, card: mask, homes: {city: show}}`).Exposure.Schema([]byte(customerSchema), false)
	want := `{"type":"object","properties":{"id":{"type":["integer","string"]},"card":{"description":"Masked: most of it is hidden.","type":"string"},` +
		`"homes":{"type":"array","items":{"type":"object","properties":{"city":{"type":"string","examples":["A"]}}}}}}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if rest := view(t, `{id: show, "*": mask}`).Exposure.Schema([]byte(customerSchema), false); string(payload.Get(rest, "properties", "id", "type")) != `["integer","string"]` {
		t.Errorf("an id that repeats a masked value would not fit %s", rest)
	}
	if endless := (*Exposure)(nil).Schema([]byte(customerSchema), true); payload.Check(endless) != nil || strings.Count(string(endless), `"type"`) != 1 {
		t.Errorf("got %s", endless)
	}
}

func TestPropose(t *testing.T) {
	got := Propose([]byte(customerSchema))
	if _, err := Compile(fields(t, got)); err != nil || !strings.HasPrefix(got, "{id: show, email: alias, card: mask, password: omit, homes: {city: show, ") {
		t.Errorf("got %s, %v", got, err)
	}
	if got := Propose([]byte(`{"properties":{"content":{"type":"string"}}}`)); got != "" {
		t.Errorf("got %s for a harmless schema", got)
	}
}

func FuzzFilter(f *testing.F) {
	f.Add(`{"content":[`+text(`{"a":[{"id":1,"b":"x@y.example"}],"c":"x@y.example"}`)+`],"structuredContent":{"c":[1]},"isError":true}`, customerSchema)
	f.Add(`{"content":[{"type":"resource","resource":{"text":"[1]"}},1],"code":1}`, `{"$ref":"#","items":[{}],"type":[[]],"anyOf":[true]}`)
	f.Add(`{}`, `{"type":"object","properties":{"e":{"type":"\u007f"},"x":{"type":"\u007f"}}}`)
	views := []*View{view(f, `{a: {$record: "c/{id}", b: alias}, c: show, d: mask, e: approver}`), view(f, `{$text: show, $media: show, "*": all, d: omit}`, `{$text: show, c: mask}`)}
	f.Fuzz(func(t *testing.T, result, schema string) {
		for _, v := range views {
			for kind := range Prose + 1 {
				if payload.Check([]byte(result)) != nil {
					break
				}
				if out, _, err := v.Result([]byte(result), kind); err == nil && payload.Check(out) != nil {
					t.Fatalf("%s became %s", result, out)
				}
				v.Notice([]byte(result))
			}
			if payload.Check([]byte(schema)) == nil {
				if out := v.Exposure.Schema([]byte(schema), false); payload.Check(out) != nil {
					t.Fatalf("%s became %s", schema, out)
				}
				Propose([]byte(schema))
			}
		}
	})
}

// customers is a tool result with n records, each in both copies.
