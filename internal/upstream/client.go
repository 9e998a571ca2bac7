package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern/postern/internal/assertion"
	"github.com/postern/postern/internal/config"
)

// renewEarly is the most by which a token is renewed ahead of its end, so that no write arrives with an expired one.
const renewEarly = 30 * time.Second

// errGrantEnded means that asking again is of no use.
var errGrantEnded = errors.New("the authorization server no longer accepts the sign-in")

// client is Postern as one authorization server knows it.
type client struct {
	ID       string
	Secret   string // of a registered client; a configured one's is not stored
	InBody   bool   // the secret goes in the form, not in a header
	TokenURL string
	Revoke   string
	Resource string
}

// ask makes one request for tokens. It is never repeated: a code or refresh token may be good only once.
func (s *Service) ask(ctx context.Context, c client, form url.Values) (*tokens, error) {
	form.Set("resource", c.Resource)
	// This type of the library is the one that takes any grant, with a resource.
	request := clientcredentials.Config{ClientID: c.ID, ClientSecret: s.secret(c), TokenURL: c.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInHeader}
	if c.InBody || request.ClientSecret == "" {
		request.AuthStyle = oauth2.AuthStyleInParams
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, s.web()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text quotes the body, which could hold anything
		err = fmt.Errorf("the authorization server answered HTTP %d %.40q", refusal.Response.StatusCode, refusal.ErrorCode)
		if code := refusal.ErrorCode; code == "invalid_grant" || code == "bad_refresh_token" || code == "invalid_client" && s.ClientID == "" {
			err = fmt.Errorf("%w: %w", errGrantEnded, err)
		}
	}
	if err != nil {
		return nil, err
	}
	t := &tokens{Access: token.AccessToken, Refresh: token.RefreshToken, Client: c}
	if !token.Expiry.IsZero() {
		t.Renew = token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/4))
	}
	return t, nil
}

func (s *Service) secret(c client) string {
	if s.ClientID != "" {
		return s.ClientSecret
	}
	return c.Secret
}

// unattended gets a token by a grant that needs no person. Each node gets its own, and none is stored.
func (s *Service) unattended(ctx context.Context, account string) (*tokens, error) {
	server, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	form := url.Values{}
	if server.scope != "" {
		form.Set("scope", server.scope)
	}
	if s.Grant == config.TokenExchange {
		keys, err := assertion.Load(ctx, s.Vault.store, s.Vault.keys)
		if err != nil {
			return nil, err
		}
		form.Set("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
		form.Set("subject_token_type", "urn:ietf:params:oauth:token-type:jwt")
		form.Set("subject_token", keys.Subject(account, s.Issuer+s.TokenURL)) // only one is set
	}
	return s.ask(ctx, server.client(s.ClientID), form)
}

// revoke tells the authorization server that the tokens are no longer wanted. Postern has forgotten them either way.
func (s *Service) revoke(ctx context.Context, t *tokens) {
	if t.Client.Revoke == "" {
		return
	}
	form := url.Values{"token": {t.Access}, "client_id": {t.Client.ID}}
	if t.Refresh != "" {
		form.Set("token", t.Refresh)
	}
	address, err := url.Parse(t.Client.Revoke)
	if err != nil {
		return
	}
	if secret := s.secret(t.Client); secret != "" && t.Client.InBody {
		form.Set("client_secret", secret)
	} else if secret != "" {
		address.User = url.UserPassword(url.QueryEscape(t.Client.ID), url.QueryEscape(secret))
	}
	_, _ = s.fetch(ctx, address.String(), "application/x-www-form-urlencoded", strings.NewReader(form.Encode()), nil)
}
