package surface

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/payload"
)

// HeaderWarning carries a warning for the person behind the agent.
const HeaderWarning = "Postern-Warning"

const (
	maxPooled     = 1 << 20 // so that one huge reply does not hold its memory for good
	deliverWithin = 5 * time.Minute
)

// Buffer is a pooled place to put a reply together.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return &Buffer{make([]byte, 0, 4<<10)} }}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Release ends the use of b and of its bytes.
func (b *Buffer) Release() {
	if cap(b.Bytes) <= maxPooled {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}

var jsonType, problemType = []string{"application/json"}, []string{"application/problem+json"}

// JSON sends a whole reply.
func JSON(w http.ResponseWriter, status int, body []byte) { send(w, status, jsonType, body) }

func send(w http.ResponseWriter, status int, contentType []string, body []byte) {
	if len(body) > maxPooled {
		// The gate no longer counts this call, so nothing else frees the memory if the caller stops reading.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(deliverWithin))
	}
	header := w.Header()
	header["Content-Type"] = contentType
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller who has gone can ask for the command's status
}

// Warn passes on a warning, if there is one.
func Warn(w http.ResponseWriter, warning string) {
	if warning != "" {
		w.Header().Set(HeaderWarning, warning)
	}
}

// Member appends a string to an object that is being written, unless it is empty.
func Member(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	return payload.AppendString(Name(dst, name), value)
}

// Name begins the next member of an object that is being written. The name needs no escaping.
func Name(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(append(dst, '"'), name...), `":`...)
}

// Outcome tells a result from the lack of one, such as the replay of an indeterminate command.
func Outcome(reply *gate.Reply, err error) *gate.Refusal {
	switch {
	case err != nil:
		return gate.AsRefusal(err)
	case reply.Result == nil && reply.Code != "":
		return &gate.Refusal{Code: reply.Code, Message: reply.Message, Command: reply.Command, Status: reply.Status}
	}
	return nil
}

// Facts appends the members that every form of a refusal has.
func Facts(dst []byte, refusal *gate.Refusal) []byte {
	dst = Member(dst, "code", string(refusal.Code))
	dst = Member(dst, "command", refusal.Command)
	dst = Member(dst, "earlier", refusal.Earlier)
	dst = Member(dst, "url", refusal.URL)
	if !refusal.Deadline.IsZero() {
		dst = Member(dst, "deadline", refusal.Deadline.UTC().Format(time.RFC3339))
	}
	if refusal.RetryAfter > 0 {
		dst = append(Name(dst, "retry_after"), retrySeconds(refusal)...)
	}
	return dst
}

func retrySeconds(refusal *gate.Refusal) string {
	return strconv.FormatInt(int64((refusal.RetryAfter+time.Second-1)/time.Second), 10)
}

// Advise sets the headers that tell an HTTP client what to do about a refusal.
func Advise(w http.ResponseWriter, refusal *gate.Refusal) {
	if refusal.RetryAfter > 0 {
		w.Header().Set("Retry-After", retrySeconds(refusal))
	}
	if refusal.Code == gate.Unauthenticated {
		w.Header().Set("WWW-Authenticate", cmp.Or(refusal.Challenge, `Bearer realm="postern"`))
	}
}

// Problem sends a refusal as an RFC 9457 problem.
func Problem(w http.ResponseWriter, refusal *gate.Refusal) {
	ProblemWith(w, refusal.Code.HTTPStatus(), refusal)
}

// ProblemWith is Problem for a code that is not the gate's.
func ProblemWith(w http.ResponseWriter, status int, refusal *gate.Refusal) {
	Advise(w, refusal)
	body := strconv.AppendInt([]byte(`{"type":"about:blank","status":`), int64(status), 10)
	body = Member(body, "title", http.StatusText(status))
	body = Member(body, "detail", refusal.Message)
	body = Facts(body, refusal)
	if refusal.Command != "" {
		body = Member(body, "command_status", string(refusal.Status))
	}
	send(w, status, problemType, append(body, "}\n"...))
}
