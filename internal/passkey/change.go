package passkey

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

// Change is a change to an account's passkeys. It takes a fresh answer from a
// passkey of that account or of an admin, since a sign-in can be stolen.
type Change struct {
	Account string `json:"account"`
	Remove  string `json:"remove"` // the passkey to remove; empty to get a code that adds one
}

const changePurpose = "change passkeys"

func (p *Party) changeScope(ctx context.Context, who *Person, c Change) ([]byte, error) {
	if !who.Manages(c.Account) {
		return nil, evidence.ErrNotFound
	}
	if account, err := p.Account(ctx, c.Account); err != nil || account == nil {
		return nil, cmp.Or[error](err, evidence.ErrNotFound)
	}
	return json.Marshal(c)
}

// BeginChange returns the options for navigator.credentials.get.
func (p *Party) BeginChange(ctx context.Context, who *Person, c Change) (jsontext.Value, error) {
	scope, err := p.changeScope(ctx, who, c)
	if err != nil {
		return nil, err
	}
	return p.Ask(ctx, who, changePurpose, scope)
}

// FinishChange removes the passkey, or returns a code with which one can be
// enrolled, on this device or another.
func (p *Party) FinishChange(ctx context.Context, who *Person, c Change, answer []byte) (code string, err error) {
	scope, err := p.changeScope(ctx, who, c)
	if err != nil {
		return "", err
	}
	err = p.Act(ctx, who, changePurpose, scope, answer, func(tx *store.Tx, proof *Proof) error {
		if c.Remove != "" {
			return removeOne(tx, who, c, proof)
		}
		code = newCode()
		return p.keepCode(tx, c.Account, code, proof.ID, who.Actor())
	})
	if err != nil {
		return "", p.Refused(ctx, who, "passkey.change", err)
	}
	return code, nil
}

func removeOne(tx *store.Tx, who *Person, c Change, proof *Proof) error {
	if removed, err := remove(tx, c.Account, c.Remove); err != nil || removed == 0 {
		return cmp.Or[error](err, ErrUnknownPasskey)
	}
	var left int
	if err := tx.QueryRow(`SELECT COUNT(*) FROM passkeys WHERE account = $1 AND removed = 0`, who.ID).Scan(&left); err != nil {
		return err
	}
	if left == 0 {
		return evidence.Refusal("this is your only passkey; add another before you remove it")
	}
	audit.Done(tx, &audit.Record{Action: "passkey.remove", Actor: who.Actor(), Account: c.Account, Challenge: proof.ID, Detail: map[string]string{"passkey": c.Remove}})
	return tell(tx, "removed", c.Account)
}
