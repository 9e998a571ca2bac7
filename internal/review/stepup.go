package review

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// wanted is what the rules ask of a person who does act.
func wanted(a *evidence.Approval, act evidence.Act) policy.Authentication {
	switch {
	case act == evidence.Approve:
		return a.Need.Approver
	case act == evidence.Confirm && len(a.Need.Approvals) == 0:
		both := a.Need.Requester
		both.ACR = slices.Concat(both.ACR, a.Need.Approver.ACR)
		return both
	}
	return a.Need.Requester
}

// StepUp says how the person can authenticate anew at the identity provider:
// with which acr values, and whether that is of any use here.
func (r *Review) StepUp() (acr []string, useful bool) {
	want := wanted(r.Approval, r.Act)
	return want.ACR, r.Act != "" && len(want.ACR) > 0 || r.Act == evidence.Authenticate && want.Strength != policy.Passkey
}

// Authenticate takes a stored proof from the identity provider for an approval
// that only waits for its requester to be present. To confirm or approve always
// takes a passkey as well, so for those it does nothing: an agent could hold a password.
func (d *Desk) Authenticate(ctx context.Context, who *passkey.Person, id string, proof *evidence.Challenge) error {
	return d.People.Refused(ctx, who, "approval.authenticate", d.write(ctx, func(tx *store.Tx, revision *config.Revision) error {
		a, err := d.recheck(tx, who, id, revision)
		if err != nil {
			return err
		}
		if act, _ := a.Next(who.Account, revision.Account); act != evidence.Authenticate || a.Need.Requester.Strength == policy.Passkey {
			return nil
		}
		return d.evidence.Cast(tx, a, proof, nil, revision.Account)
	}))
}
