package native

import (
	"context"
	"fmt"
	"strconv"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/store"
)

// Registry is what native services have published, and the tokens that they publish with.
type Registry struct{ store *store.Store }

// NewRegistry returns the registry kept in s.
func NewRegistry(s *store.Store) *Registry { return &Registry{s} }

// Add keeps the versions that are new, all or none, and returns how many those are.
// The caller has checked the service's token at the epoch of tx.
func (p Publication) Add(tx *store.Tx, service string) (added int, err error) {
	known := map[string]string{}
	var stored int
	_, err = store.Collect(func(row store.Row) (size int, err error) {
		var v version
		err = row.Scan(&v.Name, &v.Version, &v.fingerprint, &size)
		known[v.Key()], stored = v.fingerprint, stored+size
		return size, err
	})(tx.Query(`SELECT name, version, fingerprint, size FROM publications WHERE service = $1`, service))
	if err != nil {
		return 0, err
	}
	var fresh Publication
	for _, v := range p {
		if fingerprint, ok := known[v.Key()]; !ok {
			known[v.Key()], stored, fresh = v.fingerprint, stored+len(v.content), append(fresh, v)
		} else if fingerprint != v.fingerprint {
			return 0, fmt.Errorf("%w: %s/%s was published with other content, so give this one a new version number", ErrConflict, service, v.Key())
		}
	}
	if len(known) > maxVersions || stored > maxStored {
		return 0, fmt.Errorf("%w: a service can publish %d versions and %d MiB in all", ErrTooMuch, maxVersions, maxStored>>20)
	}
	for _, v := range fresh {
		_, err := tx.Exec(`INSERT INTO publications (service, name, version, fingerprint, size, content) VALUES ($1, $2, $3, $4, $5, $6)`,
			service, v.Name, v.Version, v.fingerprint, len(v.content), v.content)
		if err != nil {
			return 0, err
		}
		record := Record(service, map[string]string{"fingerprint": v.fingerprint})
		record.Checkpoint = service + "/" + v.Key()
		audit.Append(tx, record)
	}
	if fresh != nil {
		tx.Bump() // every node looks again before its next call
	} else {
		audit.Append(tx, Record(service, map[string]string{"unchanged": strconv.Itoa(len(p))}))
	}
	return len(fresh), nil
}

// Record is the audit record of a service's publishing.
func Record(service string, detail map[string]string) *audit.Record {
	return &audit.Record{Kind: audit.Admin, Action: "publish", Outcome: "done", Actor: "service:" + service, Service: service, Detail: detail}
}

// Published returns every version that a service has published.
func (r *Registry) Published(ctx context.Context, service string) ([]catalog.Published, error) {
	return store.Collect(func(row store.Row) (catalog.Published, error) {
		content, err := store.One[[]byte](row)
		if err != nil {
			return catalog.Published{}, err
		}
		return read(content)
	})(r.store.Query(ctx, `SELECT content FROM publications WHERE service = $1`, service))
}

// Count tells whether a service has published anything new, since no version is ever removed.
func (r *Registry) Count(ctx context.Context, service string) (n int, err error) {
	err = r.store.QueryRow(ctx, `SELECT COUNT(*) FROM publications WHERE service = $1`, service).Scan(&n)
	return n, err
}
