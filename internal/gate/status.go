package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
)

// Status tells what became of a command, and runs nothing. The command's input
// is decided on again, so a result is given only to a caller who could make
// the same call now.
func (g *Gate) Status(ctx context.Context, which Lookup) (Reply, error) {
	r := g.newRequest(Call{Caller: which.Caller}, "result")
	r.lookup = &which
	defer r.release()
	err := g.govern(ctx, r, g.limit, g.closeKey, unlessBare(g.resolve), unlessBare(g.prepare), unlessBare(g.decide), g.allowResult)
	if err != nil {
		return Reply{}, err
	}
	if r.stored.Bare() {
		reply := Reply{Command: r.stored.ID, Status: r.stored.Status, Code: Code(r.stored.Code)}
		reply.Message = explain(reply)
		return reply, nil
	}
	return g.read(ctx, r, r.stored)
}

// closeKey finds the command to report on. A key that no call has used is
// closed, so that "never accepted" stays true.
func (g *Gate) closeKey(ctx context.Context, r *request) error {
	if r.lookup.Command != "" || r.lookup.Key == "" || len(r.lookup.Key) > MaxKey {
		return g.find(ctx, r)
	}
	return g.byKey(ctx, r, command.Resolve)
}

func unlessBare(next step) step {
	return func(ctx context.Context, r *request) error {
		if r.stored.Bare() {
			return nil
		}
		return next(ctx, r)
	}
}

// allow records a decision that has nothing to settle in the store.
func (g *Gate) allow(ctx context.Context, r *request) error {
	return g.commit(ctx, r, func(*store.Tx) error { return nil })
}

// find loads the command that a look-up names, if it is this agent's.
func (g *Gate) find(ctx context.Context, r *request) (err error) {
	if r.lookup.Command == "" && r.lookup.Key != "" {
		return g.byKey(ctx, r, command.ByKey)
	}
	c, err := g.commands.Get(ctx, r.lookup.Command)
	switch {
	case err != nil:
		return err
	case c == nil:
		return unknownCommand()
	case c.Account != r.agent.Account || c.Agent != r.owner():
		return unknownCommand().because("not_owner")
	}
	r.stored = c
	return nil
}

func (g *Gate) byKey(ctx context.Context, r *request, get func(*store.Tx, *command.Command) (*command.Command, error)) error {
	c := &command.Command{
		ID: r.id, Account: r.agent.Account, Agent: r.owner(), Delegation: r.agent.ID, Trace: r.trace.id,
		Expires: r.now.Add(r.state.revision.Limits.ReplayWindow),
	}
	g.commands.SetKey(c, r.lookup.Key)
	err := g.store.Write(ctx, func(tx *store.Tx) (err error) {
		if tx.Epoch() != r.state.Epoch {
			return errStale
		}
		r.stored, err = get(tx, c)
		return err
	})
	if err == nil && r.stored == nil {
		return unknownCommand()
	}
	return err
}

// recall makes the request the call that its stored command was.
func (g *Gate) recall(ctx context.Context, r *request) (err error) {
	if r.stored == nil {
		if err := g.find(ctx, r); err != nil {
			return err
		}
	}
	if r.stored.Bare() {
		return unknownCommand()
	}
	r.Checkpoint = r.stored.Checkpoint
	r.Input, err = g.commands.Input(r.stored)
	return err
}

// readsResult reports whether the request can only ever read a stored command.
func (r *request) readsResult() bool {
	return r.stored != nil && (r.action == "result" || r.stored.Status != command.Pending)
}

// disclaim keeps the refusal of a look-up or a retry from passing for the fate of its command. To say that a write
// which ran did not would invite a second one.
func (r *request) disclaim(err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || r.stored != nil && r.stored.Status == command.Refused {
		return
	}
	switch cause, ok := strings.CutSuffix(refusal.Message, didNotRun); {
	case !ok:
	case r.stored != nil && r.stored.Status == command.Pending:
		if slices.Contains([]Code{Paused, Unavailable, TargetUnavailable, RateLimited}, refusal.Code) {
			refusal.Command, refusal.Status = r.stored.ID, command.Pending // these pass, and it can then be resumed
		}
	case r.lookup != nil || r.earlier != nil:
		refusal.Status, refusal.Message = "", cause+" Nothing was sent now, but the command may have run before. Do not repeat it to find out."
	case r.Key != "" && (r.drafted.ID == "" || refusal.Code == Unavailable): // its key may not have been looked up
		refusal.Message += " An earlier call with this request key may have."
	}
}

func unknownCommand() *Refusal {
	return &Refusal{Code: UnknownCommand, Message: "This agent has no such stored command. Writes, keyed calls and waiting calls " +
		"are kept for the replay window; other reads are not kept."}
}

// replay answers a repeated call as the first one was answered.
func (g *Gate) replay(ctx context.Context, r *request) (Reply, error) {
	reply, err := g.read(ctx, r, r.earlier)
	if err != nil {
		return Reply{}, err
	}
	return answer(reply)
}

func (g *Gate) read(ctx context.Context, r *request, c *command.Command) (Reply, error) {
	body, err := g.commands.Result(c)
	if err = g.failure(err); err != nil {
		r.disclaim(err)
		return Reply{}, err
	}
	r.command = *c
	reply := g.disclose(ctx, r, ending{status: c.Status, code: Code(c.Code), result: target.Result{Body: body, Failed: c.Status == command.Failed, Fault: c.Fault}, stored: true})
	reply.Replayed = true
	return g.withApproval(ctx, r, reply)
}

// explain says, for a command with no result, whether it ran and what to do.
func explain(reply Reply) string {
	switch reply.Code {
	case NeverAccepted:
		return "No call with this request key was accepted, and now none will be. Send it again with a new key."
	case command.Settled:
		return fmt.Sprintf("An operator settled this command as %s. Postern has no result for it.", reply.Status)
	case command.Erased:
		return fmt.Sprintf("This command ran and %s. An operator has erased its result. Do not send it again.", reply.Status)
	case command.Expired:
		return "This command waited past its deadline and did not run. Make the call again if it is still wanted."
	case ResultWithheld:
		return withheld(reply, nil)
	case Cancelled:
		return wasCancelled
	case TooLarge:
		return "The call ran, but its result is larger than the limit. Ask for less."
	}
	switch reply.Status {
	case command.Pending:
		return fmt.Sprintf("This command has not run: %s. Continue it with postern_resume (POST /v1/commands/%s/resume).", reply.Code, reply.Command)
	case command.Running:
		return running(reply.Command)
	case command.Indeterminate:
		return fmt.Sprintf("Command %s may or may not have run, and Postern will not send it again. "+
			"Check at the service, or ask an operator to settle it, before you repeat it.", reply.Command)
	case command.Failed:
		return "The service gave no answer to this read. It is safe to try again, with a new request key if you sent one."
	default:
		return "The call did not reach the service, and did not run."
	}
}

func running(id string) string {
	return fmt.Sprintf("Command %s is still running, and was not sent again. Ask postern_status (GET /v1/commands/%[1]s) shortly.", id)
}
