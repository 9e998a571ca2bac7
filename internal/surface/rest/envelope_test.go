package rest

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
)

func TestAQuotedKeyIsTheSameKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringMatching(`[a"\\ ]+`).Draw(t, "key")
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key) + `"`
		if got := unquote(quoted); got != key {
			t.Fatalf("%s was read as %q", quoted, got)
		}
	})
}

// A body is taken only if it is valid once the gate has checked its input.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte(`{"checkpoint":"a/b@1","input":{"a":1}}`))
	f.Add([]byte(`{"input":null,"checkpoint":"a","input":1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var call gate.Call
		if readCall(&call, nil, body) != "" || call.Input != nil && payload.Check(call.Input) != nil {
			return
		}
		// Check lets a lone surrogate through in a value.
		if !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)) || call.Checkpoint == "" {
			t.Fatalf("%q was taken as %+v", body, call)
		}
	})
}
