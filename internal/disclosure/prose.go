package disclosure

import (
	"bytes"
	"slices"

	"github.com/postern/postern/internal/payload"
)

// prose filters a resource, a prompt or a service's request. What they hold is
// filtered as in a tool's result: JSON by its fields, and the rest by its channel.
func (f *filter) prose(body []byte) ([]byte, error) {
	t := toolResult{filter: f}
	if contents := payload.Get(body, "contents"); contents != nil {
		contents, err := each(contents, t.resource)
		return payload.Set(nil, "contents", contents), err
	}
	if !f.text {
		return nil, errProse
	}
	messages := payload.Get(body, "messages")
	if messages != nil {
		var err error
		if messages, err = each(messages, t.message); err != nil {
			return nil, err
		}
	}
	f.open()
	out, err := f.data(payload.Delete(payload.Delete(body, "messages"), "_meta"))
	if messages != nil && err == nil {
		out = payload.Set(out, "messages", messages)
	}
	return out, err
}

func (t *toolResult) message(message []byte) (_ []byte, err error) {
	content := payload.Get(message, "content")
	if bytes.HasPrefix(content, []byte("[")) {
		content, err = each(content, t.block)
	} else {
		content, err = t.block(content)
	}
	if err != nil {
		return nil, err
	}
	return payload.Set(pick(message, "role"), "content", content), nil
}

// each filters every element of a list, or fails.
func each(list []byte, filter func([]byte) ([]byte, error)) ([]byte, error) {
	out := []byte("[")
	for element := range payload.Elements(list) {
		filtered, err := filter(element)
		if err != nil {
			return []byte("[]"), err
		}
		out = append(separate(out), filtered...)
	}
	return append(out, ']'), nil
}

// noticeMembers are those that MCP defines. Any other has no rule, and is left out.
var noticeMembers = []string{"message", "level", "logger", "data", "uri", "name", "title", "mimeType", "size"}

// Notice returns what may be seen of the params of a progress notice or log
// message, or of a resource's entry in a list, or nil. They come before the result, when it is
// not yet known which values it withholds, so their text passes only where prose is shown.
func (v *View) Notice(params []byte) []byte {
	if !v.Filters() && len(v.Echoes) == 0 {
		return params
	}
	f := v.filter()
	if !v.Filters() {
		params, _ = f.finish(params, nil) // nil on error, which drops the notice
		return params
	}
	var out []byte
	for name, value := range payload.Members(params) {
		var err error
		switch name := string(name); {
		case (name == "progress" || name == "total") && value[0]-'0' <= 9:
		case !f.text, !slices.Contains(noticeMembers, name):
			continue
		case value[0] == '"' || value[0] == '{' || value[0] == '[':
			value, err = f.plain(value)
		}
		if err != nil {
			return nil
		}
		out = payload.Set(out, string(name), value)
	}
	out, _ = f.finish(out, nil)
	return out
}
