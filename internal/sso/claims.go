package sso

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zitadel/oidc/v3/pkg/client/rp"
	httphelper "github.com/zitadel/oidc/v3/pkg/http"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
)

// maxExact is the first integer that a claim, read as a float, may have been rounded to.
const maxExact = 1 << 53

type claims map[string]any

// idToken verifies the ID token among tokens. It gives nil if there is none.
func (p *provider) idToken(ctx context.Context, tokens *oauth2.Token) (*oidc.IDTokenClaims, error) {
	text, _ := tokens.Extra("id_token").(string)
	if text == "" {
		return nil, nil
	}
	return rp.VerifyTokens[*oidc.IDTokenClaims](ctx, tokens.AccessToken, text, p.verifier(p.settings.ClientID))
}

// gather returns what the provider says of a subject. Some providers put
// groups in the ID token alone, and some only in the user's information.
func (p *provider) gather(ctx context.Context, subject string, tokens *oauth2.Token, id *oidc.IDTokenClaims) (claims, error) {
	all := claims{}
	if p.UserinfoEndpoint != "" {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.UserinfoEndpoint, nil)
		if err != nil {
			return nil, err
		}
		tokens.SetAuthHeader(request)
		if err := httphelper.HttpRequest(p.http, request, &all); err != nil {
			return nil, fmt.Errorf("user information: %w", err)
		}
		if all["sub"] != subject {
			return nil, errors.New("the user information is about someone else")
		}
	}
	if id != nil {
		maps.Copy(all, id.Claims)
	}
	if all["sub"] != subject {
		return nil, errors.New("the provider sent no ID token for this person")
	}
	return all, nil
}

// find takes a name as it is, since many are URLs, or else as a path such as realm_access.roles.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for i := range name {
		if inner, ok := c[name[:i]].(map[string]any); ok && name[i] == '.' {
			return claims(inner).find(name[i+1:])
		}
	}
	return nil
}

// text gives "" for what is absent, or no single exact value.
func text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case float64:
		if -maxExact < value && value < maxExact {
			return strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	return ""
}

// list refuses what it cannot read: a layer that restricts a group would miss its member.
func (c claims) list(name string) ([]string, error) {
	value := c.find(name)
	if value == nil && c.find("_claim_names."+name) != nil {
		return nil, evidence.Refusal(fmt.Sprintf("the provider left out the claim %s, as it does when there are too many values; an operator must have it send fewer", name))
	}
	if value == nil || value == "" || name == "" {
		return nil, nil
	}
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	names := make([]string, len(values))
	for i, value := range values {
		if names[i] = text(value); names[i] == "" {
			return nil, evidence.Refusal(fmt.Sprintf("the provider's claim %s is not a list of names; an operator must check sso.claims", name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (c claims) account(names config.Claims) (v identity.Vouched, err error) {
	v.Subject, v.Attributes = text(c["sub"]), map[string]string{}
	for attribute, claim := range names.Attributes {
		if value := text(c.find(claim)); value != "" {
			v.Attributes[attribute] = value
		}
	}
	if v.Groups, err = c.list(names.Groups); err == nil {
		v.Roles, err = c.list(names.Roles)
	}
	return v, err
}

// capitals leaves out letters such as the Kelvin sign, whose lower case would be someone else's address.
var capitals = regexp.MustCompile(`[A-Z]+`)

// name is what a newcomer's account is called. Rules can name it, so it must
// not be an address that anyone could have typed in. Services may be given it, so
// it must not pass for a path or an option.
func (c claims) name(claim string) (string, error) {
	name := text(c.find(claim))
	if claim == "email" {
		if name = capitals.ReplaceAllStringFunc(name, strings.ToLower); name != "" && text(c["email_verified"]) != "true" {
			return "", evidence.Refusal("the provider has not verified your mail address; verify it there, or have an operator set sso.claims.name")
		}
	}
	if !config.IsPlainName(name) || len(name) > 255 || strings.ContainsAny(name, `/\`) || name[0] == '-' || name[0] == '.' {
		return "", evidence.Refusal(fmt.Sprintf("the provider's claim %s is missing or cannot be a name; an operator must check sso.scopes and sso.claims.name", claim))
	}
	return name, nil
}
