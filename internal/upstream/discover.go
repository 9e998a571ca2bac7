package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// server is an authorization server's metadata (RFC 8414), and what to ask it for.
type server struct {
	Issuer      string   `json:"issuer"`
	Authorize   string   `json:"authorization_endpoint"`
	Token       string   `json:"token_endpoint"`
	Register    string   `json:"registration_endpoint"`
	Revoke      string   `json:"revocation_endpoint"`
	Challenges  []string `json:"code_challenge_methods_supported"`
	Methods     []string `json:"token_endpoint_auth_methods_supported"`
	NamesItself bool     `json:"authorization_response_iss_parameter_supported"`

	resource, scope string
}

// protected is a service's metadata (RFC 9728).
type protected struct {
	Resource string   `json:"resource"`
	Servers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

func (s *Service) origin() string { return s.URL.Scheme + "://" + s.URL.Host }

// resource leaves out the query and the user, either of which may hold a credential.
func (s *Service) resource() string { return s.origin() + s.URL.EscapedPath() }

func (s *Service) discover(ctx context.Context) (*server, error) {
	if s.TokenURL != "" {
		return &server{Authorize: s.AuthorizationURL, Token: s.TokenURL, Challenges: []string{"S256"}, resource: s.resource(), scope: strings.Join(s.Scopes, " ")}, nil
	}
	about, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	issuer := cmp.Or(s.Issuer, about.Servers[0])
	u, err := url.Parse(strings.TrimSuffix(issuer, "/"))
	if err != nil {
		return nil, errors.New("the service names no valid authorization server")
	}
	root, path := u.Scheme+"://"+u.Host, u.EscapedPath()
	found, err := first[server](ctx, s, root+"/.well-known/oauth-authorization-server"+path,
		root+"/.well-known/openid-configuration"+path, root+path+"/.well-known/openid-configuration")
	if err != nil {
		return nil, fmt.Errorf("the authorization server's metadata: %w", err)
	} else if strings.TrimSuffix(found.Issuer, "/") != u.String() {
		return nil, fmt.Errorf("the metadata of %s is that of another issuer", issuer)
	}
	if s.Scopes != nil {
		about.Scopes = s.Scopes
	}
	found.resource, found.scope = about.Resource, strings.Join(about.Scopes, " ")
	return found, nil
}

var challengeParameter = regexp.MustCompile(`(?i)\b(resource_metadata|scope)=(?:"([^"]*)"|([^\s,]+))`)

// describe asks the service who issues its tokens. One that does not say is taken to issue them itself.
func (s *Service) describe(ctx context.Context) (*protected, error) {
	challenge := map[string]string{}
	if s.MCP {
		header, _ := s.fetch(ctx, s.resource(), "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`), nil) // a 401 is the aim
		for _, match := range challengeParameter.FindAllStringSubmatch(strings.Join(header.Values("WWW-Authenticate"), ","), -1) {
			challenge[strings.ToLower(match[1])] = match[2] + match[3]
		}
	}
	known := s.origin() + "/.well-known/oauth-protected-resource"
	places := []string{known + strings.TrimSuffix(s.URL.EscapedPath(), "/"), known}
	// A configured issuer lifts the guard on addresses, so the service may then point only to itself.
	if named := challenge["resource_metadata"]; named != "" && (s.Issuer == "" || strings.HasPrefix(named, s.origin()+"/")) {
		places = slices.Insert(places, 0, named)
	}
	about, err := first[protected](ctx, s, places...)
	if err != nil || len(about.Servers) == 0 {
		about = &protected{Resource: s.resource(), Servers: []string{s.origin()}}
	}
	// Otherwise a service could collect tokens that are good at another.
	if claimed := strings.TrimSuffix(about.Resource, "/") + "/"; len(claimed) <= len(s.origin()) || !strings.HasPrefix(s.resource()+"/", claimed) {
		return nil, errors.New("the service's metadata describes another resource than its own address")
	}
	if scope := challenge["scope"]; scope != "" {
		about.Scopes = []string{scope}
	}
	return about, nil
}

func first[T any](ctx context.Context, s *Service, addresses ...string) (_ *T, err error) {
	for _, address := range slices.Compact(addresses) {
		document := new(T)
		_, failure := s.fetch(ctx, address, "", nil, document)
		if failure == nil {
			return document, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

func (a *server) client(id string) client {
	inBody := len(a.Methods) > 0 && !slices.Contains(a.Methods, "client_secret_basic")
	return client{ID: id, InBody: inBody, TokenURL: a.Token, Revoke: a.Revoke, Resource: a.resource}
}

// register gives the configured client, or makes one (RFC 7591). Each link has its own, so none outlives its use.
func (s *Service) register(ctx context.Context, a *server, redirect string) (client, error) {
	c := a.client(s.ClientID)
	if c.ID != "" {
		return c, nil
	} else if a.Register == "" {
		return c, errors.New("its authorization server lets no client register; an operator must give oauth a client_id")
	}
	method := "none"
	if len(a.Methods) > 0 && !slices.Contains(a.Methods, method) {
		method = map[bool]string{false: "client_secret_basic", true: "client_secret_post"}[c.InBody]
	}
	body, err := json.Marshal(map[string]any{
		"client_name": "Postern", "redirect_uris": []string{redirect}, "token_endpoint_auth_method": method,
		"grant_types": []string{"authorization_code", "refresh_token"}, "response_types": []string{"code"},
	})
	var made struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Method string `json:"token_endpoint_auth_method"`
	}
	if err == nil {
		_, err = s.fetch(ctx, a.Register, "application/json", bytes.NewReader(body), &made)
	}
	c.ID, c.Secret, c.InBody = made.ID, made.Secret, cmp.Or(made.Method, method) != "client_secret_basic"
	return c, err
}
