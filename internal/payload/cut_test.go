package payload

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzCut(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":{"c":1}},"d":2}`, `{"a":{"b":1,"b":2}}`, `{"a":{"b":{"c":1,"c":2}}}`, `{"a":{"b":[}}`,
		`{"a":{"\u0062" : "\"" }}`, `{"a":{"b":1"x"}}`, `{"a":{"b":}}`, `{"a":[{"b":1}]}`, `{"a":{"b":"`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, whole []byte) {
		rest, value := Cut(whole, "a", "b")
		parts := jsontext.Value(rest).IsValid() && (value == nil || jsontext.Value(value).IsValid())
		if valid := jsontext.Value(whole).IsValid(); valid != parts {
			t.Fatalf("%q is valid: %v, but its parts %q and %q: %v", whole, valid, rest, value, parts)
		}
		if parts && value != nil && (!bytes.Equal(value, Get(whole, "a", "b")) || string(Get(rest, "a", "b")) != "null") {
			t.Fatalf("%q was cut into %q and %q", whole, rest, value)
		}
	})
}
