package gate

import (
	"fmt"
	"time"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/store"
)

// holdDuplicate is how long a suspected duplicate can be resumed.
const holdDuplicate = time.Hour

// isStored reports whether the request's command is kept. A plain read is
// not, so that admitting it takes no SQL of its own.
func (r *request) isStored() bool {
	return r.checkpoint.Writes() || r.Key != "" || r.stored != nil || !r.decision.Require.Automatic()
}

// draft makes the command ahead of the commit, to keep hashing and sealing out
// of the one writer.
func (g *Gate) draft(r *request) {
	r.drafted = command.Command{
		ID: r.id, Account: r.agent.Account, Agent: r.owner(), Delegation: r.agent.ID,
		Checkpoint: r.checkpoint.Ref(), Digest: r.digest, Trace: r.trace.id, Writes: r.checkpoint.Writes(),
	}
	if r.Key != "" {
		g.commands.SetKey(&r.drafted, r.Key)
	}
	if r.isStored() {
		g.commands.SetInput(&r.drafted, r.Input)
	}
}

// claim settles which command a request is: a new one, a pending one that goes
// on, or an ended one to replay, which it leaves in r.earlier.
func (g *Gate) claim(tx *store.Tx, r *request) error {
	var (
		same *command.Command
		err  error
	)
	switch {
	case r.stored != nil:
		if same, err = command.ByID(tx, r.stored.ID); same == nil && err == nil {
			return unknownCommand()
		}
	case r.Key != "":
		same, err = command.ByKey(tx, &r.command)
	case r.guardsDuplicates() || !r.decision.Require.Automatic():
		return g.claimKeyless(tx, r)
	}
	if same == nil || err != nil {
		return err
	}
	if same.Digest != r.digest && !r.readsResult() {
		return conflict(r, same)
	}
	r.become(same)
	switch same.Status {
	case command.Pending:
	case command.Running:
		return (&Refusal{Code: InProgress, Command: same.ID, Status: same.Status, Message: running(same.ID)}).retry(time.Second)
	default:
		r.earlier, r.entry.Action = same, "result"
	}
	return nil
}

func (r *request) guardsDuplicates() bool {
	return r.checkpoint.Writes() && !r.checkpoint.Repeats()
}

// claimKeyless stands in for the request key that most clients never send. A
// call identical to a waiting one joins it, and a write identical to a recent
// one is held until its agent says that it means it.
func (g *Gate) claimKeyless(tx *store.Tx, r *request) error {
	twins, err := command.TwinsOf(tx, &r.command, r.state.revision.Limits.DuplicateWindow)
	if err != nil {
		return err
	}
	if twins.Waiting != nil {
		r.become(twins.Waiting)
		if twins.Waiting.Code != string(DuplicateSuspected) {
			return nil
		}
	}
	earlier := twins.Earlier
	if earlier == nil || !r.guardsDuplicates() {
		return nil
	}
	r.command.Deadline = tx.Now().Add(holdDuplicate)
	if err := g.save(tx, r, command.Pending, DuplicateSuspected); err != nil {
		return err
	}
	return &Refusal{
		Code: DuplicateSuspected, Command: r.command.ID, Status: command.Pending, Earlier: earlier.ID, Deadline: r.command.Deadline,
		Message: fmt.Sprintf("This call did not run: it is identical to the earlier command %s, whose status is %s. "+
			"If this is a retry, read that command's result with postern_status (GET /v1/commands/%[1]s). "+
			"To run it a second time on purpose, pass command %[3]s to postern_resume (POST /v1/commands/%[3]s/resume).",
			earlier.ID, earlier.Status, r.command.ID),
	}
}

// become makes the request go on as a stored command.
func (r *request) become(c *command.Command) {
	r.command = *c
	r.entry.Command, r.entry.Trace = c.ID, c.Trace
}

func conflict(r *request, holder *command.Command) *Refusal {
	var refusal *Refusal
	switch {
	case r.stored != nil:
		return refuse(Denied, "The stored input no longer stands for the same call. Make the call again.").because("input_changed")
	case holder.Checkpoint == "":
		refusal = refuse(RequestKeyConflict, "This request key was closed when its status was asked for. Use a new key.").because("key_closed")
	default:
		refusal = refuse(RequestKeyConflict, "This request key belongs to command %s, which has another checkpoint or input. Use a new key.", holder.ID)
	}
	refusal.Earlier = holder.ID
	return refusal
}

// save stores the request's command with a status, if it is one that is kept.
func (g *Gate) save(tx *store.Tx, r *request, status command.Status, code Code) error {
	c, revision := &r.command, r.state.revision
	c.Status, c.Code, c.Node = status, string(code), g.node.ID
	if !r.isStored() {
		return nil
	}
	// The replay window opens at the last moment that the command can end.
	c.Expires = tx.Now().Add(revision.Services[r.checkpoint.Service].Timeout)
	if status == command.Pending {
		c.Expires = c.Deadline
	}
	c.Expires = c.Expires.Add(revision.Limits.ReplayWindow)
	return command.Save(tx, c)
}
