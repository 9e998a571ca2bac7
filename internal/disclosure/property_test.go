package disclosure

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/payload"
)

// planter makes a setting, a strict schema and data of one shape, with a marker
// in every field that the setting or the rule withholds.
type planter struct {
	*rapid.T
	rule    Fields
	planted []string
	shown   []string
	names   int
}

type maker func(hidden bool) any

func (p *planter) object(depth int) (Fields, map[string]any, maker) {
	setting, properties := Fields{"$record": "things/{id}", "id": "show"}, map[string]any{"id": map[string]any{"type": "integer"}}
	makers, required := map[string]maker{}, []string{"id"}
	for range rapid.IntRange(1, 4).Draw(p.T, "fields") {
		p.names++
		name := fmt.Sprint("f", p.names)
		mode := rapid.SampledFrom([]string{"", "omit", "approver", "mask", "alias", "show", "show"}).Draw(p.T, "mode")
		schema, value := p.scalar()
		if mode != "" {
			setting[name] = mode
		}
		if depth < 2 && rapid.Bool().Draw(p.T, "nested") {
			var below Fields
			if below, schema, value = p.object(depth + 1); mode == "show" {
				setting[name] = below
			}
		}
		if one := value; rapid.Bool().Draw(p.T, "list") {
			schema = map[string]any{"type": "array", "items": schema, "minItems": 2, "uniqueItems": true}
			value = func(hidden bool) any { return []any{one(hidden), one(hidden)} }
		}
		withheld := mode != "show"
		if rapid.IntRange(0, 9).Draw(p.T, "tightened") == 0 {
			p.rule[name], withheld = rapid.SampledFrom([]string{"omit", "mask", "alias", "approver"}).Draw(p.T, "to"), true
		}
		properties[name], required = schema, append(required, name)
		makers[name] = func(hidden bool) any { return value(hidden || withheld) }
	}
	schema := map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	return setting, schema, func(hidden bool) any {
		p.names++
		object := map[string]any{"id": p.names}
		for _, name := range required[1:] {
			object[name] = makers[name](hidden)
		}
		return object
	}
}

func (p *planter) scalar() (map[string]any, maker) {
	number := rapid.Bool().Draw(p.T, "number")
	schema := map[string]any{"type": "string", "pattern": "^[MS]", "minLength": 8}
	if number {
		schema = map[string]any{"type": "integer", "minimum": 1000}
	}
	return schema, func(hidden bool) any {
		p.names++
		switch {
		case hidden && number:
			p.planted = append(p.planted, fmt.Sprint(7357_0000_0000+p.names))
			return 7357_0000_0000 + p.names
		case hidden:
			p.planted = append(p.planted, fmt.Sprintf("MARKER%d%s end", p.names, rapid.SampledFrom([]string{"", `"\`, "<é😀>", "@a/b"}).Draw(p.T, "odd")))
			return p.planted[len(p.planted)-1]
		case number:
			return 1000 + p.names
		}
		p.shown = append(p.shown, fmt.Sprintf("Shown%d.", p.names))
		return p.shown[len(p.shown)-1] + " " + p.mention()
	}
}

// mention quotes a withheld value in one of the ways that services do.
func (p *planter) mention() string {
	if len(p.planted) == 0 {
		return "nothing"
	}
	value := rapid.SampledFrom(p.planted).Draw(p.T, "mentioned")
	return rapid.SampledFrom([]string{value, strings.ToLower(value), quote(value), url.PathEscape(value), url.QueryEscape(value)}).Draw(p.T, "spelling")
}

func marshal(v any) string { b, _ := json.Marshal(v); return string(b) }

func TestPlantedMarkersNeverComeOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &planter{T: t, rule: Fields{}}
		setting, schema, build := p.object(0)
		data := marshal(build(false))
		v := &View{Mint: mint}
		if len(p.rule) > 0 {
			p.rule["$text"] = "show"
			tightening, err := CompileTightening(p.rule)
			if err != nil {
				t.Fatal(err)
			}
			v.Tighter = []*Tightening{tightening}
		}
		clean := func(channel string, out []byte) {
			if lower := bytes.ToLower(out); bytes.Contains(lower, []byte("marker")) || bytes.Contains(out, []byte("73570000")) || out != nil && payload.Check(out) != nil {
				t.Fatalf("%s of %s\nunder %v and %v\nbecame %s", channel, data, setting, p.rule, out)
			}
		}
		v.Exposure, _ = Compile(setting)
		said := quote("about " + p.mention())
		clean("a progress notice", v.Notice([]byte(`{"progress":1,"message":`+said+`}`)))
		clean("a log message", v.Notice([]byte(`{"level":"info","data":`+data+`}`)))
		for kind, body := range map[Kind]string{
			Fault: `{"code":1,"message":` + said + `,"data":` + data + `}`, FailedValue: data, Value: data, Prose: `{"messages":[` + said + `]}`,
			ToolResult: `{"content":[{"type":"text","text":` + said + `},` + text(data) + `],"isError":true}`,
		} {
			out, _, _ := v.Result([]byte(body), kind)
			clean(fmt.Sprint("kind ", kind), out)
		}

		if rapid.Bool().Draw(t, "prose") {
			setting["$text"] = "show"
			v.Exposure, _ = Compile(setting)
		}
		out, _, err := v.Result([]byte(`{"content":[`+text(data)+`,{"type":"text","text":`+said+`,"_meta":`+data+`},`+
			`{"type":"resource","resource":{"uri":`+said+`,"text":`+quote(" "+data)+`}},{"type":"resource_link","uri":"a:b","name":`+said+`}],`+
			`"structuredContent":`+data+`,"_meta":`+data+`,"extra":`+said+`}`), ToolResult)
		if err != nil {
			t.Fatalf("%s under %v: %v", data, setting, err)
		}
		clean("a tool result", out)
		for _, shown := range p.shown {
			if !bytes.Contains(payload.Get(out, "structuredContent"), []byte(shown)) {
				t.Fatalf("%s is missing from %s", shown, out)
			}
		}

		derived := v.Exposure.Schema([]byte(marshal(schema)), v.Tighter != nil)
		document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(derived))
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(payload.Get(out, "structuredContent")))
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("urn:derived", document); err != nil {
			t.Fatal(err)
		}
		if err := compiler.MustCompile("urn:derived").Validate(value); err != nil {
			t.Fatalf("%s does not fit %s: %v", out, derived, err)
		}
	})
}
