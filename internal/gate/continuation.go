package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

const (
	// MaxWait is the longest that a resume waits for people. It is below the
	// minute after which most MCP clients give up on a call.
	MaxWait = 50 * time.Second
	// maxWaiting is how many resumes of one agent wait at once. More answer at once.
	maxWaiting = 64
	waitStep   = 200 * time.Millisecond
)

// Cancel withdraws a pending command. For any other it tells what became of it.
func (g *Gate) Cancel(ctx context.Context, which Lookup) (Reply, error) {
	r := g.newRequest(Call{Caller: which.Caller}, "cancel")
	r.lookup = &which
	defer r.release()
	const cancelled = string(Cancelled)
	err := g.govern(ctx, r, g.limit, g.find, func(ctx context.Context, r *request) error {
		return g.commit(ctx, r, func(tx *store.Tx) error {
			c, err := command.ByID(tx, r.stored.ID)
			switch {
			case err != nil:
				return err
			case c == nil:
				return unknownCommand()
			case c.Code == cancelled:
				return nil
			case c.Status != command.Pending:
				return &Refusal{Code: NotPending, Command: c.ID, Status: c.Status, Message: fmt.Sprintf("Nothing was cancelled: command %s is already %s.", c.ID, c.Status)}
			}
			return errors.Join(evidence.End(tx, evidence.ApprovalOf(c.ID), evidence.Cancelled, "", "agent:"+c.Agent), command.Withdraw(tx, c.ID, cancelled))
		})
	})
	if err != nil {
		return Reply{}, err
	}
	return Reply{Command: r.stored.ID, Checkpoint: r.stored.Checkpoint, Trace: r.stored.Trace, Status: command.Refused, Code: Cancelled, Message: wasCancelled}, nil
}

// await waits for people to answer the continuation err, if it is one, and
// reports whether they did. The store is polled, since they may answer at any node.
func (g *Gate) await(ctx context.Context, r *request, err error, wait time.Duration) bool {
	continuation, _ := errors.AsType[*Refusal](err)
	if wait <= 0 || continuation == nil || continuation.Code != ApprovalRequired && continuation.Code != AuthenticationRequired {
		return false
	}
	defer r.release()
	if !g.enter(ctx, r, "waiting for people", maxWaiting) {
		return false
	}
	for tick, limit := time.Tick(waitStep), time.After(min(wait, MaxWait)); ; {
		select {
		case <-tick:
			if waits, err := g.evidence.Waits(ctx, evidence.ApprovalOf(continuation.Command)); !waits || err != nil {
				return true
			}
			continue
		case <-limit:
		case <-g.draining:
		case <-ctx.Done():
		}
		return false
	}
}

// withApproval adds to the reply about a command that has not run how its
// approval stands, if it has one.
func (g *Gate) withApproval(ctx context.Context, r *request, reply Reply) (Reply, error) {
	if reply.Status != command.Pending && reply.Status != command.Refused {
		return reply, nil
	}
	a, err := g.evidence.Get(ctx, evidence.ApprovalOf(reply.Command))
	switch {
	case a == nil || a.State == evidence.Used:
		return reply, g.failure(err)
	case a.State.Open():
		reply.Code = awaitedCode(a, r)
	default:
		reply.Status, reply.Code = command.Refused, Code(a.State.Code())
		err = g.store.Write(ctx, func(tx *store.Tx) error { return evidence.Told(tx, a.Command) })
	}
	reply.Message = g.tell(a, r)
	return reply, g.failure(err)
}

const wasCancelled = "This command was cancelled. It did not run, and now never will."

// tell says how an approval stands. The model may see nothing but this text.
// It names no approver, and holds nothing that could approve.
func (g *Gate) tell(a *evidence.Approval, r *request) string {
	resume := fmt.Sprintf("pass command %s to postern_resume (POST /v1/commands/%[1]s/resume), or repeat this exact call", a.Command)
	deadline := a.Expires.UTC().Format(time.RFC3339)
	switch a.State {
	case evidence.Rejected, evidence.Revoked:
		text := fmt.Sprintf("A person %s this call, so it did not run. Do not ask again unless your user tells you to.", a.State)
		if a.Note != "" {
			text += " Their reason: " + a.Note
		}
		return text
	case evidence.Cancelled:
		return wasCancelled
	case evidence.Expired:
		return "This command's approval expired, and it did not run. Make a new call if it is still wanted."
	case evidence.Invalidated:
		return fmt.Sprintf("This command's approval no longer holds (%s), and it did not run. Make a new call to ask again.", strings.ReplaceAll(a.Reason, "_", " "))
	}
	if a.State == evidence.Approved && !a.StepUp {
		return fmt.Sprintf("This call is approved, but has not run yet. To run it, before %s, %s.", deadline, resume)
	}
	awaits := "a person's approval"
	if awaitedCode(a, r) == AuthenticationRequired {
		awaits = "your user to prove who they are"
	}
	return fmt.Sprintf("This call has not run, and was not denied: it waits for %s until %s. Show your user this page: %s "+
		"Once they have answered, %s. A resume can also wait up to %d seconds for them. postern_cancel withdraws the call.",
		awaits, deadline, g.ConsoleOrigin()+evidence.Page(a.ID), resume, MaxWait/time.Second)
}
