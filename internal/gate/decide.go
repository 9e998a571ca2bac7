package gate

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/symlink"
)

// MaxKey is the length in bytes of the longest request key.
const MaxKey = 255

// resolve finds the exact version that is asked for. One that the caller may
// not see is answered like one that does not exist.
func (g *Gate) resolve(ctx context.Context, r *request) error {
	if r.lookup != nil {
		if err := g.recall(ctx, r); err != nil {
			return err
		}
	}
	revision := r.state.revision
	if r.Tool != "" && r.task != nil {
		r.checkpoint = r.task.Resolve(r.Tool)
	} else if r.Tool != "" {
		r.checkpoint = revision.Catalog.ByTool(r.Tool)
	} else if r.Prompt != "" || r.URI != "" {
		var err error
		if r.checkpoint, err = g.route(ctx, r); err != nil {
			return err
		}
	} else {
		r.checkpoint = revision.Catalog.ByRef(r.Checkpoint)
	}
	if r.ran = r.checkpoint; r.ran != nil && !r.caller.Scope.Serves(r.ran) && r.readsResult() {
		r.checkpoint = revision.Catalog.ByID(r.ran.ID()) // an old result is judged by today's version
	}
	if r.checkpoint == nil || revision.Services[r.checkpoint.Service] == nil {
		return unknown("not_pinned")
	}
	if !r.caller.Scope.Serves(r.checkpoint) { // or naming the old version would dodge a raised risk
		return unknown("retired")
	}
	if reason, hidden := revision.Policy.Hidden(&r.caller, r.checkpoint); hidden {
		return unknown(reason)
	}
	if r.state.IsPaused(r.checkpoint.Service) {
		return refuse(Paused, "An operator has paused calls to %s. Try again once they resume.", r.checkpoint.Service).retry(30 * time.Second)
	}
	return nil
}

func unknown(reason string) *Refusal {
	return refuse(UnknownCheckpoint, "No such checkpoint is available to this agent. List them for the exact names and versions.").because(reason)
}

// prepare resolves aliases, validates the input, and derives its digest and resources.
func (g *Gate) prepare(ctx context.Context, r *request) error {
	switch limit := r.state.revision.Limits.Input; {
	case len(r.Input) > limit:
		return refuse(TooLarge, "The input is larger than %d bytes.", limit)
	case len(r.Key) > MaxKey:
		return refuse(InvalidInput, "A request key can be at most %d bytes long.", MaxKey)
	case len(r.Input) == 0:
		r.Input = []byte("{}")
	}
	resolved, err := g.resolveAliases(ctx, r)
	if err != nil {
		return err
	}
	prepare := r.checkpoint.Prepare
	if r.Completion {
		prepare = r.checkpoint.PrepareCompletion
	}
	input, err := prepare(resolved, setting(r.state.revision, &r.caller, r.checkpoint))
	if err != nil {
		return refuse(InvalidInput, "%v.", err)
	}
	if r.Vet != nil {
		if problem := r.Vet(r.checkpoint.Listing()); problem != "" {
			return refuse(InvalidInput, "%s", problem)
		}
	}
	digest := g.keys.MAC("input digest", input.Digest[:])
	r.input, r.digest = input, hex.EncodeToString(digest[:])
	return nil
}

// Prepare turns a caller's input into what is decided on and sent.
func Prepare(revision *config.Revision, caller *policy.Caller, checkpoint *catalog.Checkpoint, input []byte) (*catalog.Input, error) {
	return checkpoint.Prepare(input, setting(revision, caller, checkpoint))
}

func setting(revision *config.Revision, caller *policy.Caller, checkpoint *catalog.Checkpoint) catalog.Context {
	service := revision.Services[checkpoint.Service]
	with := catalog.Context{Fill: caller.Attribute, Base: service.Base}
	if service.MCP != nil && service.MCP.Command != "" {
		with.Resolve = symlink.Resolve
	}
	return with
}

// decide asks the policy.
func (g *Gate) decide(ctx context.Context, r *request) error {
	r.decision = g.question(r)
	if err := g.recallRetry(ctx, r); err != nil {
		return err
	}
	if err := g.count(ctx, r); err != nil {
		return err
	}
	if r.decision.Allowed {
		return g.countTrial(ctx, r)
	}
	refusal := refuse(Denied, "%s", r.decision.Message)
	if crossesCeiling(&r.decision) {
		refusal = refuseFlow(r)
	}
	refusal.reason, refusal.rule = r.decision.Reason, r.decision.Rule
	return refusal
}
