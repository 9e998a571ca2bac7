package gate

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

// maxReviewed bounds the bytes of an approval's resources. Inboxes load them, so
// an agent could otherwise make those too heavy to open.
const maxReviewed = 256 << 10

// awaitsPeople reports whether a command is pending on an approval.
func awaitsPeople(c *command.Command) bool {
	return c != nil && c.Status == command.Pending && (Code(c.Code) == ApprovalRequired || Code(c.Code) == AuthenticationRequired)
}

// demand lets a call through if it needs nobody or has a grant, which it uses.
// Otherwise it stores the command, asks people, and returns the continuation.
func (g *Gate) demand(tx *store.Tx, r *request) error {
	if len(r.paidFor) > 0 && !slices.Contains(r.paidFor, r.command.ID) {
		return errUnpaid
	}
	if r.decision.Require.Automatic() && !awaitsPeople(&r.command) {
		return nil
	}
	call, err := g.present(tx, r)
	if err != nil {
		return err
	}
	verdict, err := g.evidence.Admit(tx, call)
	switch ended := verdict.Ended; {
	case err != nil:
		return err
	case verdict.Runs:
		r.entry.Challenge, r.entry.Approval, r.entry.Grant = verdict.Challenge, verdict.Approval, verdict.Grant
		r.entry.Mode, r.approved = verdict.Mode, verdict.Input
		return nil
	case verdict.Waits != nil:
		return g.hold(tx, r, verdict.Waits)
	case ended == nil:
		return refuse(RateLimited, "This agent already has %d calls waiting for a person. Wait for them, or withdraw some with postern_cancel.",
			call.MaxPending).because("too_many_pending").retry(30 * time.Second)
	case call.Held && r.stored == nil && r.Key == "":
		// The call only looked like the waiting one, which is over. It starts anew.
		r.command, r.entry.Command, r.entry.Trace = r.drafted, r.drafted.ID, r.drafted.Trace
		if err := g.claim(tx, r); err != nil {
			return err
		}
		return g.demand(tx, r)
	default:
		r.entry.Approval = ended.ID
		return &Refusal{Code: Code(ended.State.Code()), Command: ended.Command, Status: command.Refused, Message: g.tell(ended, r), reason: ended.Reason}
	}
}

// present puts a request as an approval would bind it.
func (g *Gate) present(tx *store.Tx, r *request) (*evidence.Call, error) {
	revision, need := r.state.revision, r.decision.Require
	size := 0
	for _, resource := range r.input.Resources {
		size += len(resource.ID)
	}
	if size > maxReviewed {
		return nil, refuse(TooLarge, "This call needs a person, and names more than %d KiB of resources for them to review. Split it up.", maxReviewed>>10)
	}
	// What says where calls go is bound. What only names or paces them is not,
	// and each checkpoint's own settings are part of its version.
	service := *revision.Services[r.checkpoint.Service]
	service.Checkpoints, service.Prefix, service.Timeout, service.Concurrency = nil, "", 0, 0
	configured, err := jsonv1.Marshal(service)
	// A kept secret may be the address, or choose the tenant. The environment may differ between nodes.
	target := g.keys.MAC("configured target", []byte(config.Expand(string(configured), func(name string) string { return name + "=" + r.state.secrets[name] })))
	route := evidence.Route{
		Account: r.agent.Account, Agent: r.agent.Agent, Delegation: r.agent.ID, Session: r.session.ID,
		Path: r.caller.Path, Target: hex.EncodeToString(target[:]), Class: r.entry.InputClass + "/" + r.entry.ResultClass, Reads: r.since,
	}
	deadline := tx.Now().Add(cmp.Or(need.Wait, revision.Limits.ApprovalWait))
	if r.session.Expires.Before(deadline) {
		deadline = r.session.Expires
	}
	return &evidence.Call{
		Terms: evidence.Terms{
			Binding: evidence.Binding{Command: r.command.ID, Checkpoint: r.checkpoint.Ref(), Digest: r.digest, Resources: r.input.Resources, Route: route},
			Need:    need, Declared: r.Declared, Trace: r.command.Trace, Logged: r.entry.Resources[0],
			Risk: string(r.checkpoint.Risk), Summary: r.checkpoint.Summarize(r.input.Bytes), OnLabels: r.decision.UsesLabels,
		},
		Input: r.input.Bytes, Held: r.command.Status == command.Pending,
		Deadline: deadline, MaxPending: revision.Limits.PendingApprovals, Accounts: revision.Account,
	}, err
}

// hold stores the command of an approval that people have yet to act on.
func (g *Gate) hold(tx *store.Tx, r *request, a *evidence.Approval) error {
	code := awaitedCode(a, r)
	r.command.Deadline, r.entry.Approval = a.Expires, a.ID
	if err := g.save(tx, r, command.Pending, code); err != nil {
		return err
	}
	return &Refusal{
		Code: code, Command: a.Command, Status: command.Pending, Deadline: a.Expires, URL: g.ConsoleOrigin() + evidence.Page(a.ID),
		Message: g.tell(a, r), AwaitsUser: a.AwaitsRequester(), rule: strings.Join(a.Need.Rules, " "),
	}
}

func awaitedCode(a *evidence.Approval, r *request) Code {
	if a.StepUp && a.Decided(r.state.revision.Account) {
		return AuthenticationRequired
	}
	return ApprovalRequired
}

// void ends the approval of a resumed or repeated call that policy now refuses,
// so that it does not come back to life if the policy does.
func (g *Gate) void(tx *store.Tx, r *request, refusal *Refusal) (err error) {
	var over []string
	switch {
	case refusal == nil || !slices.Contains([]Code{Denied, DataFlowDenied, UnknownCheckpoint, InvalidInput}, refusal.Code):
	case r.action == "resume" && awaitsPeople(r.stored):
		over = []string{evidence.ApprovalOf(r.stored.ID)}
	case r.action == "invoke" && r.digest != "":
		over, err = g.evidence.OpenFor(tx, r.session.ID, r.digest, r.caller.Path)
	}
	for _, id := range over {
		r.entry.Approval, err = id, cmp.Or(err, evidence.End(tx, id, evidence.Invalidated, "call_refused", ""))
	}
	return err
}
