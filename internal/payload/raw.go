package payload

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// The functions in this file are for bytes that passed Check. On other bytes
// they stop early or find nothing, and never panic. The slices they return
// point into their argument, with no spare capacity.

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

// stringEnd returns the index after the string that opens at i.
func stringEnd(s string, i int) int {
	for {
		n := strings.IndexByte(s[i+1:], '"')
		if n < 0 {
			return len(s)
		}
		i += 1 + n
		before := i - 1
		for s[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i + 1
		}
	}
}

// valueEnd returns the index after the value that starts at i.
func valueEnd(b []byte, i int) int {
	for depth := 0; i < len(b); {
		switch c := b[i]; c {
		case '"':
			if end := plain(view(b[:min(len(b), i+25)]), i+1); end < len(b) && b[end] == '"' { // most are short
				i = end + 1
			} else {
				i = stringEnd(view(b), i)
			}
		case '{', '[':
			depth++
			i++
		case '}', ']':
			if depth == 0 {
				return i
			}
			depth--
			i++
		default:
			if depth == 0 && (c == ',' || isSpace(c)) {
				return i
			}
			i++
			continue
		}
		if depth == 0 {
			break
		}
	}
	return i
}

// enter returns the index of the first thing inside b, if b opens with bracket.
func enter(b []byte, bracket byte) int {
	if i := skipSpace(b, 0); i < len(b) && b[i] == bracket {
		return skipSpace(b, i+1)
	}
	return len(b)
}

// following returns the index of what follows the comma after end, if there is one.
func following(b []byte, end int) int {
	if i := skipSpace(b, end); i < len(b) && b[i] == ',' {
		return skipSpace(b, i+1)
	}
	return len(b)
}

// memberAt reads the name of the member at i, and finds where its value starts.
func memberAt(obj []byte, i int) (name []byte, value int, ok bool) {
	if i >= len(obj) || obj[i] != '"' {
		return nil, 0, false
	}
	end := stringEnd(view(obj), i)
	colon := skipSpace(obj, end)
	if colon == len(obj) || obj[colon] != ':' {
		return nil, 0, false
	}
	name = obj[i+1 : end-1 : end-1]
	if bytes.IndexByte(name, '\\') >= 0 {
		text, _ := String(obj[i:end])
		name = []byte(text)
	}
	return name, skipSpace(obj, colon+1), true
}

// Members yields the unescaped name and the raw value of each member of obj.
func Members(obj []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := enter(obj, '{'); ; {
			name, start, ok := memberAt(obj, i)
			if !ok {
				return
			}
			end := valueEnd(obj, start)
			if end == start || !yield(name, obj[start:end:end]) {
				return
			}
			i = following(obj, end)
		}
	}
}

// Elements yields each raw element of arr.
func Elements(arr []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := enter(arr, '['); ; {
			end := valueEnd(arr, i)
			if end == i || !yield(arr[i:end:end]) {
				return
			}
			i = following(arr, end)
		}
	}
}

// find locates a member: where its name starts, where its value starts, and
// where the member before it ends (0 for the first).
func find(obj []byte, name string) (at, value, previous int, ok bool) {
	for at = enter(obj, '{'); ; at = following(obj, previous) {
		var found []byte
		if found, value, ok = memberAt(obj, at); !ok || string(found) == name {
			return at, value, previous, ok
		}
		previous = valueEnd(obj, value)
	}
}

// Get returns the raw value at a path of member names, or nil if it is absent.
func Get(obj []byte, path ...string) []byte {
	if len(path) == 0 {
		return obj
	}
	for _, name := range path {
		_, start, _, ok := find(obj, name)
		if !ok {
			return nil
		}
		obj = obj[start:]
	}
	if end := valueEnd(obj, 0); end > 0 {
		return obj[:end:end]
	}
	return nil
}

// Set returns a copy of obj in which name has the raw value, in its old place
// or else last. Anything but an object, nil included, counts as an empty one.
func Set(obj []byte, name string, value []byte) []byte {
	at, start, previous, ok := find(obj, name)
	if ok {
		return slices.Concat(obj[:start], value, obj[valueEnd(obj, start):])
	}
	head, tail := "{", "}"
	if previous > 0 {
		head, tail = view(obj[:previous]), view(obj[previous:])
	} else if at < len(obj) {
		head, tail = view(obj[:at]), view(obj[at:])
	}
	out := append(make([]byte, 0, len(obj)+len(name)+len(value)+6), head...)
	if previous > 0 {
		out = append(out, ',')
	}
	out = append(AppendString(out, name), ':')
	return append(append(out, value...), tail...)
}

// Delete returns a copy of obj without the named member.
func Delete(obj []byte, name string) []byte {
	at, start, previous, ok := find(obj, name)
	if !ok {
		return bytes.Clone(obj)
	}
	end := valueEnd(obj, start)
	if previous > 0 {
		at = previous
	} else if next := following(obj, end); next < len(obj) {
		end = next
	}
	return slices.Concat(obj[:at], obj[end:])
}

// Replace returns raw with each value at a path of member names replaced by what
// edit returns for it. An array on the way, or at the end, stands for each of its
// elements. All else stays byte for byte.
func Replace(raw []byte, path []string, edit func(value []byte) []byte) []byte {
	if i := enter(raw, '['); i < len(raw) {
		var out []byte
		copied := 0
		for end := valueEnd(raw, i); end > i; end = valueEnd(raw, i) {
			out = append(append(out, raw[copied:i]...), Replace(raw[i:end:end], path, edit)...)
			copied, i = end, following(raw, end)
		}
		return append(out, raw[copied:]...)
	}
	if len(path) == 0 {
		return edit(raw)
	}
	_, start, _, ok := find(raw, path[0])
	if !ok {
		return raw
	}
	end := valueEnd(raw, start)
	return slices.Concat(raw[:start], Replace(raw[start:end:end], path[1:], edit), raw[end:])
}
