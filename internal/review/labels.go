package review

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/flow"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
)

// Labelled is a delegation with the reads that label it.
type Labelled struct {
	Clearing
	Account, Agent string
	Reads          []*flow.Read
}

// Clearing is a person's word that an agent is in a new conversation, and no
// longer holds what it had read when they looked.
type Clearing struct {
	Delegation string `json:"delegation"`
	Seen       int64  `json:"seen"` // Unix milliseconds
}

func (d *Desk) labelled(ctx context.Context, delegation, account, agent string) (l *Labelled, err error) {
	l = &Labelled{Clearing: Clearing{delegation, time.Now().UnixMilli()}, Account: account, Agent: agent}
	l.Reads, err = flow.Reads(ctx, d.store, delegation)
	return l, err
}

// Labelled returns the person's agents that carry labels; for an admin, everyone's.
func (d *Desk) Labelled(ctx context.Context, who *passkey.Person) (all []*Labelled, err error) {
	delegations, err := d.identity.List(ctx, identity.Selection{Account: who.Managed()})
	for _, one := range delegations {
		if !one.Active(time.Now()) {
			continue
		}
		l, err := d.labelled(ctx, one.ID, one.Account, one.Agent)
		if err != nil {
			return nil, err
		}
		if l.Reads != nil {
			all = append(all, l)
		}
	}
	return all, err
}

const clearing = "labels.clear"

// BeginClearing is Begin for a clearing that answers no request.
func (d *Desk) BeginClearing(ctx context.Context, who *passkey.Person, c Clearing) (jsontext.Value, error) {
	_, scope, err := d.clearable(ctx, who, c)
	if err != nil {
		return nil, d.People.Refused(ctx, who, clearing, err)
	}
	return d.People.Ask(ctx, who, clearing, scope)
}

// FinishClearing takes the passkey's answer for the same clearing.
func (d *Desk) FinishClearing(ctx context.Context, who *passkey.Person, c Clearing, answer []byte) (err error) {
	defer func() { err = d.People.Refused(ctx, who, clearing, err) }()
	of, scope, err := d.clearable(ctx, who, c)
	if err != nil {
		return err
	}
	return d.People.Act(ctx, who, clearing, scope, answer, func(tx *store.Tx, proof *passkey.Proof) error {
		return c.clear(tx, who, of.Account, of.Agent, proof.Challenge)
	})
}

func (d *Desk) clearable(ctx context.Context, who *passkey.Person, c Clearing) (*identity.Delegation, []byte, error) {
	found, err := d.identity.List(ctx, identity.Selection{ID: c.Delegation, Account: who.Managed()})
	if err != nil || len(found) == 0 || found[0].ID != c.Delegation {
		return nil, nil, cmp.Or[error](err, evidence.ErrNotFound)
	}
	scope, err := json.Marshal(c)
	return found[0], scope, err
}

func (c *Clearing) clear(tx *store.Tx, who *passkey.Person, account, agent string, proof *evidence.Challenge) error {
	return flow.Clear(tx, time.UnixMilli(c.Seen), audit.Record{Delegation: c.Delegation, Account: account, Agent: agent, Actor: who.Actor(), Challenge: proof.ID})
}

// allows reports whether a clearing can go with a consent: only the agent's own
// person knows that its conversation is new.
func (c *Clearing) allows(who *passkey.Person, batch []*evidence.Approval) bool {
	return c == nil || len(batch) == 1 && batch[0].Delegation == c.Delegation && batch[0].Account == who.ID
}

// destination narrows an offer for calls that the data-flow baseline holds to
// the one resource that they all send to, or to nothing.
func (o *Offer) destination(batch []*evidence.Approval) *Offer {
	for _, a := range batch {
		for _, r := range a.Resources {
			if r.Subtree || r.ID != o.Subtrees[0] {
				return nil
			}
		}
	}
	o.Subtrees, o.Trusts = o.Subtrees[:1], true
	return o
}
