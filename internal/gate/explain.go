package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/spelling"
)

// Supposed is a call that an operator asks about. Nothing is sent or recorded.
type Supposed struct {
	Account, Agent, Declared, Device, Surface string

	Scope      policy.Scope
	BreakGlass string // the name of one that is open for the delegation
	Checkpoint string // shop/refund, shop/refund@3 or the tool's name
	Input      []byte // with real values in place of aliases
	Labels     []string
	At         time.Time
	State      authority.State // for pauses and drift; the zero value has none
}

// Explained is what the policy says of a supposed call.
type Explained struct {
	Checkpoint string   `json:"checkpoint"`
	Resources  []string `json:"resources"`
	policy.Explanation
}

// pathOf gives the hops by which a call reaches the gate.
func pathOf(agent, surface string) []string { return []string{"agent:" + agent, surface} }

// Explain prepares and decides a call as the gate would. It leaves out how
// much of a limit is used, and whether the service is up.
func Explain(revision *config.Revision, protected []string, s Supposed) (*Explained, error) {
	req, err := s.request(revision)
	if err != nil {
		return nil, err
	}
	req.Protected = protected
	var invalid error
	if revision.Services[req.Checkpoint.Service] != nil {
		req.Input, invalid = Prepare(revision, &req.Caller, req.Checkpoint, s.Input)
	}
	e := &Explained{Checkpoint: req.Checkpoint.Ref(), Explanation: revision.Policy.Explain(req)}
	switch limit := revision.Limits.Input; {
	case e.Decision.Hidden:
	case s.State.IsPaused(req.Checkpoint.Service):
		e.Decision = policy.Decision{Reason: string(Paused), Message: "Calls to this service are paused until `postern resume`."}
	case len(s.Input) > limit:
		e.Decision = policy.Decision{Reason: string(TooLarge), Message: fmt.Sprintf("The input is larger than %d bytes.", limit)}
	case invalid != nil:
		e.Decision = policy.Decision{Reason: string(InvalidInput), Message: invalid.Error() + "."}
	case req.Input != nil:
		// An argument that takes an alias is given here by its value, which may be a credential.
		exempt := append(req.Checkpoint.CredentialFields("input"), req.Checkpoint.Aliased()...)
		if found := disclosure.NewScrubber(nil, nil).Except(revision.Credentials.Hashes...).Inspect(s.Input, exempt); found != nil {
			e.Decision = policy.Decision{Reason: "credential", Message: found.Advice()}
		}
	}
	if e.Decision.Allowed && slices.Contains(s.State.Drifted, e.Checkpoint) {
		e.Decision = policy.Decision{Reason: string(TargetNotAdmitted), Message: "When last seen, its definition differed from its pin. Review it with `postern pin`."}
	}
	if req.Input != nil {
		for _, r := range req.Input.Resources {
			if public, private := revision.Catalog.Public(req.Checkpoint, r.ID, revision.Policy.Withholds); private {
				r.ID = strings.Join(append(strings.Split(r.ID, "/")[:public], "[sensitive]"), "/")
			}
			if r.Subtree {
				r.ID += "/**"
			}
			e.Resources = append(e.Resources, r.ID)
		}
	}
	return e, nil
}

func (s Supposed) request(revision *config.Revision) (*policy.Request, error) {
	pins := revision.Catalog
	req := &policy.Request{
		Caller: policy.Caller{
			Account: revision.Account(s.Account), Agent: s.Agent, Declared: s.Declared, Device: s.Device,
			Surface: s.Surface, BreakGlass: s.BreakGlass, Path: throughTask(pathOf(s.Agent, s.Surface), s.Scope.Task),
		},
		Checkpoint: cmp.Or(pins.ByRef(s.Checkpoint), pins.ByID(s.Checkpoint), pins.ByTool(s.Checkpoint)),
		Labels:     s.Labels, Now: s.At,
	}
	if t := revision.Tasks[s.Scope.Task]; t != nil {
		req.Checkpoint = cmp.Or(t.Bound.Resolve(s.Checkpoint), req.Checkpoint)
	}
	var known []string
	switch {
	case !slices.Contains(policy.Surfaces, s.Surface):
		return nil, fmt.Errorf("there is no surface %q. %s", s.Surface, spelling.Choose(s.Surface, policy.Surfaces))
	case req.Account == nil:
		for name := range revision.Accounts {
			known = append(known, name)
		}
		return nil, fmt.Errorf("there is no account %q that is active. %s", s.Account, spelling.Suggest(s.Account, known, "Name one from `postern account list`."))
	case req.Checkpoint == nil:
		for _, c := range pins.All() {
			known = append(known, c.ID())
		}
		return nil, fmt.Errorf("%q is not pinned. %s", s.Checkpoint, spelling.Suggest(s.Checkpoint, known, "Write SERVICE/NAME, or run `postern pin` and `postern apply` if it is new."))
	}
	if b := revision.BreakGlassNamed(s.BreakGlass); s.BreakGlass != "" && (b == nil || !b.Offered(req.Account)) {
		return nil, fmt.Errorf("there is no break-glass %q that %s may ask for", s.BreakGlass, s.Account)
	}
	var err error
	req.Scope, err = policy.CompileScope(s.Scope)
	return req, err
}

// String gives the explanation as text that is safe for a terminal.
func (e *Explained) String() string {
	var b strings.Builder
	listed := "not listed"
	if e.Listed {
		listed = "listed"
	}
	b.WriteString(payload.Visible(e.Checkpoint) + " (" + listed + ")\n")
	for i, r := range e.Resources {
		fmt.Fprintf(&b, "  resource %d: %s\n", i+1, payload.Visible(r))
	}
	return b.String() + "\n" + e.Explanation.String()
}

// Code is what the caller of a supposed call would be told, or "" if the call would run at once.
func (e *Explained) Code() Code {
	switch d := &e.Decision; {
	case d.Hidden:
		return UnknownCheckpoint
	case d.Allowed && d.Require.Automatic():
		return ""
	case d.Allowed && !d.Require.Confirm && len(d.Require.Approvals) == 0:
		return AuthenticationRequired
	case d.Allowed:
		return ApprovalRequired
	case crossesCeiling(d), d.Reason == "credential":
		return DataFlowDenied
	}
	switch code := Code(e.Decision.Reason); code {
	case Paused, TooLarge, InvalidInput, TargetNotAdmitted:
		return code
	}
	return Denied
}
