package sso

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/resource"
)

// errNoWorkload is all that a stranger is told, so that it reveals nothing of who is trusted.
const errNoWorkload = evidence.Refusal("this JWT is not a valid one of exactly one workload; compare its iss, aud, sub and exp with the configuration")

// Workload returns the name of the one workload that a JWT proves. Only issuers
// from the configuration are ever reached.
func (c *Client) Workload(ctx context.Context, workloads map[string]*config.Workload, jwt string) (string, error) {
	var unverified oidc.IDTokenClaims
	if _, err := oidc.ParseToken(jwt, &unverified); err != nil {
		return "", errNoWorkload
	}
	audience := func(w *config.Workload) string { return cmp.Or(w.Audience, c.gate.ConsoleOrigin()) }
	names := slices.DeleteFunc(slices.Collect(maps.Keys(workloads)), func(name string) bool {
		return !describes(workloads[name], &unverified) || !slices.Contains(unverified.Audience, audience(workloads[name]))
	})
	if len(names) != 1 {
		return "", errNoWorkload
	}
	workload := workloads[names[0]]
	found, err := c.discover(ctx, workload.Issuer)
	if err != nil {
		return "", fmt.Errorf("the issuer of workload %s: %w", names[0], err)
	}
	anyParty := rp.WithAZPVerifier(func(string) error { return nil }) // azp is the workload itself
	verified, err := rp.VerifyIDToken[*oidc.IDTokenClaims](ctx, jwt, found.verifier(audience(workload), anyParty))
	if err != nil || time.Until(verified.NotBefore.AsTime()) > clockSkew {
		return "", errNoWorkload
	}
	return names[0], nil
}

func describes(w *config.Workload, token *oidc.IDTokenClaims) bool {
	for name, pattern := range w.Claims {
		if value := text(claims(token.Claims).find(name)); value == "" || !resource.Glob(pattern, value) {
			return false
		}
	}
	return token.Issuer == w.Issuer && resource.Glob(w.Subject, token.Subject)
}
