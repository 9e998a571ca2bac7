package gate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/fleet"
	"github.com/postern/postern/internal/task"
	"github.com/postern/postern/service"
)

// request is one call, listing or look-up on its way through the gate.
type request struct {
	Call
	lookup  *Lookup // set for a stored command
	action  string  // as the audit log names it
	id      string  // its handle, unless it turns out to be an earlier command
	trace   trace
	began   time.Time
	counted []policy.Limit // that it was charged to; a restart does not charge it again
	again   bool           // Postern checks an open stream's token; the caller has sent nothing
	mustPay bool           // it was taken for a command that had been counted, and is not
	held    []func()       // places in queues, to give back

	labels     []string      // that it is decided on
	relabelled bool          // they come from its own commit
	watch      *target.Watch // set for a subscription
	attempt
}

// attempt is what the steps have found out under one state.
type attempt struct {
	state      *state
	now        time.Time
	agent      *agent
	caller     policy.Caller
	parent     *service.Assertion    // of the call that this one is made for
	chain      []service.Participant // nil unless it came through a service
	task       *task.Task            // that the caller is narrowed to, if any
	stored     *command.Command      // what lookup names
	checkpoint *catalog.Checkpoint
	ran        *catalog.Checkpoint // the version behind the result: checkpoint, unless that has superseded it
	input      *catalog.Input
	aliases    []disclosure.Held // that the input used
	digest     string            // keyed
	decision   policy.Decision
	restsOn    string   // the break-glass without which it would have been decided otherwise
	paidFor    []string // waiting commands that it may be, which were counted when they were made
	instance   *fleet.Instance
	tab        target.Tab           // of a call to a page
	declared   *disclosure.Exposure // by that tab
	unready    *Refusal             // why there is no instance, which matters only if the call is to be sent
	drafted    command.Command      // the command, as it would be stored if new
	transaction
	recorded bool
	admitted *admitted
}

// transaction is what the admit commit finds. The store may run it again, so
// each run starts from nothing.
type transaction struct {
	command  command.Command
	earlier  *command.Command // an ended command whose result is to be given instead
	session  *evidence.Session
	approved []byte // the input as people saw it
	entry    audit.Record
	found    []string // the labels, where they are not those it was decided on
	since    string   // the reads for which the data-flow baseline holds it
	read     *flow.Read
}

func (g *Gate) newRequest(call Call, action string) *request {
	now := time.Now()
	return &request{Call: call, action: action, began: now, id: command.NewID(now), trace: joinTrace(call.Traceparent)}
}

// anew returns a request that decides on r's admitted call once more, as part of the same command. It is not charged
// to that call's limits, which the call has paid now or when it first asked for people.
func (g *Gate) anew(r *request, action string) *request {
	next := g.newRequest(r.Call, action)
	next.Key, next.Vet, next.again = "", nil, true
	next.id, next.trace.id, next.counted, next.watch = r.command.ID, r.command.Trace, r.decision.Limits, r.watch
	if trial := r.decision.Trial; trial != nil {
		next.counted = slices.Concat(next.counted, trial.Limits)
	}
	return next
}

func (r *request) restart(s *state) {
	r.release()
	r.attempt = attempt{state: s, now: time.Now()}
}

func (r *request) release() {
	for _, giveBack := range r.held {
		giveBack()
	}
	r.held = r.held[:0]
}

// Why a request starts again. Only errStale makes the node load its state anew.
var (
	errStale      = errors.New("the authority changed")
	errRelabelled = errors.New("the delegation's labels changed")
	errUnpaid     = errors.New("the call is yet to be counted")
)

