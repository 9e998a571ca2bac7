package mcp

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/surface"
)

// codeRefused is the JSON-RPC code of a refusal that cannot be a tool result. Its data holds Postern's own code.
const codeRefused = -31000

// stall is how long a client may leave a notice unread before it loses its stream.
const stall = 10 * time.Second

// outlet writes one HTTP response: plain JSON, unless something has to be sent ahead of the reply.
type outlet struct {
	w         http.ResponseWriter
	batch     bool
	begun     bool // of a batch: its array is open
	streaming bool
}

// reply sends the answer to a request. The status counts only where it is the whole response.
func (o *outlet) reply(status int, message []byte) {
	switch {
	case o.streaming:
		_, _ = io.WriteString(o.w, "event: message\ndata: ")
		_, _ = o.w.Write(append(mcpwire.Flatten(message), "\n\n"...))
	case o.batch:
		separator := ","
		if !o.begun {
			o.w.Header().Set("Content-Type", "application/json")
			separator, o.begun = "[", true
		}
		_, _ = io.WriteString(o.w, separator)
		_, _ = o.w.Write(message)
	default:
		surface.JSON(o.w, status, message)
	}
}

func (o *outlet) accept() {
	if !o.batch {
		o.w.WriteHeader(http.StatusAccepted)
	}
}

func (o *outlet) endBatch() {
	if o.begun {
		_, _ = io.WriteString(o.w, "]")
	} else {
		o.w.WriteHeader(http.StatusAccepted)
	}
}

// notify sends a notification now, and reports whether the client is still there.
func (o *outlet) notify(method string, params []byte) bool {
	return o.push(mcpwire.AppendEvent(nil, mcpwire.AppendRequest(nil, nil, method, params)))
}

// push turns the response into an event stream, and sends text on it.
func (o *outlet) push(text []byte) bool {
	if !o.streaming {
		o.streaming = true
		header := o.w.Header()
		header.Set("Content-Type", "text/event-stream")
		header.Set("Cache-Control", "no-store, no-transform")
		header.Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(o.w)
	_ = control.SetWriteDeadline(time.Now().Add(stall))
	_, _ = o.w.Write(text) // Flush reports the failure
	err := control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
	return err == nil
}

// canStream reports whether messages can go ahead of the reply.
func (x *exchange) canStream() bool {
	accept := strings.ToLower(strings.Join(x.r.Header["Accept"], ","))
	return !x.out.batch && (accept == "" || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*"))
}

// result answers with an object, to which the newer era adds resultType.
func (x *exchange) result(object []byte) {
	buffer := surface.NewBuffer()
	defer buffer.Release()
	message := append(append(buffer.Bytes, `{"jsonrpc":"2.0","id":`...), x.ID...)
	message = append(message, `,"result":`...)
	if x.client.era == modern {
		message = append(message, `{"resultType":"complete"`...)
		if object = bytes.TrimSpace(object[1:]); object[0] != '}' {
			message = append(message, ',')
		}
	}
	buffer.Bytes = append(append(message, object...), '}')
	x.out.reply(http.StatusOK, buffer.Bytes)
}

func (x *exchange) fail(status, code int, message string, data []byte) {
	x.out.reply(status, mcpwire.AppendError(nil, x.ID, code, message, data))
}

// reject answers a request that breaks the protocol, once the gate has audited it.
func (x *exchange) reject(code int, message string, data []byte) {
	refusal := surface.Refuse(x.r, x.gate, x.caller, gate.InvalidInput, message)
	if refusal.Code != gate.InvalidInput {
		x.refuse(refusal)
		return
	}
	if data == nil {
		data = facts(refusal)
	}
	x.fail(http.StatusBadRequest, code, refusal.Message, data)
}

// refuse sends a refusal as a JSON-RPC error, with the HTTP status that clients act on.
func (x *exchange) refuse(refusal *gate.Refusal) {
	surface.Advise(x.out.w, refusal)
	x.fail(refusal.Code.HTTPStatus(), codeRefused, refusal.Error(), facts(refusal))
}

func facts(refusal *gate.Refusal) []byte { return append(surface.Facts([]byte{'{'}, refusal), '}') }
