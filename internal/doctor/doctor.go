// Package doctor looks an installation over, and says what to do about each
// thing that is wrong.
package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// The verdicts of a finding.
const (
	OK      = "ok"
	Warning = "warning"
	Failure = "FAILED"
)

const (
	maxSkew     = 5 * time.Second
	renewBefore = 14 * 24 * time.Hour
)

// Finding is the result of one check.
type Finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
	Remedy  string `json:"remedy,omitempty"`
}

type visit struct {
	*home.Home
	revision *config.Revision
	found    []Finding
}

// Examine runs every check that the ones before it leave possible.
func Examine(ctx context.Context, open func(context.Context) (*home.Home, error)) []Finding {
	v := new(visit)
	var err error
	if v.Home, err = open(ctx); errors.Is(err, keyring.ErrWrongKey) {
		v.failed("key", err, "Set "+keyring.Variable+", or restore the key file.")
		return v.found
	} else if v.failed("store", err, "Check --config and --store, and that the database is running.") {
		return v.found
	}
	v.store(ctx)
	v.key()
	v.clock(ctx)
	v.revision, err = v.Serving(ctx)
	if !v.failed("configuration", err, "Run `postern check`.") {
		v.files()
		v.services(ctx)
		v.tls()
		v.attention(ctx)
	}
	return v.found
}

func (v *visit) add(check, verdict, remedy, format string, args ...any) {
	v.found = append(v.found, Finding{check, verdict, fmt.Sprintf(format, args...), remedy})
}

func (v *visit) failed(check string, err error, remedy string) bool {
	if err != nil {
		v.add(check, Failure, remedy, "%v", err)
	}
	return err != nil
}

func (v *visit) store(ctx context.Context) {
	began := time.Now()
	err := v.Store.Write(ctx, func(tx *store.Tx) error {
		audit.Done(tx, &audit.Record{Action: "doctor", Actor: home.Operator()})
		return nil
	})
	if !v.failed("store", err, "No call runs until the log can be written. Free disk space, check permissions, and run `postern audit verify`.") {
		v.add("store", OK, "", "an audit record was committed in %s", time.Since(began).Round(100*time.Microsecond))
	}
}

func (v *visit) key() {
	file := filepath.Join(v.State, "key")
	info, err := os.Stat(file)
	if err == nil && runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
		v.add("key", Failure, "Run `chmod 600` on it. If others may have read it, run `postern key rotate`.", "%s is open to other users", file)
		return
	}
	v.add("key", OK, "", "the root key opens this store")
}

// clock compares this machine's time with the only others at hand: the
// database server's, and that of whoever wrote to the log.
func (v *visit) clock(ctx context.Context) {
	const remedy = "Synchronize the clocks of all nodes and the database, for example with NTP. Deadlines depend on them."
	if v.Store.Postgres() {
		var theirs time.Time
		if v.failed("clock", v.Store.QueryRow(ctx, `SELECT now()`).Scan(&theirs), remedy) {
			return
		}
		if skew := time.Since(theirs).Abs(); skew > maxSkew {
			v.add("clock", Failure, remedy, "the database's clock differs by %s", skew.Round(time.Second))
			return
		}
	}
	for entry, err := range v.Log.Search(ctx, audit.Filter{Since: time.Now().Add(maxSkew), Newest: true, Limit: 1}) {
		if !v.failed("clock", err, "Run `postern audit verify`.") {
			v.add("clock", Failure, remedy, "the log holds a record from %s in the future", time.Until(entry.Time).Round(time.Second))
		}
		return
	}
	v.add("clock", OK, "", "it agrees with the store")
}

func (v *visit) files() {
	if _, err := os.Stat(v.Config); err != nil {
		v.add("configuration", OK, "", "this node has no files, and serves the active revision")
		return
	}
	files, err := admin.Check(v.Paths)
	switch {
	case v.failed("configuration", err, "Run `postern check`."):
	case !files.Source.Equal(v.revision.Source):
		v.add("configuration", Warning, "Run `postern apply`, which shows the change first.", "the files differ from the active revision")
	case len(files.Warnings) > 0:
		v.add("configuration", Warning, "Run `postern check` to read them.", "%s", admin.Count(len(files.Warnings), "warning"))
	default:
		v.add("configuration", OK, "", "the files are valid and in force")
	}
}

