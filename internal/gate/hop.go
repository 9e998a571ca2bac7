package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/service"
)

// maxHops is how many services a call can come through.
const maxHops = 8

// assert signs what a service is told about an admitted call, if it asks for that.
// The assertion lives as long as the call may run.
func (g *Gate) assert(r *request) string {
	settings := r.state.revision.Services[r.checkpoint.Service]
	if !settings.Assertion || r.Completion {
		return ""
	}
	a := service.Assertion{
		Audience: r.checkpoint.Service, Expires: time.Now().Add(settings.Timeout).Unix() + 1,
		Account: r.agent.Account, Attributes: r.caller.Account.Attributes, Originator: r.agent.Agent, Path: r.caller.Path,
		Checkpoint: r.checkpoint.Ref(), Resources: make([]string, len(r.input.Resources)),
		Command: r.command.ID, Trace: r.command.Trace, Approval: r.entry.Approval, Chain: r.chain,
	}
	for i, resource := range r.input.Resources {
		if a.Resources[i] = resource.ID; resource.Subtree {
			a.Resources[i] += "/**"
		}
	}
	if a.Chain == nil {
		a.Chain = []service.Participant{r.participant()}
	}
	return r.state.signing.Sign(&a, r.input.Digest[:])
}

func (r *request) participant() service.Participant {
	return service.Participant{Delegation: r.agent.ID, Surface: r.Surface, Declared: r.Declared}
}

// AssertionKeys gives the public keys of assertions, as the store has them now.
func (g *Gate) AssertionKeys(ctx context.Context) (jose.JSONWebKeySet, error) {
	_, _, err := g.Current(ctx)
	return g.state.Load().signing.Set(), g.failure(err)
}

// join makes the request of a service that calls back a part of the call that it is handling. From here on the agent is
// the chain's first: its labels, session, approvals and credentials apply, and the services only narrow what it may do.
func (g *Gate) join(ctx context.Context, r *request) error {
	name := r.agent.Agent
	switch tied := r.state.speaksFor(r.agent); {
	case r.Assertion == "" && (!tied || r.action == "connect" || r.action == "list"):
		return nil
	case r.Assertion == "": // or leaving it out would shed the caller's limits and labels
		return refuse(Denied, "This token is the service %s's, and works only with the assertion of a call that it is handling.", name).because("no_assertion")
	case !tied:
		return refuse(Denied, "Only a service's own token can present an assertion.").because("not_a_service")
	}
	parent, err := r.state.signing.Parse(r.Assertion, name, r.now)
	if err != nil {
		return refuse(Denied, "This call cannot continue another: %v.", err).because("bad_assertion")
	}
	r.parent, r.trace.id = parent, parent.Trace
	if len(parent.Chain) > maxHops {
		return refuse(Denied, "A call can come through at most %d services.", maxHops).because("too_deep")
	}
	chain, path := append(parent.Chain, r.participant()), slices.Concat(parent.Path, []string{"service:" + name}, r.caller.Path[1:])
	agents, callers := make([]*agent, len(chain)), make([]policy.Caller, len(chain))
	for i, p := range chain {
		a, err := g.delegate(ctx, r.state, p.Delegation)
		if err != nil && !errors.Is(err, identity.ErrNoDelegation) {
			return err
		}
		if err != nil || !a.Active(r.now) || a.distrusted || r.state.revision.Account(a.Account) == nil || i > 0 && !r.state.speaksFor(a) {
			return refuse(Denied, "A delegation earlier in this chain of calls has ended.").because("chain_ended")
		}
		agents[i], callers[i] = a, a.caller(p.Declared, p.Surface, path)
	}
	callers[len(chain)-1].Scope = r.caller.Scope // as its task has narrowed it
	r.agent, r.caller, r.chain = agents[0], callers[0], chain
	r.caller.Through = callers[1:]
	return nil
}

// speaksFor reports whether a is the agent as which the service of its name calls back.
func (s *state) speaksFor(a *agent) bool {
	settings := s.revision.Services[a.Agent]
	return settings != nil && settings.CallsAs == a.Account
}

func (a *agent) caller(declared, surface string, path []string) policy.Caller {
	return policy.Caller{Account: a.account, Agent: a.Agent, Declared: declared, Device: a.Device, Surface: surface, Scope: a.scope, Path: path}
}

// delegate is agentOf by a delegation's id. Its place in the cache is keyed, so no token can name it.
func (g *Gate) delegate(ctx context.Context, s *state, id string) (*agent, error) {
	return s.agent(g.keys.MAC("delegation", []byte(id)), func() (identity.Token, error) {
		found, err := g.identity.List(ctx, identity.Selection{ID: id})
		if len(found) != 1 {
			return identity.Token{}, cmp.Or(err, identity.ErrNoDelegation)
		}
		return identity.Token{Delegation: found[0], Until: found[0].Expires}, nil
	})
}

// owner is whose the request's command is. An agent and the services that work for it
// neither share request keys nor read each other's commands.
func (r *request) owner() string {
	name := r.agent.Agent
	for _, hop := range r.caller.Through {
		name += ">" + hop.Agent
	}
	return name
}
