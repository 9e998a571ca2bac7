package mcpwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestParseKeepsSpans(t *testing.T) {
	m, err := Parse([]byte(` { "result" : {"n": 9007199254740993,"z":1,"a":"\ud83d"}, "error":null, "id":"x", "jsonrpc":"2.0", "new":[] } `))
	if err != nil || string(m.Result) != `{"n": 9007199254740993,"z":1,"a":"\ud83d"}` || string(m.ID) != `"x"` || !m.IsResponse() {
		t.Fatalf("got %+v, %v", m, err)
	}
}

func TestParseRefuses(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for raw, want := range map[string]error{
		``:                                     ErrSyntax,
		`{"jsonrpc":"2.0","method":"a"} x`:     ErrSyntax,
		`{"jsonrpc":"2.0","id":1,"\u0069d":2}`: ErrSyntax,
		`{"jsonrpc":"2.0","result":{"a":1,"a":2}}`:                                  ErrSyntax,
		"{\"jsonrpc\":\"2.0\",\"method\":\"\xff\"}":                                 ErrSyntax,
		`{"jsonrpc":"2.0","id":1,"result":` + nested(129) + `}`:                     ErrSyntax,
		`{"jsonrpc":"2.0","id":1,"result":` + nested(128) + `}`:                     nil,
		`{"jsonrpc":"2.0","method":"a","params":{"arguments":` + nested(128) + `}}`: nil,
		`7`:                                               ErrInvalid,
		`{"id":1,"method":"a"}`:                           ErrInvalid,
		`{"jsonrpc":"2.0","id":1,"Method":"a"}`:           ErrInvalid,
		`{"jsonrpc":"2.0","id":{},"method":"a"}`:          ErrInvalid,
		`{"jsonrpc":"2.0","id":null,"method":"a"}`:        ErrInvalid,
		`{"jsonrpc":"2.0","id":1,"result":{},"error":{}}`: ErrInvalid,
		`{"jsonrpc":"2.0","method":"a","params":1}`:       ErrInvalid,
	} {
		if _, err := Parse([]byte(raw)); !errors.Is(err, want) {
			t.Errorf("%.80s: got %v, want %v", raw, err, want)
		}
	}
}

// events reads a whole stream, and writes an oversized event as "!".
func events(source io.Reader, limit int) (all []string, lastID string) {
	for r := NewEventReader(source, limit); ; {
		event, err := r.Next()
		if _, ok := errors.AsType[*TooLargeError](err); ok {
			all = append(all, "!")
		} else if err != nil {
			return all, r.LastID
		} else {
			all = append(all, event.Name+"="+string(event.Data))
		}
	}
}

func TestEventsInEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r", "\r\n"}).Draw(t, "line end")
		stream := rapid.SampledFrom([]string{"", BOM}).Draw(t, "start")
		var want []string
		for _, lines := range rapid.SliceOf(rapid.SliceOfN(rapid.StringMatching(`[a-z:{]{1,30}`), 1, 3)).Draw(t, "events") {
			for _, line := range lines {
				stream += rapid.SampledFrom([]string{"data:", "data: ", ":comment" + end + "data:", "new" + end + "data:"}).Draw(t, "field") + line + end
			}
			stream += end
			if data := strings.Join(lines, "\n"); len(data) <= 20 {
				want = append(want, "message="+data)
			} else if len(data) > 21 {
				want = append(want, "!")
			} else {
				t.Skip() // the line break between two fields is not counted
			}
		}
		stream += "id: 7" + end + end
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream)), iotest.DataErrReader(strings.NewReader(stream))} {
			if got, id := events(source, 20); !reflect.DeepEqual(got, want) || id != "7" {
				t.Fatalf("%q gave %q and id %q, want %q", stream, got, id, want)
			}
		}
	})
}

func TestEventIsGivenBeforeMoreArrives(t *testing.T) {
	r := NewEventReader(io.MultiReader(strings.NewReader("data: 1\r\r"), iotest.ErrReader(errors.New("read too far"))), 9)
	if event, err := r.Next(); string(event.Data) != "1" || err != nil {
		t.Fatalf("got %q, %v", event.Data, err)
	}
}

func TestLongLineIsSkippedWithItsEnds(t *testing.T) {
	r := NewLineReader(strings.NewReader("<"+strings.Repeat("x", 1<<20)+">\r\nnext"), 1000)
	_, err := r.Next()
	if long, ok := errors.AsType[*TooLargeError](err); !ok || long.Head[0] != '<' || !bytes.HasSuffix(long.Tail, []byte("x>\r")) || len(r.buf) > 1<<16 {
		t.Fatalf("got %v with a buffer of %d", err, len(r.buf))
	}
	if line, err := r.Next(); string(line) != "next" || err != nil {
		t.Fatalf("got %q, %v", line, err)
	}
}

func TestParams(t *testing.T) {
	params, err := Params([]byte(`{"inputSchema":{"properties":{"a":{"properties":{"n":{"x-mcp-header":"row-id"}}}}}}`))
	if err != nil || len(params) != 1 || params[0].Header != "Mcp-Param-Row-Id" {
		t.Fatalf("got %v, %v", params, err)
	}
	p, arguments := params[0], []byte(`{"a":{"n":4.2e1}}`)
	if !p.Matches([]string{"42"}, arguments) || p.Matches([]string{"43"}, arguments) || p.Matches(nil, arguments) || !p.Matches(nil, []byte(`{"a":{"n":null}}`)) {
		t.Error("a header must be there exactly when the argument is, and agree with it")
	}
	if _, err := Params([]byte(`{"inputSchema":{"properties":{"a":{"x-mcp-header":"a\r\nb"}}}}`)); err == nil {
		t.Error("a header name with a line break was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"a","params":{"b":[1]}}`))
	f.Add([]byte(`[{"jsonrpc":"2.0","id":"1","error":{"code":1}}]`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, err := Split(raw); err == nil && !json.Valid(raw) {
			t.Fatal("split invalid JSON")
		}
		m, err := Parse(raw)
		if err != nil {
			return
		}
		var peer map[string]json.RawMessage
		if err := json.Unmarshal(raw, &peer); err != nil {
			t.Fatalf("accepted what encoding/json refuses: %v", err)
		}
		if !bytes.Equal(m.ID, peer["id"]) || !bytes.Equal(m.Params, unlessNull(peer["params"])) || !bytes.Equal(unlessNull(m.Result), unlessNull(peer["result"])) {
			t.Fatalf("read %+v where encoding/json reads %s", m, peer)
		}
	})
}

func FuzzEvents(f *testing.F) {
	f.Add(BOM + "event: a\r\ndata: 1\rdata\n\nid: 2\nretry: 5\n\ndata: " + strings.Repeat("x", 40))
	f.Fuzz(func(t *testing.T, stream string) {
		whole, id := events(strings.NewReader(stream), 16)
		bytewise, bytewiseID := events(iotest.OneByteReader(strings.NewReader(stream)), 16)
		if !reflect.DeepEqual(whole, bytewise) || id != bytewiseID {
			t.Fatalf("%q in one read, %q byte by byte", whole, bytewise)
		}
	})
}

func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"plain", " padded ", "a\r\nb", "=?base64?literal?=", "=?base64?=", "世界"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		header := EncodeHeader(value)
		if back, ok := DecodeHeader(header); !ok || back != value || strings.ContainsAny(header, "\r\n\x00") {
			t.Fatalf("%q became %q and then %q", value, header, back)
		}
	})
}
