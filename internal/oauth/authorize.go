package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/store"
)

// ConsentPage is where a person answers a request, which is in the parameter "request".
const ConsentPage = "/console/consent"

const (
	requestLifetime = 30 * time.Minute // long enough to enrol a passkey on the way
	requestPurpose  = "oauth request"
)

// Request is a valid request for authorization, which waits for a person.
type Request struct {
	Client    string // its digest
	Name      string // as the client gives it, unverified
	Publisher string // the host of its metadata document, if it has one
	Redirect  string
	State     string
	Challenge string
	Audience  string
	ReadOnly  bool
	Deadline  time.Time
}

// VerifyAuthRequest finds the client. Its errors are shown, never redirected.
func (s *Server) VerifyAuthRequest(ctx context.Context, r *op.Request[oidc.AuthRequest]) (*op.ClientRequest[oidc.AuthRequest], error) {
	m, err := s.findClient(ctx, r.Data.ClientID)
	if err != nil {
		return nil, oidc.ErrInvalidClient().WithDescription("%v", err)
	}
	if !m.redirectsTo(r.Data.RedirectURI) {
		return nil, oidc.ErrInvalidRequestRedirectURI().WithDescription("redirect_uri is not one that this client registered")
	}
	// Anyone can register any address, so a faulty request that was sent on
	// would make Postern an open redirector. Only loopback is told of faults.
	if u, err := url.Parse(r.Data.RedirectURI); err != nil || u.Scheme != "http" {
		if _, err := s.vet(r); err != nil {
			return nil, err
		}
	}
	r.Data.ResponseMode, r.Data.Prompt = "", nil // the person is always asked, and the answer is always in the query
	if len(r.Data.Scopes) == 0 {
		r.Data.Scopes = []string{scopeRead, scopeWrite}
	}
	return &op.ClientRequest[oidc.AuthRequest]{Request: r, Client: &client{metadata: m}}, nil
}

var s256 = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)

// vet returns the audience of a request that Postern can serve.
func (s *Server) vet(r *op.Request[oidc.AuthRequest]) (string, error) {
	switch {
	case r.Data.ResponseType != oidc.ResponseTypeCode:
		return "", &oidc.Error{ErrorType: "unsupported_response_type", Description: "response_type must be code"}
	case r.Data.CodeChallengeMethod != oidc.CodeChallengeMethodS256 || !s256.MatchString(r.Data.CodeChallenge):
		return "", oidc.ErrInvalidRequest().WithDescription("PKCE with S256 is required")
	case len(r.Data.State) > 1024:
		return "", oidc.ErrInvalidRequest().WithDescription("state is longer than 1,024 bytes")
	}
	return s.audience(r.Data.Resource, "/mcp")
}

var resourcePath = regexp.MustCompile(`^(/v1|/mcp(/[\w.-]{1,128})?)?$`)

// audience returns the path of the one resource that is asked for (RFC 8707).
func (s *Server) audience(resources []string, otherwise string) (string, error) {
	if len(resources) == 0 {
		return otherwise, nil
	}
	if u, err := url.Parse(resources[0]); err == nil && len(resources) == 1 && !strings.ContainsAny(resources[0], "?#@") {
		if path := strings.TrimSuffix(u.Path, "/"); strings.EqualFold(u.Scheme+"://"+u.Host, s.gate.Origin(u.Host)) && resourcePath.MatchString(path) {
			return path, nil
		}
	}
	return "", oidc.ErrInvalidTarget().WithDescription("resource must be one address of this server, such as %s/mcp", s.gate.ConsoleOrigin())
}

// Authorize sends the person to the consent page, with the request sealed.
func (s *Server) Authorize(_ context.Context, r *op.ClientRequest[oidc.AuthRequest]) (*op.Redirect, error) {
	audience, err := s.vet(r.Request)
	if err != nil {
		return nil, err
	}
	request := Request{
		Client: digest(r.Data.ClientID), Name: r.Client.(*client).Name, Audience: audience,
		Redirect: r.Data.RedirectURI, State: r.Data.State, Challenge: r.Data.CodeChallenge, Deadline: time.Now().Add(requestLifetime),
		ReadOnly: slices.Contains(r.Data.Scopes, scopeRead) && !slices.Contains(r.Data.Scopes, scopeWrite),
	}
	if u, err := url.Parse(r.Data.ClientID); err == nil {
		request.Publisher = u.Host
	}
	sealed, err := s.home.Keys.SealText(requestPurpose, request)
	if err != nil {
		return nil, oidc.ErrInvalidRequest().WithDescription("the request holds bytes that are not text")
	}
	return op.NewRedirect(s.gate.ConsoleOrigin() + ConsentPage + "?request=" + sealed), nil
}

// Open returns the request that Authorize sealed.
func (s *Server) Open(sealed string) (*Request, error) {
	var r Request
	if !s.home.Keys.OpenText(requestPurpose, sealed, &r) || time.Now().After(r.Deadline) {
		return nil, evidence.Refusal("this request has expired; start again in your client")
	}
	return &r, nil
}

// Grant creates the delegation that a person chose, in one commit with the
// proof that it was them, and returns where to send their browser.
func (s *Server) Grant(ctx context.Context, r *Request, chosen identity.Terms, prove func(*store.Tx) error) (string, error) {
	if err := identity.CheckAgent(chosen.Agent); err != nil {
		return "", err
	}
	// Commands belong to an account's agent by its name. No other token can have
	// this one, and no part of it is the client's choice.
	chosen.Agent = "oauth:" + chosen.Agent + ":" + strings.ToLower(rand.Text()[:8])
	chosen.Client, chosen.Declared, chosen.Audience = r.Client, cmp.Or(r.Name, r.Publisher), r.Audience
	chosen.Scope.ReadOnly = chosen.Scope.ReadOnly || r.ReadOnly
	code, err := s.home.Identity.Consent(ctx, chosen, identity.Code{Redirect: r.Redirect, Challenge: r.Challenge}, evidence.Actor(chosen.Account), prove)
	if err != nil {
		return "", err
	}
	return s.answer(r, "code", code), nil
}

// Decline returns where to send the browser of a person who said no.
func (s *Server) Decline(r *Request) string { return s.answer(r, "error", "access_denied") }

func (s *Server) answer(r *Request, name, value string) string {
	answer := url.Values{name: {value}, "iss": {s.gate.ConsoleOrigin()}}
	if r.State != "" {
		answer.Set("state", r.State)
	}
	if strings.Contains(r.Redirect, "?") {
		return r.Redirect + "&" + answer.Encode()
	}
	return r.Redirect + "?" + answer.Encode()
}
