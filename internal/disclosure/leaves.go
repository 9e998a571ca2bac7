package disclosure

import (
	"bytes"

	"github.com/postern/postern/internal/payload"
)

// leaf is a string or number in JSON, or a member's name.
type leaf struct {
	text   []byte
	member []byte // the name that came last before it
	isName bool
}

// binary reports whether the leaf is the base64 of an image, sound or file.
func (l leaf) binary() bool {
	return (string(l.member) == "blob" || string(l.member) == "data" && len(l.text) >= 64) &&
		reach(l.text, 0, len(l.text), encoded) >= len(l.text)-2 && !bytes.ContainsAny(l.text, "-_")
}

// structured reports whether text is a JSON object or array.
func structured(text []byte) bool {
	trimmed := bytes.TrimSpace(text)
	return len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') && payload.Check(text) == nil
}

// replaceNested is replace for text that may itself be JSON, which stays valid.
func replaceNested(text []byte, find finder, depth int) ([]byte, bool) {
	out, changed := replace(text, find)
	if !changed || depth == maxNesting || !structured(text) {
		return out, changed
	}
	if nested := rewrite(text, func(l leaf) ([]byte, bool) { return replaceNested(l.text, find, depth+1) }); !bytes.Equal(nested, text) {
		return nested, true
	}
	return out, true // what was found is itself JSON, or spans several strings
}

// rewrite passes each leaf of valid JSON through edit. What is changed becomes a
// string, and every other byte stays. If nothing changes it returns raw itself.
func rewrite(raw []byte, edit func(leaf) ([]byte, bool)) []byte {
	var out, name []byte
	done := 0
	for i := 0; i < len(raw); {
		start := i
		var end int
		var text []byte
		switch c := raw[i]; {
		case c == '"':
			end = stringEnd(raw, i)
			text = unquote(raw[i:end])
		case c == '-' || c-'0' <= 9:
			end = reach(raw, i, len(raw), token)
			text = raw[i:end]
		default:
			i++
			continue
		}
		i = end
		for i < len(raw) && raw[i] <= ' ' {
			i++
		}
		isName := i < len(raw) && raw[i] == ':'
		if isName {
			name = nil
		}
		if edited, changed := edit(leaf{text, name, isName}); changed {
			out = payload.AppendString(append(out, raw[done:start]...), string(edited))
			done = end
		}
		if isName {
			name = text
		}
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// stringEnd returns the position after the JSON string that starts at raw[i].
func stringEnd(raw []byte, i int) int {
	for i++; i < len(raw); i++ {
		if c := raw[i]; c == '"' {
			return i + 1
		} else if c == '\\' {
			i++
		}
	}
	return len(raw)
}

// unquote returns the text of a JSON string, without a copy if it has no escapes.
func unquote(quoted []byte) []byte {
	if len(quoted) < 2 {
		return nil
	}
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescape(nil, text, '\\')
}
