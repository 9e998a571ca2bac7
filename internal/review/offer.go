package review

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
)

// Offer is what a standing grant can be chosen from: any of the checkpoints,
// on one of the subtrees, briefly or for the session.
type Offer struct {
	Asked    []string // the versions that are being approved
	Others   []string // those of the same service that would also ask for this person
	Subtrees []string // that hold every resource being approved, narrowest first
	// Limit cuts either duration short, if it is not zero.
	Limit time.Duration
	// Trusts means that the one subtree is an exact destination, to which data could then go unasked.
	Trusts bool
}

// Offer returns the wider grants that a person may give with a batch, or nil.
func (d *Desk) Offer(ctx context.Context, who *passkey.Person, ids []string) (*Offer, error) {
	revision, batch, err := d.batch(ctx, who, ids)
	if err != nil {
		return nil, err
	}
	return offer(revision, who, batch), nil
}

// offer has nothing for what is single-use, which all critical risk is, nor for
// a batch from several sessions, where one choice would widen several agents.
func offer(revision *config.Revision, who *passkey.Person, batch []*evidence.Approval) *Offer {
	var o Offer
	head := batch[0]
	o.Subtrees = resource.Ancestry(head.Resources[0].ID)
	var need policy.Requirement
	for _, a := range batch {
		act, _ := a.Next(who.Account, revision.Account)
		if a.Need.SingleUse || a.Session != head.Session || act == evidence.Authenticate {
			return nil
		}
		for _, r := range a.Resources {
			above := resource.Ancestry(r.ID)
			o.Subtrees = slices.DeleteFunc(o.Subtrees, func(id string) bool { return !slices.Contains(above, id) })
		}
		if !slices.Contains(o.Asked, a.Checkpoint) {
			o.Asked = append(o.Asked, a.Checkpoint)
		}
		need = need.Combine(a.Need)
	}
	pinned, account := revision.Catalog.ByRef(head.Checkpoint), revision.Account(head.Account)
	if len(o.Subtrees) == 0 || pinned == nil || account == nil {
		return nil
	}
	slices.Reverse(o.Subtrees)
	o.Limit = evidence.Shorter(need.Lifetime, need.Approver.MaxAge)
	if slices.Contains(need.Rules, policy.RuleDataFlow) {
		return o.destination(batch)
	}
	if !slices.Contains(need.Rules, policy.RuleHighRisk) {
		return &o
	}
	caller := &policy.Caller{Account: account, Agent: head.Agent, Surface: head.Path[len(head.Path)-1], Path: head.Path}
	for _, other := range revision.Catalog.All() {
		if other.Service == pinned.Service && other.Risk == catalog.High && !slices.Contains(o.Asked, other.Ref()) && revision.Policy.Lists(caller, other) {
			o.Others = append(o.Others, other.Ref())
		}
	}
	return &o
}

func (o *Offer) includes(s *evidence.Standing) bool {
	return o != nil && slices.Contains(o.Subtrees, s.Subtree) && len(s.Checkpoints) > 0 && len(s.Checkpoints) <= len(o.Asked)+len(o.Others) &&
		!slices.ContainsFunc(s.Checkpoints, func(ref string) bool { return !slices.Contains(o.Asked, ref) && !slices.Contains(o.Others, ref) })
}
