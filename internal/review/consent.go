package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
)

// MaxBatch is how many approvals one answer from a passkey can cover.
const MaxBatch = 100

const purpose = "approve"

// Consent is a person's yes to the approvals that they were shown. For each it
// does what Review.Act says: confirm, approve or authenticate.
type Consent struct {
	Approvals []string           `json:"approvals"`
	Standing  *evidence.Standing `json:"standing,omitempty"` // chosen from the Offer
	Clearing  *Clearing          `json:"clearing,omitempty"` // from Review.Labelled
}

// Begin returns the options for navigator.credentials.get, whose challenge is
// bound to every approval's binding and to the standing grant.
func (d *Desk) Begin(ctx context.Context, who *passkey.Person, c Consent) (jsontext.Value, error) {
	scope, err := d.scope(ctx, who, c)
	if err != nil {
		return nil, d.People.Refused(ctx, who, "approval.approve", err)
	}
	return d.People.Ask(ctx, who, purpose, scope)
}

// Finish takes the passkey's answer for the same consent. A batch is approved
// whole or not at all.
func (d *Desk) Finish(ctx context.Context, who *passkey.Person, c Consent, answer []byte) error {
	return d.People.Refused(ctx, who, "approval.approve", d.finish(ctx, who, c, answer))
}

func (d *Desk) finish(ctx context.Context, who *passkey.Person, c Consent, answer []byte) error {
	scope, err := d.scope(ctx, who, c)
	if err != nil {
		return err
	}
	proof, err := d.People.Verify(ctx, who, purpose, scope, answer)
	if err != nil {
		return err
	}
	return d.write(ctx, func(tx *store.Tx, revision *config.Revision) error {
		if err := proof.Spend(tx); err != nil {
			return err
		}
		for _, id := range c.Approvals {
			a, err := d.recheck(tx, who, id, revision)
			if err != nil {
				return err
			}
			act, _ := a.Next(who.Account, revision.Account) // Cast refuses where there is none
			if err := d.evidence.Cast(tx, a, who.Strengthened(proof.Challenge, wanted(a, act).ACR), c.Standing, revision.Account); err != nil {
				return err
			}
			if c.Clearing != nil {
				return c.Clearing.clear(tx, who, a.Account, a.Agent, proof.Challenge)
			}
		}
		return nil
	})
}

// scope checks that the person can give a consent, and returns all that it covers.
func (d *Desk) scope(ctx context.Context, who *passkey.Person, c Consent) ([]byte, error) {
	revision, batch, err := d.batch(ctx, who, c.Approvals)
	if err != nil {
		return nil, err
	}
	if c.Standing != nil && !offer(revision, who, batch).includes(c.Standing) {
		return nil, evidence.Refusal("this wider grant is not on offer here")
	}
	if !c.Clearing.allows(who, batch) {
		return nil, evidence.Refusal("labels are cleared by the agent's own person, with one of its requests")
	}
	covered := []any{c}
	for _, a := range batch {
		act, _ := a.Next(who.Account, revision.Account)
		covered = append(covered, act, a.Binding, a.Need)
	}
	return json.Marshal(covered)
}

// batch returns approvals that the person can all act on now.
func (d *Desk) batch(ctx context.Context, who *passkey.Person, ids []string) (*config.Revision, []*evidence.Approval, error) {
	if len(ids) == 0 || len(ids) > MaxBatch || len(slices.Compact(slices.Sorted(slices.Values(ids)))) < len(ids) {
		return nil, nil, evidence.Refusal(fmt.Sprintf("choose 1 to %d different requests", MaxBatch))
	}
	revision, _, err := d.gate.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	batch := make([]*evidence.Approval, len(ids))
	for i, id := range ids {
		if batch[i], err = d.current(ctx, who, id, revision); err != nil {
			return nil, nil, err
		}
		if _, err := batch[i].Next(who.Account, revision.Account); err != nil {
			return nil, nil, err
		}
	}
	return revision, batch, nil
}
