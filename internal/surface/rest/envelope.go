package rest

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const shape = `Send {"checkpoint": "service/name@1", "input": {...}}.`

// readCall fills in call from an invoke request, or says what is wrong with
// it. The input is left for the gate to check.
func readCall(call *gate.Call, header http.Header, body []byte) (problem string) {
	rest, input := payload.Cut(body, "input")
	if err := payload.Check(rest); err != nil {
		if whole := payload.Check(body); whole != nil {
			err = whole // whose position is the one that the caller can find
		}
		return fmt.Sprintf("The body is not valid: %v. %s", err, shape)
	}
	for name, value := range payload.Members(rest) {
		switch string(name) {
		case "input":
		case "checkpoint":
			call.Checkpoint, _ = payload.String(value)
		default:
			return fmt.Sprintf("The body has an unknown member, %.64q. %s", name, shape)
		}
	}
	if call.Checkpoint == "" {
		return "The body names no checkpoint. " + shape
	}
	call.Input = surface.Input(input)

	if keys := header["Idempotency-Key"]; keys != nil {
		if call.Key = unquote(keys[0]); len(keys) > 1 || call.Key == "" {
			return "Idempotency-Key must be given once, as text that is not empty, bare or in double quotes."
		}
	}
	return ""
}

// unquote reads a key that is bare or an RFC 9651 string. It is empty if the quoting is broken.
func unquote(key string) string {
	if !strings.HasPrefix(key, `"`) {
		return key
	}
	var text []byte
	for i := 1; i < len(key); i++ {
		switch key[i] {
		case '"':
			if i < len(key)-1 {
				return ""
			}
			return string(text)
		case '\\':
			if i++; i == len(key) || key[i] != '"' && key[i] != '\\' {
				return ""
			}
		}
		text = append(text, key[i])
	}
	return ""
}

// isEmpty accepts what HTTP libraries send for no body.
func isEmpty(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) == 0 || string(body) == "{}" || string(body) == "null"
}
