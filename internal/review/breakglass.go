package review

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
)

// Step is an act on break-glass that takes a passkey. It is made afresh for the question and for
// the answer, so an answer fits only while everything that it covers is as the person read it.
type Step struct {
	action string
	covers []any
	do     func(*store.Tx, *config.Revision, *evidence.Challenge) (opening string, err error)
	err    error
}

// BeginStep returns the options for navigator.credentials.get.
func (d *Desk) BeginStep(ctx context.Context, who *passkey.Person, s Step) (jsontext.Value, error) {
	scope, err := d.covered(s)
	if err != nil {
		return nil, d.People.Refused(ctx, who, s.action, err)
	}
	return d.People.Ask(ctx, who, s.action, scope)
}

// FinishStep takes the passkey's answer, and returns the id of the opening.
func (d *Desk) FinishStep(ctx context.Context, who *passkey.Person, s Step, answer []byte) (id string, err error) {
	defer func() { err = d.People.Refused(ctx, who, s.action, err) }()
	scope, err := d.covered(s)
	if err != nil {
		return "", err
	}
	proof, err := d.People.Verify(ctx, who, s.action, scope, answer)
	if err != nil {
		return "", err
	}
	// Nodes end an opening that no longer holds as they take up an epoch, and write commits only at such a one.
	err = d.write(ctx, func(tx *store.Tx, revision *config.Revision) (err error) {
		if err = proof.Spend(tx); err == nil {
			id, err = s.do(tx, revision, proof.Challenge)
		}
		return err
	})
	return id, err
}

func (d *Desk) covered(s Step) ([]byte, error) {
	if d.People.NoPasskey {
		return nil, evidence.Refusal("break-glass takes real passkeys, and this server runs without them")
	}
	if s.err != nil {
		return nil, s.err
	}
	return json.Marshal(s.covers)
}

// Requesting is the step by which a person asks for break-glass for one of their agents.
func (d *Desk) Requesting(ctx context.Context, who *passkey.Person, name, delegation, why string) Step {
	s := Step{action: "break_glass.request"}
	revision, _, err := d.gate.Current(ctx)
	if s.err = err; err != nil {
		return s
	}
	declared := revision.BreakGlassNamed(name)
	held, err := d.identity.List(ctx, identity.Selection{ID: delegation, Account: who.ID})
	if err != nil || declared == nil || !declared.Offered(who.Account) || len(held) != 1 || held[0].ID != delegation || !held[0].Active(time.Now()) {
		s.err = cmp.Or[error](err, evidence.ErrNotFound)
		return s
	}
	o := evidence.Opening{Name: name, Admits: declared.Match}
	o.Account, o.Agent, o.Delegation, o.Need = who.ID, held[0].Agent, delegation, declared.Need()
	o.Why, s.err = words(why, "say why break-glass is needed")
	s.covers = []any{o}
	s.do = func(tx *store.Tx, _ *config.Revision, c *evidence.Challenge) (string, error) {
		return d.evidence.RequestOpening(tx, o, c)
	}
	return s
}

// Approving is the step by which a person joins the quorum of a request.
func (d *Desk) Approving(ctx context.Context, who *passkey.Person, id string) Step {
	s := Step{action: "break_glass.approve"}
	o, revision, err := d.Opening(ctx, who, id)
	if s.err = err; err != nil {
		return s
	}
	_, s.err = o.Next(who.Account, revision.Account)
	s.covers = []any{o.ID, o.Name, o.Admits, o.Binding, o.Need, o.Why}
	s.do = d.onOpening(ctx, id, func(tx *store.Tx, o *evidence.Opening, revision *config.Revision, c *evidence.Challenge) error {
		return d.evidence.ApproveOpening(tx, o, c, revision.Account)
	})
	return s
}

// Reviewing is the step by which an auditor says what they make of the calls under an opening.
func (d *Desk) Reviewing(ctx context.Context, who *passkey.Person, id, note string) Step {
	s := Step{action: "break_glass.review"}
	o, _, err := d.Opening(ctx, who, id)
	if err != nil || !who.Auditor() {
		s.err = cmp.Or[error](err, evidence.ErrNotFound)
		return s
	}
	note, err = words(note, "say what you found")
	s.err, s.covers = cmp.Or(o.Reviewable(who.ID), err), []any{id, note}
	s.do = d.onOpening(ctx, id, func(tx *store.Tx, o *evidence.Opening, _ *config.Revision, c *evidence.Challenge) error {
		return d.evidence.ReviewOpening(tx, o, c, note)
	})
	return s
}

// onOpening gives an act the opening as it is in the act's own commit.
func (d *Desk) onOpening(ctx context.Context, id string, act func(*store.Tx, *evidence.Opening, *config.Revision, *evidence.Challenge) error,
) func(*store.Tx, *config.Revision, *evidence.Challenge) (string, error) {
	return func(tx *store.Tx, revision *config.Revision, c *evidence.Challenge) (string, error) {
		o, err := d.evidence.Opening(ctx, tx.Reader(), id)
		if o == nil {
			return "", cmp.Or[error](err, evidence.ErrNotFound)
		}
		return id, act(tx, o, revision, c)
	}
}

func words(text, missing string) (string, error) {
	text, fits := typed(text)
	if text == "" || !fits {
		return "", evidence.Refusal(missing + ", in at most 1,000 characters")
	}
	return text, nil
}

// maySee is true for the requester, for whoever could be of the quorum, and for auditors.
func maySee(who *passkey.Person, o *evidence.Opening) bool {
	return o != nil && (who.Auditor() || o.Concerns(who.Account))
}

// Opening returns one that a person may see, and the revision that it was checked against.
func (d *Desk) Opening(ctx context.Context, who *passkey.Person, id string) (*evidence.Opening, *config.Revision, error) {
	revision, _, err := d.gate.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	o, err := d.evidence.Opening(ctx, d.store, id)
	if !maySee(who, o) {
		return nil, nil, cmp.Or[error](err, evidence.ErrNotFound)
	}
	return o, revision, nil
}

// Openings returns those that a person may see: all, or only those that still need someone.
func (d *Desk) Openings(ctx context.Context, who *passkey.Person, all bool) ([]*evidence.Opening, error) {
	list := d.evidence.UnsettledOpenings
	if all {
		list = d.evidence.Openings
	}
	found, err := list(ctx)
	return slices.DeleteFunc(found, func(o *evidence.Opening) bool { return !maySee(who, o) }), err
}

// CloseOpening rejects or closes break-glass. Like every no, it takes no passkey.
func (d *Desk) CloseOpening(ctx context.Context, who *passkey.Person, id string) error {
	return d.store.Write(ctx, func(tx *store.Tx) error {
		o, err := d.evidence.Opening(ctx, tx.Reader(), id)
		if o == nil || !who.Admin() && !o.Concerns(who.Account) {
			return cmp.Or[error](err, evidence.ErrNotFound)
		}
		return evidence.CloseOpening(tx, o, who.Actor())
	})
}
