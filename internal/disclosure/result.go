package disclosure

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/postern/postern/internal/payload"
)

// Kind is the form in which a target answered.
type Kind int

const (
	ToolResult  Kind = iota // an MCP tool result
	Value                   // any JSON value
	FailedValue             // any JSON value that reports a failure
	Fault                   // a JSON-RPC error object
	Prose                   // a prompt, a resource, a completion or a service's request
)

// View is what one caller may see of one call.
type View struct {
	Exposure *Exposure     // nil exposes everything
	Tighter  []*Tightening // from policy
	Echoes   []Held        // the aliases that the call resolved

	Record     string            // the one resource that the call acts on, if there is one
	Mint       func(Held) string // names the alias of a value; nil where none can be kept
	Refiltered bool              // the result has been through a view, whose masks and aliases stand
}

// Filters reports whether the view has rules for fields.
func (v *View) Filters() bool { return v.Exposure != nil || len(v.Tighter) > 0 }

func (v *View) filter() *filter {
	f := &filter{View: v, root: everything, tighter: v.Tighter, channels: channels{true, true, true}}
	if v.Exposure != nil {
		f.root, f.channels = v.Exposure.root, v.Exposure.channels
	}
	for _, t := range v.Tighter {
		f.channels = channels{f.text && t.text, f.media && t.media, f.errors && t.errors}
	}
	for _, resolved := range v.Echoes {
		f.secrets.learn(resolved.Value, echo, resolved.Alias)
	}
	return f
}

// failed prepares for a result that reports a failure. Errors have shapes of their own.
func (f *filter) failed() {
	if f.text = f.errors; f.errors {
		f.open()
	}
}

// open lets data of any shape through, less the fields that are withheld by name.
func (f *filter) open() {
	if f.Exposure != nil {
		f.root, f.tighter = everything, append(slices.Clip(f.tighter), f.Exposure.protected)
	}
}

const withheldError = `"The call ran and the service reported an error. Its text is withheld (result_withheld), since it may quote fields that this agent may not see."`

// Result returns what may be seen of checked JSON, and the values that must be
// kept before it is given out. An error says why all of it is withheld, and quotes none of it.
func (v *View) Result(body []byte, kind Kind) (out []byte, held []Held, err error) {
	if !v.Filters() && len(v.Echoes) == 0 {
		return body, nil, nil
	}
	f := v.filter()
	switch body = bytes.TrimSpace(body); {
	case !v.Filters():
		out, err = f.finish(body, nil)
	case kind == ToolResult:
		out, err = f.tool(body)
	case kind == Value:
		out, err = f.finish(f.plain(body))
	case kind == Prose:
		out, err = f.finish(f.prose(body))
	default:
		out, err = f.finish(f.failure(body, kind), nil)
	}
	if err != nil {
		return nil, nil, err
	}
	return out, f.held, nil
}

func (f *filter) plain(body []byte) ([]byte, error) {
	if isFile(body) {
		if !f.media {
			return nil, errMedia
		}
		return body, nil
	}
	if body[0] != '"' {
		out, err := f.data(body)
		f.shown = append(f.shown, out)
		return out, err
	}
	text := unquote(body)
	if structured(text) {
		out, err := f.plain(bytes.TrimSpace(text))
		return payload.AppendString(nil, string(out)), err
	}
	if !f.text || opensLikeData(text) {
		return nil, errProse
	}
	return body, nil
}

// isFile reports whether value is the form in which an HTTP operation gives a body that is not text.
func isFile(value []byte) bool {
	return bytes.HasPrefix(value, []byte(`{"mimeType":`)) && payload.Get(value, "blob") != nil && bytes.Equal(value, pick(value, "mimeType", "blob"))
}

// failure filters an error that is not a tool result. Its numeric code is always kept.
func (f *filter) failure(body []byte, kind Kind) []byte {
	if f.failed(); f.errors {
		if out, err := f.data(body); err == nil && (kind != Fault || payload.Get(out, "message") != nil && isCode(payload.Get(out, "code"))) {
			return out
		}
	}
	out := []byte(`{"message":` + withheldError + `}`)
	if kind == Fault {
		out = payload.Set(out, "code", []byte("-32603"))
	}
	for _, name := range []string{"code", "status"} {
		if code := payload.Get(body, name); isCode(code) {
			out = payload.Set(out, name, code)
		}
	}
	return out
}

func isCode(raw []byte) bool {
	return len(raw) > 0 && len(raw) <= 6 && len(bytes.Trim(raw, "-0123456789")) == 0
}

// finish takes the withheld values out of what is shown.
func (f *filter) finish(out []byte, err error) ([]byte, error) {
	c := f.concealer(len(out))
	if out, err = c.conceal(out), cmp.Or(err, c.err); err != nil {
		return nil, err
	}
	return out, nil
}

// copies returns each copy of a result's data as JSON.
func copies(result []byte, kind Kind) (data [][]byte) {
	if kind != ToolResult {
		return [][]byte{result}
	}
	if content := payload.Get(result, "structuredContent"); content != nil {
		data = append(data, content)
	}
	for block := range payload.Elements(payload.Get(result, "content")) {
		for _, quoted := range [][]byte{payload.Get(block, "text"), payload.Get(block, "resource", "text")} {
			if text := unquote(quoted); structured(text) {
				data = append(data, text)
			}
		}
	}
	return data
}