// commit runs judge and appends the request's decision record, in one commit
// and only at the request's epoch. If judge refuses, what it wrote is still
// kept, and its refusal is returned once it is durable.
func (g *Gate) commit(ctx context.Context, r *request, judge func(*store.Tx) error) error {
	var refusal *Refusal
	entry := g.describe(r)
	err := g.store.Write(ctx, func(tx *store.Tx) error {
		if tx.Epoch() != r.state.Epoch || r.agent != nil && !r.agent.Active(tx.Now()) || r.outlasts(tx.Now()) {
			return errStale
		}
		r.transaction = transaction{command: r.drafted, entry: entry}
		if err := checkLabels(tx, r); err != nil {
			return err
		}
		if err := g.attend(tx, r); err != nil {
			return err
		}
		err := judge(tx)
		if refusal, _ = errors.AsType[*Refusal](err); err != nil && refusal == nil {
			return err
		}
		if err := g.void(tx, r, refusal); err != nil {
			return err
		}
		r.conclude(refusal)
		audit.Append(tx, &r.entry)
		return nil
	})
	if err != nil {
		return err
	}
	r.recorded = true
	r.remember()
	if refusal == nil {
		return nil
	}
	// An answer that differs in anything would show which tools are hidden.
	if refusal.Command == "" && r.agent != nil && r.input != nil {
		refusal.Command = r.entry.Command
	}
	return refusal
}

// describe starts the decision record with all that is known of the request.
func (g *Gate) describe(r *request) audit.Record {
	entry := audit.Record{
		Kind: audit.Decision, Action: r.action, Command: r.id, Trace: r.trace.id, Node: g.node.ID,
		Declared: r.Declared, Path: []string{r.Surface}, Revision: r.state.Revision, Digest: r.digest, BreakGlass: r.restsOn,
	}
	if r.agent != nil {
		entry.Account, entry.Agent, entry.Delegation, entry.Path = r.agent.Account, r.agent.Agent, r.agent.ID, r.caller.Path
		entry.Device = r.agent.Device
	}
	if r.stored != nil {
		entry.Command, entry.Trace = r.stored.ID, r.stored.Trace
	}
	if r.checkpoint != nil {
		entry.Service, entry.Checkpoint = r.checkpoint.Service, r.checkpoint.Ref()
		entry.InputClass, entry.ResultClass = string(r.decision.Flow.Input.Max(catalog.Public)), string(r.decision.Flow.Result.Max(r.checkpoint.Class))
	} else if asked := r.Tool + r.Prompt + r.Checkpoint; asked != "" {
		entry.Detail = map[string]string{"asked": g.fleet.Scrubber().Text(asked)}
	}
	if r.parent != nil {
		entry.Parent = r.parent.Command
	}
	if r.chain != nil && entry.Detail == nil {
		entry.Detail = map[string]string{"service_delegation": r.chain[len(r.chain)-1].Delegation}
	}
	if r.input != nil {
		entry.Resources = g.loggedResources(r)
		entry.Mode = "deny"
	}
	if r.decision.Allowed {
		entry.Mode = r.decision.Require.Mode()
		r.noteTrial(&entry)
	}
	if r.instance != nil {
		entry.Instance = cmp.Or(r.tab.ID, r.instance.ID())
	}
	return entry
}

// conclude puts the verdict into the decision record.
func (r *request) conclude(refusal *Refusal) {
	if refusal == nil {
		r.entry.Outcome = "allowed"
		return
	}
	r.entry.Outcome, r.entry.Code, r.entry.Reason, r.entry.Rule = "denied", string(refusal.Code), refusal.reason, refusal.rule
	if refusal.Status == command.Pending {
		r.entry.Outcome = "pending"
	}
	if refusal.Earlier != "" {
		r.detail("earlier", refusal.Earlier)
	}
}

// detail adds to the decision record. It copies, since each run of a commit starts from the same record.
func (r *request) detail(name, value string) {
	detail := map[string]string{name: value}
	maps.Copy(detail, r.entry.Detail)
	r.entry.Detail = detail
}

// failure logs an error of Postern's own, now and then, and hides it behind a refusal.
func (g *Gate) failure(err error) error {
	if err == nil {
		return nil
	}
	g.noteOutage(err)
	if _, refused := errors.AsType[*Refusal](err); !refused && !errors.Is(err, context.Canceled) {
		g.complain.Do(func() { g.log.Error("refusing calls", "error", err) })
	}
	return AsRefusal(err)
}
