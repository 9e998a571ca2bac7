package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/fleet"
	"github.com/postern/postern/internal/target/page"
)

// admitted is the right to send one call. Only admit makes one.
type admitted struct{ instance *fleet.Instance }

// ending is how a command ended, before anything is filtered.
type ending struct {
	status command.Status
	code   Code // why there is no result
	result target.Result
	stored bool // result comes from the store, filtered as it was first given
	prose  bool // result is a service's request to its caller
}

// send calls the target. It tries once more only where that cannot repeat a
// write: the call provably never left, or is a read.
func (g *Gate) send(ctx context.Context, r *request, call *admitted) ending {
	writes := r.checkpoint.Writes()
	if writes {
		ctx = g.serving
	}
	outgoing := &target.Request{
		Checkpoint: r.checkpoint, Input: r.input.Bytes, Command: r.command.ID, Tab: r.tab, Account: r.agent.Account,
		Traceparent: r.trace.parent(r.command.Trace), Progress: g.progress(r), Assertion: g.assert(r),
		Client: g.client(ctx, r), Completion: r.Completion, Watch: r.watch,
	}
	if outgoing.Assertion != "" {
		outgoing.Assert = func() string { return g.assert(r) }
	}
	result, err := call.instance.Call(ctx, outgoing)
	if err != nil && ctx.Err() == nil && isPassing(err) && (!writes || errors.Is(err, target.ErrNotSent)) {
		r.release()
		if _ = g.reserve(ctx, r); r.unready == nil {
			r.entry.Instance, outgoing.Tab = cmp.Or(r.tab.ID, r.instance.ID()), r.tab
			outgoing.Assertion = g.assert(r) // the first may be spent
			result, err = r.instance.Call(ctx, outgoing)
		}
	}
	switch {
	case err == nil && result.Failed:
		return ending{status: command.Failed, result: result}
	case err == nil:
		return ending{status: command.Succeeded, result: result}
	}
	if writes || !errors.Is(err, context.Canceled) { // a caller may drop its own read
		g.log.Warn("call ended without a result", "command", r.command.ID, "checkpoint", r.checkpoint.Ref(), "error", g.loggable(r, err))
	}
	switch {
	case errors.Is(err, target.ErrNotSent) && r.unready != nil:
		return ending{status: command.Refused, code: r.unready.Code}
	case errors.Is(err, target.ErrNotSent) && (errors.Is(err, fleet.ErrDrifted) || errors.Is(err, target.ErrNotAdmitted)):
		return ending{status: command.Refused, code: TargetNotAdmitted}
	case errors.Is(err, page.ErrChanged):
		r.unready = turnedAway()
		return ending{status: command.Refused, code: TargetNotAdmitted}
	case errors.Is(err, target.ErrNotSent):
		return ending{status: command.Refused, code: TargetUnavailable}
	case writes:
		return ending{status: command.Indeterminate, code: Indeterminate}
	case errors.Is(err, target.ErrTooLarge):
		return ending{status: command.Failed, code: TooLarge}
	default:
		return ending{status: command.Failed, code: TargetUnavailable}
	}
}

func isPassing(err error) bool {
	return !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, target.ErrTooLarge) && !errors.Is(err, target.ErrTurnedAway)
}

// record stores the outcome and gives the answer. The answer to a stored
// command waits for that commit; a plain read's outcome rides in the next.
func (g *Gate) record(ctx context.Context, r *request, ended ending, reply Reply) (Reply, error) {
	// Only what was given out is kept, so a later, looser policy cannot show more of it.
	if ended.code = reply.Code; len(reply.Result) > 0 && r.isStored() {
		g.commands.SetResult(&r.command, reply.Result)
	}
	finish := g.finish(r, ended)
	if !r.isStored() {
		g.store.Later(finish)
		return answer(reply)
	}
	if err := g.store.Write(context.WithoutCancel(ctx), finish); err != nil {
		// To acknowledge an outcome that a crash could still lose would be a lie.
		g.log.Error("outcome not recorded yet", "command", r.command.ID, "error", err)
		g.noteOutage(err)
		g.store.Later(finish)
		return Reply{}, &Refusal{
			Code: Indeterminate, Command: r.command.ID, Status: command.Indeterminate,
			Message: fmt.Sprintf("The call was sent, but Postern could not record its outcome yet. Do not send it again: "+
				"ask postern_status (GET /v1/commands/%s) later.", r.command.ID),
		}
	}
	return answer(reply)
}

// finish returns the job that stores an outcome. It is safe to run again
// after a commit whose fate is unknown.
func (g *Gate) finish(r *request, ended ending) func(*store.Tx) error {
	c, entry, stored := r.command, r.entry, r.isStored()
	c.Status, c.Code, c.Fault = ended.status, string(ended.code), ended.result.Fault
	entry.Kind, entry.Outcome, entry.Code = audit.Outcome, string(ended.status), string(ended.code)
	return func(tx *store.Tx) error {
		if stored {
			if news, err := command.Finish(tx, &c); !news || err != nil {
				return err
			}
		}
		audit.Append(tx, &entry)
		return nil
	}
}

// withdraw deals with an admit commit that may have been stored after all.
// The call is not sent, so it must not stay running.
func (g *Gate) withdraw(r *request) {
	if r.isStored() && r.command.ID != "" && r.earlier == nil && r.entry.Outcome == "allowed" {
		g.store.Later(g.finish(r, ending{status: command.Refused, code: Unavailable}))
	}
}

// answer turns a reply without a result into the refusal that explains it.
func answer(reply Reply) (Reply, error) {
	if reply.Result != nil || reply.Code == command.Settled || reply.Code == command.Erased {
		return reply, nil
	}
	refusal := &Refusal{Code: reply.Code, Command: reply.Command, Status: reply.Status, Message: reply.Message}
	switch {
	case reply.Status == command.Indeterminate:
		refusal.Code = Indeterminate
	case reply.Code == command.NodeLost, reply.Code == command.Restored:
		refusal.Code = TargetUnavailable
	}
	return Reply{}, refusal
}