func (v *visit) services(ctx context.Context) {
	secrets, err := v.Secrets.All(ctx)
	if v.failed("secrets", err, "Set them again with `postern secret set`.") {
		return
	}
	names := slices.Sorted(maps.Keys(v.revision.Services))
	personal := func(name string) bool { return v.revision.Services[name].PerAccount() }
	found := admin.Discover(ctx, v.Home, v.revision.File, slices.DeleteFunc(slices.Clone(names), personal), secrets, admin.Operator{Out: io.Discard})
	for _, name := range names {
		check := "service " + name
		if v.failed(check, found[name].Err, "Start it, or correct its settings and run `postern apply`.") {
			continue
		}
		var drifted []string
		for _, published := range found[name].Checkpoints {
			if pinned := v.revision.Catalog.ByID(name + "/" + published.Name); pinned != nil && pinned.Fingerprint != published.Fingerprint() {
				drifted = append(drifted, pinned.Ref())
			}
		}
		switch {
		case len(drifted) > 0:
			v.add(check, Failure, "Review the change with `postern pin`, then run `postern apply`.", "%s no longer as pinned", strings.Join(drifted, ", "))
		case !slices.ContainsFunc(v.revision.Catalog.All(), func(c *catalog.Checkpoint) bool { return c.Service == name }):
			v.add(check, Warning, "Run `postern pin` and `postern apply`.", "nothing of it is pinned")
		case personal(name):
			v.add(check, OK, "", "it answers each account apart, so it was not asked; `postern pin --as ACCOUNT %s` does that", name)
		case v.revision.Services[name].OpenAPI != nil || v.revision.Services[name].Native != nil:
			v.add(check, OK, "", "it is described as pinned; only a call shows whether its url answers")
		default:
			v.add(check, OK, "", "it answers, as pinned")
		}
	}
}

func (v *visit) tls() {
	const remedy = "Put a current certificate for Postern's host name at server.tls, and restart Postern."
	settings := v.revision.Server
	if settings.TLS == nil {
		v.add("tls", OK, "", "Postern serves none itself, so it listens only on loopback or behind the HTTPS proxy of server.url")
		return
	}
	pair, err := v.Certificate(settings.TLS)
	if v.failed("tls", err, remedy) {
		return
	}
	switch left := time.Until(pair.Leaf.NotAfter); {
	case left <= 0 || time.Now().Before(pair.Leaf.NotBefore):
		v.add("tls", Failure, remedy, "the certificate is valid only from %s to %s", day(pair.Leaf.NotBefore), day(pair.Leaf.NotAfter))
	case v.failed("tls", fits(pair.Leaf, settings.URL), remedy):
	case left < renewBefore:
		v.add("tls", Warning, remedy, "the certificate expires on %s", day(pair.Leaf.NotAfter))
	default:
		v.add("tls", OK, "", "the certificate is valid until %s", day(pair.Leaf.NotAfter))
	}
}

func fits(certificate *x509.Certificate, address string) error {
	public, err := url.Parse(address)
	if err != nil || address == "" {
		return err
	}
	return certificate.VerifyHostname(public.Hostname())
}

func day(t time.Time) string { return t.Format(time.DateOnly) }

// attention looks for what is waiting for an operator.
func (v *visit) attention(ctx context.Context) {
	if state, err := v.Authority.State(ctx); err == nil && len(state.Paused) > 0 {
		v.add("pause", Warning, "Run `postern resume` when the cause is dealt with.", "paused: %s", strings.Join(state.Paused, ", "))
	}
	if unknown, err := v.Commands.List(ctx, command.Indeterminate, 1); err == nil && len(unknown) > 0 {
		v.add("commands", Warning, "See `postern command list --status indeterminate`, and settle each.", "the outcome of a write is unknown")
	}
	if waiting, _ := alert.Waiting(ctx, v.Store); waiting > 0 {
		v.add("alerts", Warning, "See `postern alert list`, and acknowledge each.", "nobody has acknowledged %s", admin.Count(waiting, "alert"))
	}
	if unsettled, _ := v.Evidence.UnsettledOpenings(ctx); len(unsettled) > 0 {
		v.add("break-glass", Warning, "See `postern break-glass list`, and review it in the console.", "%s is %s", unsettled[0].ID, unsettled[0].Status())
	}
	delegations, _ := v.Identity.List(ctx, identity.Selection{}) // the store has been checked
	if expiring := slices.DeleteFunc(delegations, func(d *identity.Delegation) bool { return d.Warning(time.Now()) == "" }); len(expiring) > 0 {
		v.add("tokens", Warning, "See `postern token list`, and run `postern token renew`.", "%s will expire within three days", admin.Count(len(expiring), "token"))
	}
}
