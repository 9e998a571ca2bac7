// Package upstream holds the OAuth credentials with which Postern calls services.
package upstream

import (
	"context"
	"crypto/tls"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/keyring"
	"github.com/postern/postern/internal/store"
)

// Vault is one node's view of the credentials of all services.
type Vault struct {
	store    *store.Store
	keys     *keyring.Ring
	doubts   atomic.Uint64
	renewing sync.RWMutex // read-locked by each renewal
}

// NewVault returns the credentials kept in s.
func NewVault(s *store.Store, keys *keyring.Ring) *Vault { return &Vault{store: s, keys: keys} }

// Doubt makes each link be read again before its next use. It is called when the epoch moves.
func (v *Vault) Doubt() { v.doubts.Add(1) }

// Wait returns when no renewal is under way: to leave during one could lose the only refresh token.
func (v *Vault) Wait() {
	v.renewing.Lock()
	defer v.renewing.Unlock()
}

// Service gets the tokens of one service. Its references have been expanded.
type Service struct {
	config.OAuth
	Vault     *Vault
	Name      string
	URL       *url.URL
	TLS       *tls.Config // for the service's own host; may be nil
	AllowHTTP bool
	MCP       bool
	// Hide is told of an account's tokens before they are used, so that they are scrubbed.
	Hide func(account string, tokens ...string)

	credentials sync.Map // by account
}

// For gives the credential under which an account's calls are made.
func (s *Service) For(account string) *Credential {
	if s.Grant == config.ClientCredentials {
		account = ""
	}
	c, ok := s.credentials.Load(account)
	if !ok {
		c, _ = s.credentials.LoadOrStore(account, &Credential{service: s, account: account})
	}
	return c.(*Credential)
}

// Credential is a target.Credential that renews itself.
type Credential struct {
	service *Service
	account string
	held    atomic.Pointer[held]
	flight  singleflight.Group
}

type held struct {
	*tokens
	header   string
	covers   uint64 // the count of doubts before it was read
	rejected atomic.Bool
}

// Header gives the value of Authorization. The error is target.ErrNotLinked if a person must sign in.
func (c *Credential) Header(ctx context.Context) (string, error) {
	h, err := c.current(ctx)
	if err != nil {
		return "", err
	}
	return h.header, nil
}

// Link names the sign-in behind the credential. Another sign-in may be somebody else's at the service.
func (c *Credential) Link(ctx context.Context) (string, error) {
	h, err := c.current(ctx)
	if err != nil {
		return "", err
	}
	return h.Link, nil
}

// Rejected has header renewed before its next use.
func (c *Credential) Rejected(header string) {
	if h := c.held.Load(); h != nil && h.header == header {
		h.rejected.Store(true)
	}
}

func (c *Credential) current(ctx context.Context) (*held, error) {
	var needed uint64
	if c.service.Grant == config.AuthorizationCode {
		needed = c.service.Vault.doubts.Load()
	}
	usable := func(h *held) bool { return h != nil && h.covers >= needed && !h.rejected.Load() && h.fresh() }
	if h := c.held.Load(); usable(h) {
		return h, nil
	}
	for {
		// No caller can cancel a renewal: its answer holds the only refresh token.
		renewal := c.flight.DoChan("", func() (any, error) {
			if h := c.held.Load(); usable(h) {
				return h, nil
			}
			return c.renew()
		})
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case done := <-renewal:
			if h := done.Val.(*held); h.covers >= needed {
				return h, done.Err
			}
		}
	}
}

func (c *Credential) renew() (h *held, err error) {
	s := c.service
	s.Vault.renewing.RLock()
	defer s.Vault.renewing.RUnlock()
	ctx, cancel := context.WithTimeout(context.Background(), lease+2*requestTime)
	defer cancel()
	h = &held{covers: s.Vault.doubts.Load()}
	if s.Grant == config.AuthorizationCode {
		var rejected string
		if old := c.held.Load(); old != nil && old.rejected.Load() {
			rejected = old.Access
		}
		h.tokens, err = s.linked(ctx, c.account, rejected)
	} else {
		h.tokens, err = s.unattended(ctx, c.account)
	}
	if err == nil {
		s.Hide(c.account, h.Access, h.Refresh)
		h.header = "Bearer " + h.Access
		c.held.Store(h)
	}
	return h, err
}

// tokens are what an authorization server gave, and how to ask it again.
type tokens struct {
	Access, Refresh string
	Renew           time.Time // zero if the access token lasts until it is rejected
	Client          client
	Link            string
	Connected       time.Time
}

func (t *tokens) fresh() bool { return t.Renew.IsZero() || time.Now().Before(t.Renew) }
