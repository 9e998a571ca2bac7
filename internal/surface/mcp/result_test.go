package mcp

import (
	"net/http/httptest"
	"testing"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
)

func TestPlainValuesBecomeToolResults(t *testing.T) {
	for _, row := range []struct {
		era         era
		status      command.Status
		value, want string
	}{
		{legacy, command.Succeeded, `{"n":1.0}`, `{"content":[{"type":"text","text":"{\"n\":1.0}"}],"structuredContent":{"n":1.0}}`},
		{legacy, command.Succeeded, `[1]`, `{"content":[{"type":"text","text":"[1]"}],"structuredContent":{"result":[1]}}`},
		{legacy, command.Succeeded, `null`, `{"content":[{"type":"text","text":"null"}],"structuredContent":{"result":null}}`},
		{modern, command.Succeeded, `"a\nb"`, `{"content":[{"type":"text","text":"a\nb"}],"structuredContent":"a\nb"}`},
		{modern, command.Failed, `{}`, `{"content":[{"type":"text","text":"{}"}],"isError":true}`},
	} {
		got := client{era: row.era}.toolResult(&gate.Reply{Plain: true, Status: row.status, Result: []byte(row.value)})
		if string(got) != row.want {
			t.Errorf("%s became %s, want %s", row.value, got, row.want)
		}
	}
}

// Whatever a target answers, the client gets one valid message.
func FuzzAnswer(f *testing.F) {
	for _, seed := range []string{`{}`, "{ \n}", ` {"_meta":null} `, `{"structuredContent":7,"_meta":{"a":1}}`, `7`} {
		f.Add([]byte(seed), true, false, "soon")
		f.Add([]byte(seed), true, false, "")
		f.Add([]byte(seed), false, true, "")
	}
	f.Fuzz(func(t *testing.T, result []byte, newer, plain bool, warning string) {
		if len(result) > 100 || payload.Check(result) != nil || payload.Get(result, "resultType") != nil {
			t.Skip()
		}
		recorder := httptest.NewRecorder()
		x := &exchange{out: outlet{w: recorder}, client: client{era: legacy}}
		if x.ID = []byte("1"); newer {
			x.client.era = modern
		}
		x.answerCall(&gate.Reply{Result: result, Plain: plain, Warning: warning}, nil, warning != "")
		message := recorder.Body.Bytes()
		if payload.Check(message) != nil || !isObject(payload.Get(message, "result")) || newer != (payload.Get(message, "result", "resultType") != nil) {
			t.Fatalf("%q became %q", result, message)
		}
	})
}
