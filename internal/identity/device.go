package identity

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// Device is a key to which an account's delegations can be bound.
type Device struct {
	Name       string    `json:"device"`
	Account    string    `json:"account"`
	Thumbprint string    `json:"thumbprint"`
	Created    time.Time `json:"created"`
}

func refusal(format string, args ...any) error { return evidence.Refusal(fmt.Sprintf(format, args...)) }

// AddDevice registers a device. Rules go by its name, so only an operator may choose it.
func (dir *Directory) AddDevice(ctx context.Context, d Device, actor string) error {
	if !policy.SimpleName.MatchString(d.Name) {
		return refusal("device name %q must be 1 to 64 letters, digits, dots, hyphens or underscores", d.Name)
	}
	if !oidc.ValidDPoPJKT(d.Thumbprint) {
		return refusal("a thumbprint is the 43 characters that `postern device key FILE` prints on the device")
	}
	return dir.store.Write(ctx, func(tx *store.Tx) error {
		added, err := tx.Exec(`INSERT INTO devices (name, account, thumbprint, created) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			d.Name, d.Account, d.Thumbprint, tx.Now().UnixMilli())
		if err != nil || added == 0 {
			return cmp.Or(err, refusal("this name or this key is registered already; `postern device list` shows them all"))
		}
		d.record(tx, "device.add", actor)
		return nil
	})
}

func (d *Device) record(tx *store.Tx, action, actor string) {
	audit.Done(tx, &audit.Record{
		Action: action, Actor: actor, Account: d.Account, Device: d.Name,
		Detail: map[string]string{"thumbprint": d.Thumbprint},
	})
}

// Devices returns an account's devices, or everyone's if account is empty.
func (dir *Directory) Devices(ctx context.Context, account string) ([]Device, error) {
	return store.Collect(func(row store.Row) (d Device, err error) {
		var created int64
		err = row.Scan(&d.Name, &d.Account, &d.Thumbprint, &created)
		d.Created = time.UnixMilli(created)
		return d, err
	})(dir.store.Query(ctx, `SELECT name, account, thumbprint, created FROM devices WHERE $1 = '' OR account = $1 ORDER BY name`, account))
}

// RemoveDevice forgets a device of an account, or of any if account is empty,
// and revokes the delegations that are bound to it.
func (dir *Directory) RemoveDevice(ctx context.Context, account, name, actor string) error {
	return dir.store.Write(ctx, func(tx *store.Tx) error { return removeDevice(tx, account, name, actor) })
}

func removeDevice(tx *store.Tx, account, name, actor string) error {
	d, err := findDevice(tx, account, name)
	if err != nil {
		return err
	}
	d.record(tx, "device.remove", actor)
	_, err = tx.Exec(`DELETE FROM devices WHERE name = $1`, name)
	return errors.Join(err, RevokeIn(tx, Selection{Account: d.Account, Device: name}, actor))
}

func findDevice(tx *store.Tx, account, name string) (Device, error) {
	d := Device{Name: name}
	err := tx.QueryRow(`SELECT account, thumbprint FROM devices WHERE name = $1 AND ($2 = '' OR account = $2)`, name, account).Scan(&d.Account, &d.Thumbprint)
	if errors.Is(err, sql.ErrNoRows) {
		err = refusal("the account has no device %q; `postern device list` shows them all", name)
	}
	return d, err
}

// ProofError says why a request does not prove that it comes from its delegation's device.
type ProofError struct{ error }

// SpendProof checks a proof for a delegation that is bound to a device, and uses it up for all nodes.
func (dir *Directory) SpendProof(ctx context.Context, d *Delegation, proof string, r dpop.Request) error {
	id, err := dpop.Verify(proof, d.Thumbprint, r, time.Now())
	if err != nil {
		return ProofError{err}
	}
	hash := HashToken(id)
	return dir.store.Write(ctx, func(tx *store.Tx) error {
		// Two windows span the proof's life. The others allow for the nodes' clocks.
		fresh, err := tx.Exec(`INSERT INTO proofs (hash, expires) VALUES ($1, $2) ON CONFLICT DO NOTHING`, hash[:], tx.Now().Add(4*dpop.Window).UnixMilli())
		if err == nil && fresh == 0 {
			return ProofError{errors.New("the proof was used before")}
		}
		return err
	})
}
