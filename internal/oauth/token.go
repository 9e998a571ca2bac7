package oauth

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
)

// CodeExchange gives the first tokens. Only who can answer the PKCE challenge
// uses a code up, so that one read from a browser's history ends nothing.
func (s *Server) CodeExchange(ctx context.Context, r *op.ClientRequest[oidc.AccessTokenRequest]) (*op.Response, error) {
	d, code, err := s.home.Identity.ByCode(ctx, r.Data.Code)
	if err != nil {
		return nil, s.refuse(err)
	}
	challenge := &oidc.CodeChallenge{Challenge: code.Challenge, Method: oidc.CodeChallengeMethodS256}
	if r.Data.RedirectURI != code.Redirect || len(r.Data.CodeVerifier) < 43 || !oidc.VerifyCodeChallenge(challenge, r.Data.CodeVerifier) {
		return nil, oidc.ErrInvalidGrant().WithDescription("redirect_uri or code_verifier is not that of this code")
	}
	return s.exchange(ctx, d, r.Client, r.Header, r.Data.Resource, r.Data.Code, s.home.Identity.Redeem)
}

// RefreshToken gives new tokens for a refresh token, once.
func (s *Server) RefreshToken(ctx context.Context, r *op.ClientRequest[oidc.RefreshTokenRequest]) (*op.Response, error) {
	d, err := s.home.Identity.ByRefresh(ctx, r.Data.RefreshToken)
	if err != nil {
		return nil, s.refuse(err)
	}
	return s.exchange(ctx, d, r.Client, r.Header, r.Data.Resource, r.Data.RefreshToken, s.home.Identity.Rotate)
}

func (s *Server) exchange(ctx context.Context, d *identity.Delegation, c op.Client, header http.Header, resources []string, credential string,
	spend func(context.Context, *identity.Delegation, string, time.Duration) (identity.Tokens, error),
) (*op.Response, error) {
	revision, _, err := s.gate.Current(ctx)
	if err != nil {
		return nil, s.failure(err)
	}
	switch audience, err := s.audience(resources, d.Audience); {
	case d.Client != digest(c.GetID()):
		return nil, s.refuse(identity.ErrNoDelegation)
	case err != nil || audience != d.Audience:
		return nil, oidc.ErrInvalidTarget().WithDescription("this resource is not the one that was consented to")
	case !d.Active(time.Now()):
		return nil, s.refuse(identity.ErrEnded)
	case revision.Account(d.Account) == nil:
		return nil, oidc.ErrInvalidGrant().WithDescription("the account's person must sign in again")
	}
	kind := oidc.BearerToken
	if d.Device != "" {
		kind = oidc.DPoPHeader
		request := dpop.Request{Method: http.MethodPost, URL: s.gate.ConsoleOrigin() + tokenPath}
		if err := s.home.Identity.SpendProof(ctx, d, strings.Join(header.Values(oidc.DPoPHeader), ","), request); err != nil {
			return nil, s.refuse(err)
		}
	}
	if err := s.paces.await(ctx, d.ID); err != nil {
		return nil, err
	}
	tokens, err := spend(ctx, d, credential, revision.Limits.AccessToken)
	if err != nil {
		return nil, s.refuse(err)
	}
	return give(tokens, kind, d.Scope.ReadOnly), nil
}

func give(t identity.Tokens, kind string, readOnly bool) *op.Response {
	scope := []string{scopeRead, scopeWrite}
	if readOnly {
		scope = scope[:1]
	}
	return op.NewResponse(&oidc.AccessTokenResponse{
		AccessToken: t.Access, RefreshToken: t.Refresh, TokenType: kind, ExpiresIn: uint64(max(1, t.Lifetime/time.Second)), Scope: scope,
	})
}

// JWTProfile gives a workload an access token for a JWT from a trusted issuer (RFC 7523).
func (s *Server) JWTProfile(ctx context.Context, r *op.Request[oidc.JWTProfileGrantRequest]) (*op.Response, error) {
	revision, _, err := s.gate.Current(ctx)
	if err != nil {
		return nil, s.failure(err)
	}
	audience, err := s.audience(r.Form["resource"], "")
	if err != nil {
		return nil, err
	}
	name, err := s.Providers.Workload(ctx, revision.Workloads, strings.TrimSpace(r.Data.Assertion))
	if err != nil {
		return nil, s.refuse(err)
	}
	workload := revision.Workloads[name]
	if revision.Account(workload.Account) == nil {
		return nil, s.refuse(identity.ErrDisabled)
	}
	if err := s.paces.await(ctx, workload.Client()+name); err != nil {
		return nil, err
	}
	terms := identity.Terms{Account: workload.Account, Agent: name, Client: workload.Client(), Audience: audience}
	tokens, err := s.home.Identity.Workload(ctx, terms, revision.Limits.AccessToken)
	if err != nil {
		return nil, s.refuse(err)
	}
	return give(tokens, oidc.BearerToken, false), nil
}

// Revocation ends the whole delegation of either kind of token. An unknown token is no error (RFC 7009).
func (s *Server) Revocation(ctx context.Context, r *op.ClientRequest[oidc.RevocationRequest]) (*op.Response, error) {
	d, err := s.home.Identity.ByRefresh(ctx, r.Data.Token)
	if errors.Is(err, identity.ErrNoDelegation) {
		var access identity.Token
		access, err = s.home.Identity.ByToken(ctx, identity.HashToken(r.Data.Token))
		d = access.Delegation
	}
	if err == nil && d.Client != digest(r.Client.GetID()) {
		return nil, oidc.ErrInvalidGrant().WithDescription("this token was not given to this client")
	}
	if err == nil && d.Revoked.IsZero() {
		_, err = s.home.Identity.Revoke(ctx, identity.Selection{ID: d.ID}, "agent:"+d.Agent)
	}
	if err != nil && !errors.Is(err, identity.ErrNoDelegation) {
		return nil, s.failure(err)
	}
	return op.NewResponse(nil), nil
}

// refuse words an error as the token endpoint must.
func (s *Server) refuse(err error) error {
	_, refused := errors.AsType[evidence.Refusal](err)
	switch _, unproven := errors.AsType[identity.ProofError](err); {
	case unproven:
		return &oidc.Error{ErrorType: "invalid_dpop_proof", Description: err.Error()}
	case errors.Is(err, identity.ErrNoDelegation):
		return oidc.ErrInvalidGrant().WithDescription("this was not given to this client")
	case refused, errors.Is(err, identity.ErrReused), errors.Is(err, identity.ErrEnded):
		return oidc.ErrInvalidGrant().WithDescription("%v", err)
	}
	return s.failure(err)
}
