package gate

import (
	"time"

	"github.com/postern/postern/internal/audit"
)

// Event tells an observer how a request ended. It holds nothing that the
// audit record does not, so it follows the same exposure.
type Event struct {
	Record  audit.Record // as far as it was made
	Surface string
	Status  string // of the command; empty for a listing or a result that was given
	Code    Code
	Began   time.Time
	Span    string // the id under which targets were called
	Caller  string // the caller's span, if it sent one
	Sampled bool   // by the caller
}

// Observe has every request reported to observer, which must not block. Call it before serving.
func (g *Gate) Observe(observer func(*Event)) { g.observer = observer }

func (g *Gate) report(r *request, reply Reply, err error) {
	if g.observer == nil {
		return
	}
	event := &Event{
		Record: r.entry, Surface: r.Surface, Status: string(reply.Status), Code: reply.Code,
		Began: r.began, Span: r.trace.span, Caller: r.trace.caller, Sampled: r.trace.sampled,
	}
	if !r.recorded {
		event.Record = audit.Record{Action: r.action, Trace: r.trace.id}
	}
	if err != nil {
		refusal := AsRefusal(err)
		event.Status, event.Code = string(refusal.Status), refusal.Code
	}
	g.observer(event)
}
