package home

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/user"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/authority"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/fleet"
	"github.com/postern/postern/internal/target/native"
	"github.com/postern/postern/internal/target/page"
	"github.com/postern/postern/internal/upstream"
)

// Home is an open installation.
type Home struct {
	Paths
	Store     *store.Store
	Keys      *keyring.Ring
	Log       *audit.Log
	Authority *authority.Authority
	Identity  *identity.Directory
	Secrets   *identity.Secrets
	Commands  *command.Ledger
	Evidence  *evidence.Ledger
	Vault     *upstream.Vault
	Passkeys  *passkey.Registry
}

// Open opens an installation, and makes its store and key on first use.
func Open(ctx context.Context, o Options) (*Home, error) {
	paths, err := Locate(o)
	if err != nil {
		return nil, err
	}
	// A mistyped path must not give an empty store in which a revocation seems to work.
	if _, err := os.Stat(paths.Store); err != nil && paths.storeIsFile() && !o.Create {
		if _, err := paths.Source(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, paths.Store)
	if err != nil {
		return nil, err
	}
	h, err := On(ctx, paths, s)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return h, nil
}

// On is Open for a store that is open already.
func On(ctx context.Context, paths Paths, s *store.Store) (*Home, error) {
	keys, err := keyring.Open(ctx, s, paths.State, true)
	if err != nil {
		return nil, err
	}
	log, err := audit.Open(ctx, s, keys)
	if err != nil {
		return nil, err
	}
	return &Home{
		Paths: paths, Store: s, Keys: keys, Log: log, Authority: authority.New(s, keys, native.RevokeRemoved, page.EndRemoved),
		Identity: identity.NewDirectory(s, keys), Secrets: identity.NewSecrets(s, keys), Commands: command.NewLedger(s, keys),
		Evidence: evidence.NewLedger(s, keys), Vault: upstream.NewVault(s, keys), Passkeys: passkey.NewRegistry(s, keys),
	}, nil
}

// Close writes what is still queued and closes the store.
func (h *Home) Close() error {
	h.Vault.Wait()
	return h.Store.Close()
}

// Revision compiles the active revision.
func (h *Home) Revision(ctx context.Context) (*config.Revision, error) {
	_, source, err := h.Authority.Active(ctx)
	if err != nil {
		return nil, err
	}
	return config.Compile(source)
}

// Targets returns what is needed to reach this installation's services.
func (h *Home) Targets(log *slog.Logger, secret func(name string) (string, bool)) fleet.Options {
	return fleet.Options{Registry: h.Registry(), Secret: secret, Dir: h.Dir(), Key: h.Keys.Derive("placeholder"), Log: log, Vault: h.Vault}
}

// Operator names, for the audit log, whoever runs this process.
func Operator() string {
	if u, err := user.Current(); err == nil {
		return "host:" + u.Username
	}
	return "host"
}
