// Package flow keeps what each delegation has read, which is what labels it.
//
// A read is noted in the commit that admits it, so its labels are durable before
// the target can say anything. A call that depends on labels reads them in its
// own commit, under the same lock, so no order of calls or nodes can miss one.
package flow

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/store"
)

// Read is a call whose result labels a delegation.
type Read struct {
	ID, Delegation       string
	Labels               []string
	Checkpoint, Resource string
	Started              time.Time
	Ends                 time.Time // while it is under way, the last moment at which it could
}

// Note labels the read's delegation.
func (r *Read) Note(tx *store.Tx) error {
	for _, label := range r.Labels {
		_, err := tx.Exec(`INSERT INTO reads (delegation, label, id, checkpoint, resource, started, ends) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			r.Delegation, label, r.ID, r.Checkpoint, r.Resource, r.Started.UnixMilli(), r.Ends.UnixMilli())
		if err != nil {
			return err
		}
		// The first reads and the latest are kept to be shown. The audit log has them all.
		if rand.IntN(32) == 0 {
			tx.Queue(`DELETE FROM reads WHERE delegation = $1 AND label = $2 AND ends < $3
				AND id > (SELECT id FROM reads WHERE delegation = $1 AND label = $2 ORDER BY id LIMIT 1 OFFSET 19)
				AND ends < (SELECT ends FROM reads WHERE delegation = $1 AND label = $2 ORDER BY ends DESC LIMIT 1 OFFSET 29)`,
				r.Delegation, label, tx.Now().UnixMilli())
		}
	}
	return nil
}

// End notes that nothing more of the read is released after at. If a crash
// loses this, its labels merely cannot be cleared before r.Ends.
func (r *Read) End(tx *store.Tx, at time.Time) error {
	for _, label := range r.Labels {
		_, err := tx.Exec(`UPDATE reads SET ends = $1 WHERE delegation = $2 AND label = $3 AND id = $4`, at.UnixMilli(), r.Delegation, label, r.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

// Labels returns a delegation's labels, sorted. A class brings those below it.
// Since names the first untrusted and private reads, and so changes with a clearing.
func Labels(tx *store.Tx, delegation string) (labels []string, since string, err error) {
	var untrusted, private, internal, confidential, secret string
	const first = `COALESCE((SELECT MIN(id) FROM reads WHERE delegation = $1 AND label = `
	err = tx.QueryRow(`SELECT `+first+`'untrusted'), ''), `+first+`'private'), ''), `+first+`'internal'), ''), `+
		first+`'confidential'), ''), `+first+`'secret'), '')`, delegation).Scan(&untrusted, &private, &internal, &confidential, &secret)
	add := func(label, read string) {
		if read != "" {
			labels = append(labels, label)
		}
	}
	add(string(catalog.Confidential), confidential+secret)
	add(string(catalog.Internal), internal+confidential+secret)
	add(catalog.Private, private)
	add(string(catalog.Secret), secret)
	add(catalog.Untrusted, untrusted)
	return labels, untrusted + " " + private, err
}

// Reads returns the kept reads of a delegation, oldest first, with repeats
// of the same call folded into the latest.
func Reads(ctx context.Context, s *store.Store, delegation string) ([]*Read, error) {
	rows, err := store.Collect(func(row store.Row) (*Read, error) {
		r := &Read{Delegation: delegation, Labels: make([]string, 1)}
		var started, ends int64
		err := row.Scan(&r.Labels[0], &r.Checkpoint, &r.Resource, &started, &ends)
		r.Started, r.Ends = time.UnixMilli(started), time.UnixMilli(ends)
		return r, err
	})(s.Query(ctx, `SELECT label, checkpoint, resource, MAX(started), MAX(ends) FROM reads WHERE delegation = $1
		GROUP BY label, checkpoint, resource ORDER BY MAX(started), checkpoint, resource, label DESC`, delegation))
	var reads []*Read
	for _, r := range rows {
		if i := slices.IndexFunc(reads, func(o *Read) bool { return o.Checkpoint == r.Checkpoint && o.Resource == r.Resource }); i >= 0 {
			reads[i].Labels = append(reads[i].Labels, r.Labels...)
		} else {
			reads = append(reads, r)
		}
	}
	return reads, err
}

// Clear forgets the reads that had ended when a person looked at them, and
// records that in entry, which names the delegation and the person. A read that
// was still under way, or came later, belongs to the new conversation.
func Clear(tx *store.Tx, seen time.Time, entry audit.Record) error {
	_, err := tx.Exec(`DELETE FROM reads WHERE delegation = $1 AND ends < $2`, entry.Delegation, min(seen.UnixMilli(), tx.Now().UnixMilli()))
	if err != nil {
		return err
	}
	left, _, err := Labels(tx, entry.Delegation)
	entry.Action, entry.Detail = "labels.clear", map[string]string{"left": strings.Join(left, " ")}
	audit.Done(tx, &entry)
	return err
}

// Inherit gives a delegation that no person made the labels of its agent's others.
func Inherit(tx *store.Tx, delegation, account, agent string) error {
	_, err := tx.Exec(`INSERT INTO reads (delegation, label, id, checkpoint, resource, started, ends)
		SELECT $1, r.label, r.id, r.checkpoint, r.resource, r.started, r.ends FROM reads r JOIN delegations d ON d.id = r.delegation
		WHERE d.account = $2 AND d.agent = $3 ON CONFLICT DO NOTHING`, delegation, account, agent)
	return err
}

// Sweep forgets the reads of revoked delegations, once a later one has had the
// chance to inherit them. One that has only expired can be renewed.
func Sweep(s *store.Store) {
	s.Later(func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM reads WHERE delegation IN (SELECT d.id FROM delegations d WHERE d.revoked > 0 AND EXISTS
			(SELECT 1 FROM delegations later WHERE later.account = d.account AND later.agent = d.agent AND later.created >= d.revoked))`)
		return err
	})
}
