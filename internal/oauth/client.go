package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/surface"
)

const (
	maxRedirects = 4 << 10 // bytes of all a client's redirect addresses
	registration = "oauth client"
)

// metadata is what a client says of itself. Nothing vouches for the name.
type metadata struct {
	ID        string   `json:"client_id,omitempty"`
	Name      string   `json:"client_name,omitempty"`
	Redirects []string `json:"redirect_uris"`
}

// client is a public client: PKCE and the person's consent stand in for a secret.
type client struct {
	op.Client // its other methods are for ID tokens, of which Postern issues none
	metadata
}

func (c *client) GetID() string                     { return c.ID }
func (c *client) RedirectURIs() []string            { return c.Redirects }
func (*client) ApplicationType() op.ApplicationType { return op.ApplicationTypeNative }
func (*client) DevMode() bool                       { return false }
func (*client) ResponseTypes() []oidc.ResponseType  { return []oidc.ResponseType{oidc.ResponseTypeCode} }
func (*client) GrantTypes() []oidc.GrantType        { return grantTypes }
func (*client) IsScopeAllowed(scope string) bool    { return scope == scopeRead || scope == scopeWrite }

// digest is how a delegation names its client, whose id may be long.
func digest(id string) string { return fmt.Sprintf("oauth:%x", sha256.Sum256([]byte(id))) }

// localSchemes are read or run by the browser itself, and lead to no application.
var localSchemes = []string{"javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "ftp", "ws", "wss"}

func (m *metadata) check() error {
	m.Name = surface.Declared(strings.ReplaceAll(m.Name, "\x00", ""))
	if size := len(strings.Join(m.Redirects, " ")); size == 0 || size > maxRedirects {
		return errors.New("redirect_uris must hold at least one address, and at most 4 KiB")
	}
	for _, address := range m.Redirects {
		u, err := url.Parse(address)
		if err != nil || u.Scheme == "" || strings.Contains(address, "#") || slices.Contains(localSchemes, u.Scheme) ||
			strings.HasPrefix(u.Scheme, "http") && !config.IsSecureURL(address) {
			return errors.New("a redirect address must be https, http on loopback, or an application's own scheme, with no fragment")
		}
	}
	return nil
}

// redirectsTo matches exactly but for a loopback port. The library's own check
// would also take one loopback host for another.
func (m *metadata) redirectsTo(address string) bool {
	return slices.ContainsFunc(m.Redirects, func(registered string) bool { return portless(registered) == portless(address) })
}

func portless(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || u.User != nil || u.Port() == "" || !config.IsLoopback(u.Hostname()) {
		return address
	}
	return strings.Replace(address, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
}

// register stores nothing: the client's id is its metadata, sealed (RFC 7591).
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var m metadata
	if json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBody), &m) != nil {
		send(w, http.StatusBadRequest, &oidc.Error{ErrorType: "invalid_client_metadata", Description: "send one JSON object of at most 64 KiB"})
		return
	}
	m.ID = ""
	err := m.check()
	if err == nil {
		m.ID, err = s.home.Keys.SealText(registration, m)
	}
	if err != nil {
		send(w, http.StatusBadRequest, &oidc.Error{ErrorType: "invalid_redirect_uri", Description: err.Error()})
		return
	}
	send(w, http.StatusCreated, map[string]any{
		"client_id": m.ID, "client_name": m.Name, "redirect_uris": m.Redirects, "client_id_issued_at": time.Now().Unix(),
		"token_endpoint_auth_method": "none", "grant_types": grantTypes, "response_types": []string{"code"},
	})
}

func isDocument(id string) bool { return strings.HasPrefix(id, "https://") }

func (s *Server) findClient(ctx context.Context, id string) (m metadata, err error) {
	if isDocument(id) {
		return s.documents.get(ctx, id)
	}
	if !s.home.Keys.OpenText(registration, id, &m) {
		return m, errors.New("this client is not registered here; remove the server from the client and add it again")
	}
	m.ID = id
	return m, nil
}

// VerifyClient fetches nothing: each code and token knows the client that it was given to.
func (s *Server) VerifyClient(_ context.Context, r *op.Request[op.ClientCredentials]) (op.Client, error) {
	if id := r.Data.ClientID; !isDocument(id) && !s.home.Keys.OpenText(registration, id, new(metadata)) {
		return nil, oidc.ErrInvalidClient().WithDescription("this client is not registered here")
	}
	return &client{metadata: metadata{ID: r.Data.ClientID}}, nil
}
