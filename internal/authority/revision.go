// Package authority keeps what every decision rests on, apart from who is
// calling: the applied revisions, pauses and drift. Each change moves the
// store's epoch, so no node admits a call under the state before it.
package authority

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
)

// ErrNoRevision means that nothing has been applied to this store yet.
var ErrNoRevision = errors.New("no configuration has been applied yet; run `postern apply`")

// Authority is the stored revisions, pauses and drift.
type Authority struct {
	store *store.Store
	keys  *keyring.Ring
	ends  []Ending
}

// An Ending ends, in the commit that applies a file, what a service holds that the file no longer provides for.
type Ending func(tx *store.Tx, before, after *config.File, actor string) error

// New returns the authority kept in s.
func New(s *store.Store, keys *keyring.Ring, ends ...Ending) *Authority {
	return &Authority{store: s, keys: keys, ends: ends}
}

// Active returns the revision in force.
func (a *Authority) Active(ctx context.Context) (int64, config.Source, error) {
	return a.scan(a.store.QueryRow(ctx, selectActive))
}

// Revision returns an earlier revision by its number.
func (a *Authority) Revision(ctx context.Context, number int64) (config.Source, error) {
	_, source, err := a.scan(a.store.QueryRow(ctx, `SELECT number, config, pins FROM revisions WHERE number = $1`, number))
	if errors.Is(err, ErrNoRevision) {
		err = fmt.Errorf("there is no revision %d", number)
	}
	return source, err
}

const selectActive = `SELECT number, config, pins FROM revisions ORDER BY number DESC LIMIT 1`

func (a *Authority) scan(row store.Row) (number int64, source config.Source, err error) {
	var file, lock []byte
	if err = row.Scan(&number, &file, &lock); errors.Is(err, sql.ErrNoRows) {
		return 0, source, ErrNoRevision
	} else if err != nil {
		return 0, source, err
	}
	if source.Config, err = a.keys.Open(sealedAs("config", number), file); err == nil {
		source.Lock, err = a.keys.Open(sealedAs("lock", number), lock)
	}
	return number, source, err
}

// sealedAs ties a sealed file to its revision, so that whoever can write to
// the database cannot give an old revision a new number.
func sealedAs(file string, number int64) string { return fmt.Sprint("revision ", number, " ", file) }

// Apply makes rev the active revision and returns its number. Applying the
// active one again changes nothing.
func (a *Authority) Apply(ctx context.Context, rev *config.Revision, actor string) (int64, error) {
	return a.apply(ctx, rev, actor, application{})
}

// ApplyFirst is Apply for a store with no revision. Where another node was
// first, that node's revision stays.
func (a *Authority) ApplyFirst(ctx context.Context, rev *config.Revision, actor string) (int64, error) {
	return a.apply(ctx, rev, actor, application{onlyFirst: true})
}

// Replace is Apply for a change that a person was shown: it fails unless the revision numbered over
// is still the active one. If rev is a copy of an earlier revision, restores is its number.
func (a *Authority) Replace(ctx context.Context, over int64, rev *config.Revision, restores int64, actor string) (int64, error) {
	return a.apply(ctx, rev, actor, application{over: &over, restores: restores})
}

// An application says on what terms a revision is applied.
type application struct {
	onlyFirst bool
	over      *int64
	restores  int64
}

func (a *Authority) apply(ctx context.Context, rev *config.Revision, actor string, how application) (number int64, err error) {
	err = a.store.Write(ctx, func(tx *store.Tx) error {
		var active config.Source
		number, active, err = a.scan(tx.QueryRow(selectActive))
		switch {
		case errors.Is(err, ErrNoRevision):
		case err != nil, how.onlyFirst, active.Equal(rev.Source):
			return err
		case how.over != nil && *how.over != number:
			return errors.New("another revision was applied meanwhile, so this one was not; run the command again")
		default:
			if err := a.revokeRemoved(tx, active, rev, actor); err != nil {
				return err
			}
		}
		if err := identity.CheckDeclared(tx, rev.File); err != nil {
			return err
		}
		if err := keepVersions(tx, rev); err != nil {
			return err
		}
		number++
		tx.Bump()
		record := &audit.Record{
			Kind: audit.Admin, Action: "apply", Outcome: "done", Actor: actor, Revision: number,
			Detail: map[string]string{"lock_sha256": fmt.Sprintf("%x", sha256.Sum256(rev.Source.Lock))},
		}
		if how.restores != 0 {
			record.Action, record.Detail["restores"] = "rollback", strconv.FormatInt(how.restores, 10)
		}
		audit.Append(tx, record)
		_, err := tx.Exec(`INSERT INTO revisions (number, applied, config, pins) VALUES ($1, $2, $3, $4)`, number, tx.Now().UnixMilli(),
			a.keys.Seal(sealedAs("config", number), rev.Source.Config), a.keys.Seal(sealedAs("lock", number), rev.Source.Lock))
		return err
	})
	return number, err
}

