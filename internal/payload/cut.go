package payload

import "slices"

// From returns obj from the start of a member's value on, or nil if there is no
// such member. It tells a value's kind without the cost of finding its end.
func From(obj []byte, name string) []byte {
	if _, start, _, ok := find(obj, name); ok {
		return obj[start:]
	}
	return nil
}

// Cut takes the value at a path out of an unchecked object, and leaves null in
// its place in a copy of the rest. The whole is valid exactly if both parts
// are, so an envelope can be checked without reading its cargo a second time.
// If there is no such value, rest is obj itself.
func Cut(obj []byte, path ...string) (rest, value []byte) {
	start := 0
	for _, name := range path {
		_, at, _, ok := find(obj[start:], name)
		if !ok {
			return obj, nil
		}
		start += at
	}
	end := valueEnd(obj, start)
	if end == start {
		return obj, nil
	}
	return slices.Concat(obj[:start], []byte("null"), obj[end:]), obj[start:end:end]
}
