package visitor

import (
	"net/http"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/postern/postern/e2e/kit"
)

// Client is a registered OAuth client on a person's computer.
type Client struct {
	ID       string
	person   *Person
	verifier string
}

// Register registers a client under a name.
func (p *Person) Register(name string) *Client {
	p.t.Helper()
	page := p.send(http.MethodPost, "/oauth/register", `{"client_name":`+kit.Quote(name)+`,"redirect_uris":["`+Callback+`"]}`,
		"application/json", "Content-Type", "application/json")
	if page.Status != http.StatusCreated {
		p.t.Fatalf("registering: %s", page.Body)
	}
	return &Client{page.Get("client_id"), p, oauth2.GenerateVerifier()}
}

// Form returns the usual values with changes, given as name, value, name, value. An empty value removes one.
func Form(usual url.Values, changes ...string) url.Values {
	for i := 0; i < len(changes); i += 2 {
		if usual.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			usual.Del(changes[i])
		}
	}
	return usual
}

// Ask sends the person to the authorization endpoint.
func (c *Client) Ask(changes ...string) Page {
	c.person.t.Helper()
	return c.person.Open("/oauth/authorize?" + Form(url.Values{
		"response_type": {"code"}, "client_id": {c.ID}, "redirect_uri": {Callback}, "state": {"s 1"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(c.verifier)}, "code_challenge_method": {"S256"},
	}, changes...).Encode())
}

// Allowing is the consent form for all of the service shop.
func Allowing(asked Page, changes ...string) url.Values {
	return Form(url.Values{
		"request": {asked.URL.Query().Get("request")}, "agent": {"coder"}, "service": {"shop"}, "access": {"write"}, "lifetime": {"1d"},
	}, changes...)
}

// Code has the person allow a request.
func (c *Client) Code(asked Page, changes ...string) string {
	c.person.t.Helper()
	back := c.person.Act("/console/consent", Allowing(asked, changes...))
	if !back.URL.Query().Has("code") {
		c.person.t.Fatalf("no code at %s: %s", back.URL, back.Body)
	}
	return back.URL.Query().Get("code")
}

// Redeeming is the form that trades a code for tokens.
func (c *Client) Redeeming(code string, changes ...string) url.Values {
	return Form(url.Values{
		"grant_type": {"authorization_code"}, "client_id": {c.ID}, "code": {code}, "redirect_uri": {Callback}, "code_verifier": {c.verifier},
	}, changes...)
}

// Refreshing is the form that trades the refresh token among tokens for new ones.
func (c *Client) Refreshing(tokens Page, changes ...string) url.Values {
	return Form(url.Values{"grant_type": {"refresh_token"}, "client_id": {c.ID}, "refresh_token": {tokens.Get("refresh_token")}}, changes...)
}

// Connect goes all the way, and returns the token endpoint's answer.
func (c *Client) Connect(changes ...string) Page {
	c.person.t.Helper()
	tokens := c.person.Post("/oauth/token", c.Redeeming(c.Code(c.Ask(), changes...)))
	if tokens.Status != http.StatusOK {
		c.person.t.Fatalf("no tokens: %s", tokens.Body)
	}
	return tokens
}
