// Package oauth is the authorization server from which MCP clients get tokens.
// The library reads requests and writes answers; the records are identity's,
// and the person's part is the console's.
package oauth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/sso"
)

const (
	authorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token"
	revokePath    = "/oauth/revoke"
	registerPath  = "/oauth/register"

	maxBody = 64 << 10
)

// The scopes. A client that asks to read alone is never offered more.
const scopeRead, scopeWrite = "read", "write"

var grantTypes = []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}

// Server is one node's authorization server. It keeps nothing between requests
// but a cache, so any node serves any step.
type Server struct {
	op.UnimplementedServer
	Providers *sso.Client

	home      *home.Home
	gate      *gate.Gate
	log       *slog.Logger
	documents *documents
	paces     paces
}

// Register adds the endpoints and their metadata to mux.
func Register(mux *http.ServeMux, h *home.Home, g *gate.Gate, log *slog.Logger) *Server {
	s := &Server{Providers: sso.New(h, g, log), home: h, gate: g, log: log, documents: newDocuments(), paces: newPaces()}
	// The library tells the default logger of each route and of each stranger's mistake.
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	library := op.RegisterServer(s, op.Endpoints{
		Authorization: op.NewEndpoint(authorizePath), Token: op.NewEndpoint(tokenPath), Revocation: op.NewEndpoint(revokePath),
	}, op.WithServerCORSOptions(nil))
	serve := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		r = r.Clone(op.ContextWithIssuer(r.Context(), g.ConsoleOrigin()))
		if r.Body = http.MaxBytesReader(w, r.Body, maxBody); r.Method == http.MethodPost {
			r.URL.RawQuery = "" // the library would take credentials from there too
		}
		library.ServeHTTP(w, r)
	}
	mux.HandleFunc("GET "+authorizePath, serve)
	mux.HandleFunc("POST "+tokenPath, serve)
	mux.HandleFunc("POST "+revokePath, serve)
	mux.HandleFunc("POST "+registerPath, s.register)
	mux.HandleFunc("GET "+oidc.AuthorizationServerMetadataEndpoint, s.describeServer)
	for _, path := range []string{"", "/mcp", "/mcp/{$}", "/mcp/{task}"} {
		mux.HandleFunc("GET "+gate.ResourceMetadata+path, s.describeResource)
	}
	return s
}

// AuthorizationResponseIssParameterSupported has the library name the issuer in redirected errors (RFC 9207).
func (*Server) AuthorizationResponseIssParameterSupported() bool { return true }

func (s *Server) describeServer(w http.ResponseWriter, _ *http.Request) {
	issuer := s.gate.ConsoleOrigin()
	send(w, http.StatusOK, map[string]any{
		"issuer":                                         issuer,
		"authorization_endpoint":                         issuer + authorizePath,
		"token_endpoint":                                 issuer + tokenPath,
		"revocation_endpoint":                            issuer + revokePath,
		"registration_endpoint":                          issuer + registerPath,
		"scopes_supported":                               []string{scopeRead, scopeWrite},
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          append([]oidc.GrantType{oidc.GrantTypeBearer}, grantTypes...),
		"token_endpoint_auth_methods_supported":          []string{"none"},
		"revocation_endpoint_auth_methods_supported":     []string{"none"},
		"code_challenge_methods_supported":               []string{"S256"},
		"dpop_signing_alg_values_supported":              dpop.Algorithms,
		"client_id_metadata_document_supported":          true,
		"authorization_response_iss_parameter_supported": true,
	})
}

// describeResource answers alike for every task, so that it tells strangers of none.
func (s *Server) describeResource(w http.ResponseWriter, r *http.Request) {
	send(w, http.StatusOK, map[string]any{
		"resource":                 s.gate.Origin(r.Host) + strings.TrimSuffix(strings.TrimPrefix(r.URL.EscapedPath(), gate.ResourceMetadata), "/"),
		"resource_name":            "Postern",
		"authorization_servers":    []string{s.gate.ConsoleOrigin()},
		"scopes_supported":         []string{scopeRead, scopeWrite},
		"bearer_methods_supported": []string{"header"},
	})
}

func send(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, json.Deterministic(true)) // only a closed connection fails it
}

// failure hides an error of Postern's own, whose text the library would send.
func (s *Server) failure(err error) error {
	if !errors.Is(err, context.Canceled) {
		s.log.Error("oauth", "error", err)
	}
	return op.NewStatusError(oidc.ErrServerError().WithDescription("Postern cannot do this right now; try again shortly"), http.StatusServiceUnavailable)
}
