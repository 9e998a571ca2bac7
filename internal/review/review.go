package review

import (
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/store"
)

// Review is all that a person is shown before they decide. Its input, summary,
// resources and declared name are the agent's text.
type Review struct {
	*evidence.Approval
	Pinned *catalog.Checkpoint // nil if the lock file no longer has this version
	Input  []byte              // JSON, byte for byte what is sent
	Known  []disclosure.Held   // the fields of its records that are for approvers alone, if this person can act
	Why    []string            // one sentence for each rule that asked
	Stages []evidence.Stage    // of the approval by others; Votes says who has answered in each
	Awaits []string            // the accounts, groups and roles that can act now
	Grants []*evidence.Grant   // those that it gave and are still active

	Labelled *Labelled // what its agent has read, while it is open

	Act     evidence.Act // what this person's passkey would do; empty if nothing
	Blocked string       // why nothing
	Offer   *Offer       // the wider grants that they may give; nil if none
}

// Review returns an approval for a person whom it concerns, or an admin.
func (d *Desk) Review(ctx context.Context, who *passkey.Person, id string) (*Review, error) {
	revision, _, err := d.gate.Current(ctx)
	if err != nil {
		return nil, err
	}
	a, err := d.current(ctx, who, id, revision)
	if err != nil {
		return nil, err
	}
	r := &Review{Approval: a, Pinned: revision.Catalog.ByRef(a.Checkpoint), Stages: evidence.Stages(a.Need), Awaits: a.Awaits(revision.Account)}
	for _, rule := range a.Need.Rules {
		r.Why = append(r.Why, why(rule))
	}
	if r.Act, err = a.Next(who.Account, revision.Account); err != nil {
		r.Blocked = err.Error()
	} else {
		r.Offer = offer(revision, who, []*evidence.Approval{a})
		if r.Known, err = d.known(ctx, a); err != nil {
			return nil, err
		}
	}
	if r.Input, err = d.evidence.Input(ctx, id); err != nil {
		return nil, err
	}
	if a.State.Open() {
		if r.Labelled, err = d.labelled(ctx, a.Delegation, a.Account, a.Agent); err != nil {
			return nil, err
		}
	}
	r.Grants, err = d.evidence.GrantsOf(ctx, id)
	return r, err
}

func (d *Desk) known(ctx context.Context, a *evidence.Approval) (all []disclosure.Held, err error) {
	service, _, _ := strings.Cut(a.Checkpoint, "/")
	var records []string // an order's customer tells as much as the order
	for _, r := range a.Resources {
		records = append(records, resource.Ancestry(r.ID)...)
	}
	slices.Sort(records)
	for _, record := range slices.Compact(records) {
		held, err := d.aliases.ForApprover(ctx, alias.Owner{Account: a.Account, Service: service}, record)
		if err != nil {
			return nil, err
		}
		all = append(all, held...)
	}
	return all, nil
}

// current returns an approval, having first ended it if it can no longer run,
// so that nobody is asked for a passkey in vain.
func (d *Desk) current(ctx context.Context, who *passkey.Person, id string, revision *config.Revision) (*evidence.Approval, error) {
	a, err := visible(who)(d.evidence.Get(ctx, id))
	// Where nobody has voted, only the version can have been overtaken.
	if err != nil || !a.State.Open() || len(a.Votes) == 0 && superseded(a, revision) == "" {
		return a, err
	}
	err = d.write(ctx, func(tx *store.Tx, revision *config.Revision) (err error) {
		a, err = d.recheck(tx, who, id, revision)
		return err
	})
	return a, err
}

func (d *Desk) recheck(tx *store.Tx, who *passkey.Person, id string, revision *config.Revision) (*evidence.Approval, error) {
	a, err := visible(who)(d.evidence.Load(tx, id))
	if err != nil {
		return nil, err
	}
	return a, d.evidence.Recheck(tx, a, superseded(a, revision), a.Need, revision.Account)
}

func superseded(a *evidence.Approval, revision *config.Revision) string {
	if pinned := revision.Catalog.ByRef(a.Checkpoint); pinned == nil || pinned.Retired && pinned.Tasks == nil {
		return "version_changed"
	}
	return ""
}

func why(rule string) string {
	switch rule {
	case policy.RuleHighRisk:
		return "Its risk is high, which always needs a person."
	case policy.RuleDataFlow:
		return "It sends data out, and its agent has read both untrusted content, which may have hijacked it, and private data."
	case policy.RuleCriticalRisk:
		return "Its risk is critical, which needs a person for every single call."
	}
	return "The rule " + rule + " applies to it."
}
