// Package command keeps the invocations that must be remembered: writes, calls
// with a request key, and calls that wait. It is what makes a retry safe.
package command

import (
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// Command is one stored invocation.
type Command struct {
	ID         string    `json:"command"`
	Account    string    `json:"account"`
	Agent      string    `json:"agent"`
	Delegation string    `json:"delegation"`
	Checkpoint string    `json:"checkpoint"`
	Digest     string    `json:"digest"` // keyed, as in the audit log
	Trace      string    `json:"trace"`
	Writes     bool      `json:"writes"`
	Status     Status    `json:"status"`
	Code       string    `json:"code,omitempty"` // why it waits, or has no result
	Node       string    `json:"node,omitempty"`
	Changed    time.Time `json:"changed"`
	Deadline   time.Time `json:"deadline,omitzero"` // while it is pending
	Expires    time.Time `json:"expires"`           // when it is forgotten
	Fault      bool      `json:"-"`                 // the result is a JSON-RPC error

	key, twin     []byte // keyed hashes by which a retry finds it
	input, result []byte // sealed
}

var handles = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns a handle. Handles sort by time, so that new commands are
// appended to their index and old ones leave from its other end. A handle
// grants nothing, so it need not be secret.
func NewID(now time.Time) string { return handle(now, rand.Uint64(), rand.Uint64()) }

func handle(now time.Time, high, low uint64) string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMilli())<<16|high>>48)
	binary.BigEndian.PutUint64(id[8:], low)
	var text [30]byte
	return string(handles.AppendEncode(append(text[:0], "cmd_"...), id[:]))
}

// IsID reports whether text has the form of a handle.
func IsID(text string) bool {
	if len(text) != 30 || text[:4] != "cmd_" {
		return false
	}
	id, err := handles.DecodeString(text[4:])
	return err == nil && len(id) == 16
}
