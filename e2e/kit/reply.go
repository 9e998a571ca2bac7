package kit

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Reply is an HTTP response, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Err    error

	t testing.TB
}

// JSON is the body or, of an event stream, the last message.
func (r Reply) JSON() string {
	message := r.Body
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
		for line := range strings.Lines(r.Body) {
			if data, ok := strings.CutPrefix(line, "data:"); ok {
				message = strings.TrimSpace(data)
			}
		}
	}
	return message
}

// Get is the function Get on the reply's JSON.
func (r Reply) Get(path ...string) string { return Get(r.JSON(), path...) }

// Raw is the function Raw on the reply's JSON.
func (r Reply) Raw(path ...string) string { return Raw(r.JSON(), path...) }

// Text is the first text block of a tool's result, on either surface.
func (r Reply) Text() string { return r.Get("result", "content", "0", "text") }

// Code is Postern's code on either surface, or the number of a JSON-RPC error. It is empty if there is none.
func (r Reply) Code() string {
	return cmp.Or(r.Get("code"), r.Get("result", "_meta", "postern/status", "code"), r.Get("error", "code"))
}

// Command is the command's handle on either surface.
func (r Reply) Command() string {
	return cmp.Or(r.Get("command"), r.Get("result", "_meta", "postern/status", "command"))
}

// Want fails the test unless the reply has this HTTP status and this code.
func (r Reply) Want(status int, code string) Reply {
	r.t.Helper()
	check(r.t, r.Err)
	if r.Status != status || r.Code() != code {
		r.t.Fatalf("want status %d and code %q, got %d: %.2000s", status, code, r.Status, r.Body)
	}
	return r
}

// WantCode is Want for MCP, whose refusals come with status 200.
func (r Reply) WantCode(code string) Reply { r.t.Helper(); return r.Want(http.StatusOK, code) }

// Raw returns the exact text of the value at a path of member names and array indexes, or "" if there is none. It shares
// no code with the product, whose faults it would otherwise hide.
func Raw(document string, path ...string) string {
	for _, step := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal([]byte(document), &members) == nil {
			document = string(members[step])
			continue
		}
		list := elements(document)
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(list) {
			return ""
		}
		document = string(list[i])
	}
	return document
}

// Get is Raw, but gives a string without its quotes and escapes.
func Get(document string, path ...string) string {
	raw := Raw(document, path...)
	if text, err := jsontext.AppendUnquote(nil, raw); err == nil {
		return string(text)
	}
	return raw
}

// Quote writes text as a string of JSON, which is also one of YAML.
func Quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return string(quoted)
}

func elements(array string) (list []jsontext.Value) {
	_ = json.Unmarshal([]byte(array), &list)
	return list
}
