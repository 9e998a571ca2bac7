package gate

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/payload"
)

// disclose makes the reply to an ended command. Every result leaves through
// here, fresh or stored, under the request's own state.
func (g *Gate) disclose(ctx context.Context, r *request, ended ending) Reply {
	reply := Reply{
		Command: r.command.ID, Checkpoint: r.ran.Ref(), Trace: r.command.Trace,
		Status: ended.status, Code: ended.code, Warning: r.agent.Warning(r.now),
	}
	if len(ended.result.Body) == 0 {
		if reply.Message = explain(reply); !ended.stored && r.unready != nil && r.unready.Code == reply.Code {
			reply.Message = r.unready.Message
		}
		return reply
	}
	var err error
	if reply.Result, err = g.filter(ctx, r, ended); err != nil {
		reply.Code, reply.Message = ResultWithheld, withheld(reply, err)
		return reply
	}
	reply.Plain, reply.Fault = r.ran.Kind != catalog.Tool, ended.result.Fault
	reply.Untrusted = r.isUntrusted()
	return reply
}

func (r *request) isUntrusted() bool {
	return slices.Contains(r.decision.Flow.Gives, catalog.Untrusted)
}

// MetaUntrusted is the key in _meta that tells a client to treat a message as data.
const MetaUntrusted = "postern/untrusted"

// marked gives the params of what a service says during a call the mark that its result will have.
func (r *request) marked(params []byte) []byte {
	if !r.isUntrusted() {
		return params
	}
	return payload.Set(params, "_meta", payload.Set(payload.Get(params, "_meta"), MetaUntrusted, []byte("true")))
}

// progress returns where a target's progress notices go, or nil.
func (g *Gate) progress(r *request) func([]byte) {
	if r.Progress == nil {
		return nil
	}
	return func(params []byte) {
		if params = g.notice(r, params); params != nil {
			r.Progress(r.marked(params))
		}
	}
}
