package config

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/postern/postern/internal/policy"
)

// SSO is the OpenID provider at which people sign in.
type SSO struct {
	Issuer       string        `yaml:"issuer"`
	ClientID     string        `yaml:"client_id"`
	ClientSecret string        `yaml:"client_secret"` // may hold ${NAME}
	Scopes       []string      `yaml:"scopes"`
	Claims       Claims        `yaml:"claims"`
	MFA          []string      `yaml:"mfa_acr"`    // acr values that stand for several factors
	Revalidate   time.Duration `yaml:"revalidate"` // how often the provider is asked about each account
	MaxAge       time.Duration `yaml:"max_age"`    // of claims; an account with older ones has no rights
}

// Claims names the claims from which an account is made.
type Claims struct {
	Name       string            `yaml:"name"`
	Groups     string            `yaml:"groups"`
	Roles      string            `yaml:"roles"` // no default: `admin` may mean something else at the provider
	Attributes map[string]string `yaml:"attributes"`
}

func (c *Claims) defaults() { c.Name, c.Groups = "email", "groups" }

func (s *SSO) defaults() {
	s.Scopes, s.Revalidate, s.MaxAge = []string{"openid", "email", "profile", "offline_access"}, 10*time.Minute, 8*time.Hour
	s.Claims.defaults()
}

func (s *SSO) check(c *checker, at Key) {
	c.issuer(s.Issuer, at)
	if s.ClientID == "" {
		c.fail(at, "sso needs a client_id", "Register Postern with the provider, with the redirect address /console/sso/callback.")
	}
	if !slices.Contains(s.Scopes, "openid") {
		c.fail(at.At("scopes"), "the scopes lack openid", "Add it.")
	}
	if s.Revalidate < time.Second || s.MaxAge < 2*s.Revalidate {
		c.fail(at, "claims would grow stale before they are renewed", "Make revalidate at least 1s, and max_age at least twice as long.")
	}
	c.attributeNames(s.Claims.Attributes, at.At("claims", "attributes"))
}

func (c *checker) issuer(text string, at Key) {
	if !IsSecureURL(text) {
		c.fail(at.At("issuer"), dotted(at)+" needs an issuer that is an https address", "Write it exactly as the iss claim of its tokens has it.")
	}
}

// IsSecureURL reports whether text is an https address, or an http one on this machine.
func IsSecureURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && IsLoopback(u.Hostname()))
}

// Workload lets the holder of a JWT act for an account, as the agent that its key names.
type Workload struct {
	Issuer   string            `yaml:"issuer"`
	Audience string            `yaml:"audience"` // Postern's own address unless set
	Subject  string            `yaml:"subject"`  // a pattern
	Claims   map[string]string `yaml:"claims"`   // further patterns, all of which must match
	Account  string            `yaml:"account"`
}

func (w *Workload) check(c *checker, at Key) {
	c.issuer(w.Issuer, at)
	if !policy.SimpleName.MatchString(last(at)) {
		c.fail(at, "a workload's key is its agent's name", "Use 1 to 64 letters, digits, dots, hyphens or underscores.")
	}
	if w.Subject == "" || w.Subject[0] == '*' {
		c.fail(at.At("subject"), "a workload needs a subject that does not start with *, since an issuer may serve strangers too", "Write the sub claim of its tokens.")
	}
	if _, declared := c.file.Accounts[w.Account]; !declared {
		c.fail(at.At("account"), "a workload needs an account", "Name one that is declared under accounts.")
	}
}

// WorkloadPrefix starts the client of each workload's delegation.
const WorkloadPrefix = "workload:"

// Client names the terms on which a workload is trusted, so that its tokens end when they change.
func (w *Workload) Client() string {
	return fmt.Sprintf("%s%x", WorkloadPrefix, sha256.Sum256(fmt.Appendf(nil, "%q", w)))
}

// Roster has the last word on who an account is, given what the file declares, which may be nil.
type Roster func(name string, declared *policy.Account) *policy.Account

// With returns the revision with its accounts as roster has them.
func (r *Revision) With(roster Roster) *Revision {
	seen := *r
	seen.roster = roster
	return &seen
}

// Account gives an account that has rights now, or nil.
func (r *Revision) Account(name string) *policy.Account {
	if r.roster == nil {
		return r.accounts[name]
	}
	return r.roster(name, r.accounts[name])
}
