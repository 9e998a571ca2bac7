package gate

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
)

// trace is a call's place in a W3C trace.
type trace struct {
	id      string
	span    string // this call's own
	caller  string // the span that it was made from, if any
	sampled bool
}

// joinTrace continues the trace that a traceparent names, or starts one.
func joinTrace(traceparent string) trace {
	var fields [4]string
	rest, more := traceparent, false
	for i := range fields {
		fields[i], rest, more = strings.Cut(rest, "-")
	}
	version, id, span, flags := fields[0], fields[1], fields[2], fields[3]
	valid := isHex(version, 2) && version != "ff" && (version != "00" || !more) && isHex(flags, 2) &&
		isHex(id, 32) && strings.Trim(id, "0") != "" && isHex(span, 16) && strings.Trim(span, "0") != ""
	var buffer [48]byte
	fresh := string(appendRandom(appendRandom(appendRandom(buffer[:0]))))
	if !valid {
		return trace{id: fresh[16:], span: fresh[:16], sampled: true}
	}
	return trace{id: id, span: fresh[:16], caller: span, sampled: strings.ContainsAny(flags[1:], "13579bdf")}
}

// parent returns the traceparent for a target, in the trace that the command began in.
func (t trace) parent(id string) string {
	flags := "-00"
	if t.sampled {
		flags = "-01"
	}
	return "00-" + id + "-" + t.span + flags
}

func isHex(s string, length int) bool {
	return len(s) == length && strings.Trim(s, "0123456789abcdef") == ""
}

func appendRandom(dst []byte) []byte {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], rand.Uint64()|1)
	return hex.AppendEncode(dst, b[:])
}
