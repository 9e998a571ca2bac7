package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/upstream"
)

// trust is how Postern and a service know each other, with references expanded and files read.
type trust struct {
	admit      config.Admit
	oauth      config.OAuth
	address    string
	perAccount bool
}

// planAccess fills in what is the same for every kind of target.
func (f *Fleet) planAccess(name string, s *config.Service, p *plan) error {
	t := &p.trust
	*t = trust{*cmp.Or(s.Admit, &config.Admit{}), *cmp.Or(s.OAuth, &config.OAuth{}), s.Address(), s.PerAccount()}
	p.instances = s.Instances
	if s.Admit == nil && s.OAuth == nil {
		return nil
	}
	fields := map[string]*string{
		"url": &t.address, "client_id": &t.oauth.ClientID, "client_secret": &t.oauth.ClientSecret, "issuer": &t.oauth.Issuer,
		"authorization_url": &t.oauth.AuthorizationURL, "token_url": &t.oauth.TokenURL,
		"ca": &t.admit.CA, "client_cert": &t.admit.ClientCert, "client_key": &t.admit.ClientKey,
	}
	values := map[string]string{}
	for key, field := range fields {
		values[key] = *field
	}
	expanded, _, err := f.secrets.expand(&config.MCP{Env: values})
	if err != nil {
		return err
	}
	for key, field := range fields {
		*field = expanded.Env[key]
	}
	for _, key := range []string{"ca", "client_cert", "client_key"} {
		if *fields[key], err = f.pem(*fields[key]); err != nil {
			return fmt.Errorf("admit.%s is neither PEM text nor a file that can be read: %w", key, err)
		}
	}
	if p.access.TLS, err = identity(t.admit); err != nil || t.address == "" {
		return err
	}
	address, err := serviceURL(t.address, s.AllowHTTP)
	switch {
	case err != nil:
		return err
	case p.access.TLS != nil && address.Scheme != "https":
		return fmt.Errorf("%w: its identity is pinned, but its url is not https", target.ErrNotAdmitted)
	case s.OAuth != nil:
		p.oauth = &upstream.Service{
			OAuth: t.oauth, Vault: f.options.Vault, Name: name, URL: address, TLS: p.access.TLS, AllowHTTP: s.AllowHTTP, MCP: s.MCP != nil,
			Hide: func(account string, tokens ...string) { f.secrets.hide(name+"/"+account, tokens) },
		}
		if s.OAuth.Grant == config.ClientCredentials {
			p.access.Credential = p.oauth.For("")
		}
	}
	return nil
}

func (f *Fleet) pem(text string) (string, error) {
	if text == "" || strings.Contains(text, "-----BEGIN") {
		return text, nil
	}
	path, err := Absolute(f.options.Dir, text)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	return strings.TrimPrefix(string(content), "\ufeff"), errors.Unwrap(err) // the path could be a mangled key
}

// credential gives an account's credential at a service, if Postern holds one, and the sign-in behind it. Having a
// token before the call is admitted keeps a missing link from using up a grant or a request key.
func (s *service) credential(ctx context.Context, account string) (_ target.Credential, link string, err error) {
	p := s.plan.Load()
	if p.oauth == nil {
		return nil, "", nil
	}
	credential := p.oauth.For(account)
	if link, err = credential.Link(ctx); err != nil && !errors.Is(err, target.ErrNotLinked) && !errors.Is(err, target.ErrNotAdmitted) {
		s.complain.Do(func() { s.log.Warn("no token for the service", "error", s.fleet.secrets.text(err.Error())) })
		err = fmt.Errorf("%w: Postern could get no token for it", ErrUnavailable)
	}
	return credential, link, err
}

// Linkable gives a service at which each account's person signs in, or nil.
func (f *Fleet) Linkable(service string) *upstream.Service {
	if s := (*f.services.Load())[service]; s != nil && s.plan.Load().trust.oauth.Grant == config.AuthorizationCode {
		return s.plan.Load().oauth
	}
	return nil
}
