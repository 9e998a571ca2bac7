package mcpwire

import (
	"regexp"

	"github.com/postern/postern/internal/payload"
)

// lastID matches an id among the members that close a message, after its params or result.
var lastID = regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[\w .:/-]*")\s*(,\s*"(jsonrpc|method)"\s*:\s*"[\w./]*"\s*)*}\s*$`)

// FindID returns the id of a message that may be malformed, or nil if it has no usable one.
func FindID(message []byte) []byte {
	id := payload.Get(message, "id")
	if id == nil || id[0] != '"' && id[0] != '-' && (id[0] < '0' || id[0] > '9') || payload.Check(id) != nil {
		return nil
	}
	return id
}

// Write takes the next piece of the skipped message, and keeps its ends.
func (e *TooLargeError) Write(piece []byte) (int, error) {
	e.add(piece)
	return len(piece), nil
}

// ID returns the skipped message's id, or nil if it is at neither end.
func (e *TooLargeError) ID() []byte {
	if id := FindID(e.Head); id != nil {
		return id
	}
	if match := lastID.FindSubmatch(e.Tail); match != nil && payload.Check(match[1]) == nil {
		return match[1]
	}
	return nil
}
