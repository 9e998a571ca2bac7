package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// AccountID stands for the caller's account in a child's arguments, environment or folder, or in a header.
const AccountID = "{account.id}"

// The ways in which Postern gets a service's token.
const (
	AuthorizationCode = "authorization_code" // each account's person signs in
	ClientCredentials = "client_credentials" // one token for all
	TokenExchange     = "token_exchange"     // Postern vouches for each account
)

// OAuth says how Postern gets tokens for a service. Values may hold ${NAME}.
type OAuth struct {
	Grant            string   `yaml:"grant" short:"true"`
	ClientID         string   `yaml:"client_id"`
	ClientSecret     string   `yaml:"client_secret"`
	Scopes           []string `yaml:"scopes"`
	Issuer           string   `yaml:"issuer"`
	AuthorizationURL string   `yaml:"authorization_url"`
	TokenURL         string   `yaml:"token_url"`
}

// Instances bounds the children or sessions of a service that has one for each account.
type Instances struct {
	Max  int           `yaml:"max"`
	Idle time.Duration `yaml:"idle"`
}

// Address is the URL of a service that is reached over HTTP, with its references, or "".
func (s *Service) Address() string {
	if s.MCP != nil {
		return s.MCP.URL
	} else if s.OpenAPI != nil {
		return s.OpenAPI.URL
	} else if s.Native != nil {
		return s.Native.URL
	}
	return ""
}

// NamesAccount reports whether the way to the server depends on the account.
func (m *MCP) NamesAccount() bool {
	texts := slices.Concat(m.Args, slices.Collect(maps.Values(m.Env)), slices.Collect(maps.Values(m.Headers)))
	return slices.ContainsFunc(append(texts, m.Dir), func(text string) bool { return strings.Contains(text, AccountID) })
}

// PerAccount reports whether each account has an instance of its own, since a session would carry its identity.
func (s *Service) PerAccount() bool {
	return s.MCP != nil && (s.MCP.NamesAccount() || s.OAuth != nil && s.OAuth.Grant != ClientCredentials)
}

func (s *Service) checkAccess(c *checker, at Key) {
	s.Instances = Instances{cmp.Or(s.Instances.Max, 64), cmp.Or(s.Instances.Idle, 10*time.Minute)}
	if c.file.Has(at.At("instances")...) && !s.PerAccount() {
		c.fail(at.At("instances"), "all accounts share one instance of this service", "Remove instances, or put "+AccountID+" in its args or env.")
	}
	if s.MCP != nil && strings.Contains(s.MCP.Command+s.MCP.URL, AccountID) {
		c.fail(at.At("mcp"), AccountID+" cannot choose the program or the address", "Put it in args, env, dir or headers.")
	}
	for _, headers := range []map[string]string{cmp.Or(s.OpenAPI, &OpenAPI{}).Headers, cmp.Or(s.Native, &Native{}).Headers} {
		if s.MCP == nil && strings.Contains(s.Address()+strings.Join(slices.Collect(maps.Values(headers)), " "), AccountID) {
			c.fail(at, AccountID+" is put in only for an mcp service", "Have the service read the account from its assertion, or fill an argument with from: account.id.")
			break
		}
	}
	if _, declared := c.file.Accounts[s.CallsAs]; s.CallsAs != "" && !declared {
		c.fail(at.At("calls_as"), "calls_as names no account of this file", "Declare the service's account under accounts.")
	} else if s.CallsAs != "" && !s.Assertion && s.Native == nil {
		c.fail(at.At("calls_as"), "a service can call back only with an assertion", "Add assertion: true.")
	}
	if s.OAuth != nil {
		s.checkOAuth(c, at.At("oauth"))
	}
	s.checkAdmission(c, at)
}

func (s *Service) checkOAuth(c *checker, at Key) {
	o := s.OAuth
	switch {
	case s.Address() == "":
		c.fail(at, "oauth is for a service with a url", "Give a child its credentials in env.")
	case !slices.Contains([]string{AuthorizationCode, ClientCredentials, TokenExchange}, o.Grant):
		c.fail(at, "oauth needs a grant", "Write grant: authorization_code, client_credentials or token_exchange.")
	case o.ClientID == "" && (o.Grant != AuthorizationCode || o.ClientSecret != "" || o.TokenURL != ""):
		c.fail(at, "this needs a client_id", "Register Postern at the authorization server, and give the id here.")
	case o.Grant == ClientCredentials && o.ClientSecret == "":
		c.fail(at, "client_credentials needs a client_secret", "Keep it with `postern secret set NAME`, and write client_secret: ${NAME}.")
	case o.Issuer != "" && o.TokenURL != "":
		c.fail(at.At("issuer"), "issuer has no effect beside token_url", "Keep one.")
	case o.Issuer == "" && o.TokenURL == "" && (o.ClientSecret != "" || o.Grant == TokenExchange):
		c.fail(at, "the service could have Postern's credential sent wherever it likes", "Name the authorization server with issuer or token_url.")
	case (o.AuthorizationURL != "") != (o.TokenURL != "" && o.Grant == AuthorizationCode):
		c.fail(at, "authorization_url goes with token_url and the grant authorization_code", "Give all three, or leave the addresses to discovery.")
	}
	for key, address := range map[string]string{"issuer": o.Issuer, "authorization_url": o.AuthorizationURL, "token_url": o.TokenURL} {
		if address != "" {
			c.targetURL(address, s.AllowHTTP, at.At(key))
		}
	}
	for _, headers := range []map[string]string{cmp.Or(s.MCP, &MCP{}).Headers, cmp.Or(s.OpenAPI, &OpenAPI{}).Headers, cmp.Or(s.Native, &Native{}).Headers} {
		for name := range headers {
			if strings.EqualFold(name, "Authorization") {
				c.fail(at, "the Authorization header and oauth both give a credential", "Keep one.")
			}
		}
	}
}