// keepVersions remembers each version's content for good, and refuses a
// version that comes back with other content.
func keepVersions(tx *store.Tx, rev *config.Revision) error {
	known, err := store.Collect(func(row store.Row) (v [2]string, err error) {
		err = row.Scan(&v[0], &v[1])
		return v, err
	})(tx.Query(`SELECT ref, digest FROM checkpoint_versions`))
	if err != nil {
		return err
	}
	digests := make(map[string]string, len(known))
	for _, v := range known {
		digests[v[0]] = v[1]
	}
	for _, checkpoint := range rev.Catalog.Versions() {
		ref, content := checkpoint.Ref(), checkpoint.Digest
		if checkpoint.Numbered { // the number is the service's, so it stands for what the service published
			content = checkpoint.Fingerprint
		}
		switch digest, ok := digests[ref]; {
		case !ok:
			if _, err := tx.Exec(`INSERT INTO checkpoint_versions (ref, digest) VALUES ($1, $2)`, ref, content); err != nil {
				return err
			}
		case digest != content:
			return fmt.Errorf("%s was applied before with other content, and a version never changes. "+
				"Restore the postern.lock that held it, or delete the file, then run `postern pin` to make a new version", ref)
		}
	}
	return nil
}

// Versions returns the highest version of each checkpoint that any revision has held.
func (a *Authority) Versions(ctx context.Context) (map[string]int, error) {
	refs, err := store.Collect(store.One[string])(a.store.Query(ctx, `SELECT ref FROM checkpoint_versions`))
	highest := map[string]int{}
	for _, ref := range refs {
		at := strings.LastIndexByte(ref, '@')
		if version, err := strconv.Atoi(ref[at+1:]); err == nil && at > 0 {
			highest[ref[:at]] = max(highest[ref[:at]], version)
		}
	}
	return highest, err
}

// revokeRemoved ends what rests on anything that rev no longer has, so that neither a
// rollback nor giving a name out again revives it, even if no node ever serves rev.
func (a *Authority) revokeRemoved(tx *store.Tx, active config.Source, rev *config.Revision, actor string) error {
	before, err := config.Parse(active.Config)
	if err != nil {
		return err
	}
	for name := range before.Accounts {
		if rev.Account(name) == nil {
			if err := errors.Join(identity.ForgetAccount(tx, name, actor), passkey.Forget(tx, name, actor)); err != nil {
				return err
			}
		}
	}
	if issuer := before.Issuer(); issuer != "" && issuer != rev.Issuer() {
		if err := identity.ForgetProvider(tx, issuer, actor); err != nil {
			return err
		}
	}
	for _, end := range a.ends {
		if err := end(tx, before, rev.File, actor); err != nil {
			return err
		}
	}
	roster, err := identity.RosterIn(tx)
	if err != nil {
		return err
	}
	_, err = evidence.NewLedger(a.store, a.keys).RecheckOpenings(tx, &rev.Spec, roster.Over(rev).Account)
	return errors.Join(err, identity.ForgetLinks(tx, rev.File), identity.RevokeReturning(tx, before, rev.File, actor))
}

// Applied says when a revision came into force.
type Applied struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"applied"`
}

// History lists every revision, oldest first.
func (a *Authority) History(ctx context.Context) ([]Applied, error) {
	return store.Collect(func(row store.Row) (Applied, error) {
		var number, applied int64
		err := row.Scan(&number, &applied)
		return Applied{number, time.UnixMilli(applied)}, err
	})(a.store.Query(ctx, `SELECT number, applied FROM revisions ORDER BY number`))
}
