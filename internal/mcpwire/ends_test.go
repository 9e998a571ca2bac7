package mcpwire

import (
	"strings"
	"testing"
)

func TestIDOfASkippedMessage(t *testing.T) {
	pad := `"` + strings.Repeat("x", 1000) + `"`
	for message, want := range map[string]string{
		`{"id":"a\"b","params":{"p":PAD,"id":2}}`:              `"a\"b"`,
		`{"params":{"id":1,"p":PAD},"jsonrpc":"2.0","id":7}`:   `7`,
		`{"params":{"p":PAD}, "id": "x-1", "jsonrpc": "2.0"} `: `"x-1"`,
		`{"params":{"p":PAD,"id":2}}`:                          ``,
		`{"params":{"p":PAD},"id":007}`:                        ``,
		`{"id":{},"params":PAD}`:                               ``,
		`{"id":PAD}`:                                           ``,
	} {
		var skipped TooLargeError
		_, _ = skipped.Write([]byte(strings.Replace(message, "PAD", pad, 1)))
		if got := string(skipped.ID()); got != want {
			t.Errorf("%s: got the id %q, want %q", message, got, want)
		}
	}
}
