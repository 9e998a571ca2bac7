package disclosure

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/postern/postern/internal/payload"
)

var (
	errProse = errors.New("it is text without fields ($text)")
	errMedia = errors.New("it is an image, a sound or a file ($media)")
)

const withheldPart = `"Part of this result is withheld (result_withheld), since its fields cannot be filtered."`

// toolResult is an MCP tool result being rebuilt. Only what is known is copied:
// _meta, annotations and members of later revisions have no rules, and are left out.
type toolResult struct {
	*filter
	source, structure []byte // structuredContent, before and after
	inText            bool   // a text block carries data
}

func (f *filter) tool(body []byte) ([]byte, error) {
	t := toolResult{filter: f}
	var content []byte
	var isError bool
	for name, value := range payload.Members(body) {
		switch string(name) {
		case "content":
			content = value
		case "structuredContent":
			if value[0] != 'n' {
				t.source = value
			}
		case "isError":
			isError = value[0] == 't'
		case "resultType":
		default:
			f.secrets.learn(value, incidental, withheld)
		}
	}
	if isError {
		f.failed()
	}
	var dropped error
	if t.source != nil {
		if t.structure, dropped = t.copy(t.source); dropped != nil && !isError {
			return nil, dropped
		}
	}
	var blocks [][]byte // an empty one stands for the structured content as text
	for block := range payload.Elements(content) {
		filtered, err := t.block(block)
		if dropped = cmp.Or(dropped, err); filtered != nil {
			blocks = append(blocks, filtered)
		}
	}
	if t.structure != nil && !t.inText {
		blocks = append(blocks, []byte{})
	}
	note := withheldPart
	if isError {
		note, f.shown = withheldError, nil
	}
	if dropped == nil {
		note = ""
	} else if blocks == nil && !isError {
		return nil, dropped
	}
	return t.assemble(blocks, note, isError, len(body))
}

func (t *toolResult) assemble(blocks [][]byte, note string, isError bool, size int) ([]byte, error) {
	c := t.concealer(size)
	structure := c.conceal(t.structure)
	out := append(make([]byte, 0, len(structure)*5/2+128), `{"content":[`...)
	const text = `{"type":"text","text":`
	for _, block := range blocks {
		if out = separate(out); len(block) > 0 {
			out = append(out, c.conceal(block)...)
		} else {
			out = append(payload.AppendString(append(out, text...), string(structure)), '}')
		}
	}
	if note != "" {
		out = append(separate(out), text+note+"}"...)
	}
	if out = append(out, ']'); structure != nil {
		out = append(append(out, `,"structuredContent":`...), structure...)
	}
	if isError {
		out = append(out, `,"isError":true`...)
	}
	return append(out, '}'), c.err
}

// copy filters one copy of the data. Of one that fails, every value counts as withheld.
func (t *toolResult) copy(data []byte) ([]byte, error) {
	out, err := t.data(data)
	if err != nil {
		t.secrets.learn(bytes.TrimSpace(data), incidental, withheld)
		return nil, err
	}
	t.shown = append(t.shown, out)
	return out, nil
}

// block returns what may be seen of a content block, or nil.
func (t *toolResult) block(block []byte) ([]byte, error) {
	kind, _ := payload.String(payload.Get(block, "type"))
	switch kind {
	case "text":
		text, isData, err := t.content(payload.Get(block, "text"))
		// A copy in another shape than the structured one has none of the listed fields.
		if err != nil || t.structure != nil && string(text) == "{}" {
			return nil, err
		}
		if t.inText = t.inText || isData; isData && bytes.Equal(text, t.structure) {
			return []byte{}, nil
		}
		return withText([]byte(`{"type":"text"}`), text), nil
	case "resource":
		out, err := t.resource(payload.Get(block, "resource"))
		if err != nil {
			return nil, err
		}
		return payload.Set(pick(block, "type"), "resource", out), nil
	case "image", "audio":
		if t.media {
			return pick(block, "type", "mimeType", "data"), nil
		}
		return nil, errMedia
	case "resource_link":
		if t.text {
			return pick(block, "type", "uri", "name", "title", "description", "mimeType"), nil
		}
	}
	return nil, errProse
}

func (t *toolResult) resource(resource []byte) ([]byte, error) {
	out := pick(resource, "uri", "mimeType", "blob")
	if payload.Get(out, "blob") == nil {
		text, _, err := t.content(payload.Get(resource, "text"))
		if err != nil {
			return nil, err
		}
		out = withText(out, text)
	} else if !t.media {
		return nil, errMedia
	}
	if !t.text { // nothing says what a URI holds, so it counts as prose
		out = payload.Set(out, "uri", []byte(`"postern:withheld"`))
	}
	return out, nil
}

// content filters the text of a JSON string, which holds data or prose.
func (t *toolResult) content(quoted []byte) (out []byte, isData bool, err error) {
	if len(quoted) == 0 || quoted[0] != '"' {
		return nil, false, errProse
	}
	text := unquote(quoted)
	switch {
	case t.structure != nil && bytes.Equal(text, t.source):
		out = t.structure
	case structured(text):
		if out, err = t.copy(text); err != nil {
			return nil, false, err
		}
	case t.text && !opensLikeData(text):
		return text, false, nil
	default:
		return nil, false, errProse
	}
	return out, true, nil
}

// opensLikeData keeps text that is nearly JSON, such as a reply cut short, from counting as prose: its fields would pass unseen.
func opensLikeData(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(text, "[ \t\r\n\ufeff"), []byte("{"))
}

func withText(object, text []byte) []byte {
	return payload.Set(object, "text", payload.AppendString(nil, string(text)))
}

// pick returns an object with those of the named members that are strings.
func pick(object []byte, names ...string) []byte {
	out := []byte("{}")
	for _, name := range names {
		if value := payload.Get(object, name); value != nil && value[0] == '"' {
			out = payload.Set(out, name, value)
		}
	}
	return out
}
