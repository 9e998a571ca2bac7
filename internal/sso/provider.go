// Package sso takes the word of identity providers: for people who sign in by
// OpenID Connect, and for workloads that show a JWT.
package sso

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/zitadel/oidc/v3/pkg/client"
	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
)

// Callback is the path to which the provider sends people back.
const Callback = "/console/sso/callback"

const (
	timeout = 20 * time.Second // of one request to a provider
	// issuerKept bounds how long a key that an issuer has withdrawn is still trusted.
	issuerKept = 15 * time.Minute
	clockSkew  = 30 * time.Second
)

// Client is one node's side of the exchanges with providers.
type Client struct {
	home    *home.Home
	gate    *gate.Gate
	log     *slog.Logger
	http    *http.Client
	issuers *expirable.LRU[string, *issuer]
}

// New returns a node's client. It reaches no provider until one is needed.
func New(h *home.Home, g *gate.Gate, log *slog.Logger) *Client {
	return &Client{home: h, gate: g, log: log, issuers: expirable.NewLRU[string, *issuer](0, nil, issuerKept), http: &http.Client{
		Timeout: timeout,
		// A redirect could take the client's secret elsewhere, or to plain HTTP.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// issuer is what discovery has found.
type issuer struct {
	*oidc.DiscoveryConfiguration
	keys oidc.KeySet
}

func (c *Client) discover(ctx context.Context, address string) (*issuer, error) {
	if known, ok := c.issuers.Get(address); ok {
		return known, nil
	}
	found, err := client.Discover(ctx, address, c.http)
	if err != nil {
		return nil, err
	}
	for _, endpoint := range []string{found.JwksURI, found.TokenEndpoint, found.UserinfoEndpoint} {
		if endpoint != "" && !config.IsSecureURL(endpoint) {
			return nil, fmt.Errorf("%s names %q, which is not an https address", address, endpoint)
		}
	}
	known := &issuer{found, rp.NewRemoteKeySet(c.http, found.JwksURI)}
	c.issuers.Add(address, known)
	return known, nil
}

// verifier checks a JWT's signature, issuer, audience and times, and no nonce.
func (i *issuer) verifier(audience string, more ...rp.VerifierOption) *rp.IDTokenVerifier {
	return rp.NewIDTokenVerifier(i.Issuer, audience, i.keys, append([]rp.VerifierOption{
		rp.WithNonce(nil), rp.WithIssuedAtOffset(clockSkew), rp.WithExpirationLeeway(time.Second),
		rp.WithSupportedSigningAlgorithms("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"),
	}, more...)...)
}

// provider is the one at which people sign in, as one revision has it.
type provider struct {
	*issuer
	settings *config.SSO
	oauth    oauth2.Config
	http     *http.Client
}

func (c *Client) provider(ctx context.Context, settings *config.SSO) (*provider, error) {
	found, err := c.discover(ctx, settings.Issuer)
	if err != nil {
		return nil, err
	}
	if !config.IsSecureURL(found.AuthorizationEndpoint) {
		return nil, fmt.Errorf("%s names no https address at which to sign in", settings.Issuer)
	}
	kept, err := c.home.Secrets.All(ctx)
	if err != nil {
		return nil, err
	}
	secret := config.Expand(settings.ClientSecret, func(name string) string { return cmp.Or(kept[name], os.Getenv(name)) })
	if secret == "" && settings.ClientSecret != "" {
		return nil, fmt.Errorf("sso.client_secret: %s has no value; keep it with `postern secret set`", settings.ClientSecret)
	}
	// Left to find the style out, the library would send a refresh token twice.
	style := oauth2.AuthStyleInHeader
	if methods := found.TokenEndpointAuthMethodsSupported; secret == "" || len(methods) > 0 && !slices.Contains(methods, oidc.AuthMethodBasic) {
		style = oauth2.AuthStyleInParams
	}
	return &provider{issuer: found, settings: settings, http: c.http, oauth: oauth2.Config{
		ClientID: settings.ClientID, ClientSecret: secret, Scopes: settings.Scopes, RedirectURL: c.gate.ConsoleOrigin() + Callback,
		Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint, TokenURL: found.TokenEndpoint, AuthStyle: style},
	}}, nil
}

func (p *provider) context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, p.http)
}

// sealRefresh ties a refresh token to its person.
func (c *Client) sealRefresh(subject, token string) []byte {
	if token == "" {
		return nil
	}
	return c.home.Keys.Seal(refreshContext+subject, []byte(token))
}

const refreshContext = "provider's refresh token "
