package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/payload"
)

// Server says how Postern is reached.
type Server struct {
	URL     string   `yaml:"url"` // the public base, with no slash at its end; https declares a proxy
	TLS     *TLS     `yaml:"tls"`
	Origins []string `yaml:"origins" empty:"ok"` // of web pages that may call, as browsers send them
}

// TLS names the PEM files with which Postern serves HTTPS itself.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (s *Server) check(c *checker, at Key) {
	if s.URL != "" {
		s.URL = c.origin(s.URL, at.At("url"))
	}
	for i, origin := range s.Origins {
		s.Origins[i] = c.origin(origin, at.At("origins", i))
	}
}

func (t *TLS) check(c *checker, at Key) {
	if t.Cert == "" || t.Key == "" {
		c.fail(at, "tls needs both cert and key", "Give the paths of the two PEM files.")
	}
}

// origin checks a scheme and host, and gives them as a browser would.
func (c *checker) origin(text string, at Key) string {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.Host, "*"):
		c.fail(at, dotted(at)+" is not an exact http or https address", `Write it as "https://postern.example".`)
		return text
	case u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		c.fail(at, dotted(at)+" has more than a scheme, host and port", "Remove the rest.")
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		c.fail(at, dotted(at)+" is plain HTTP to another machine, where tokens could be read on the way", "Use https.")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.Unmap().IsLoopback()
}

// Limits bounds what callers and services can make Postern do.
type Limits struct {
	Input                 int           `yaml:"input" unit:"bytes"`
	Result                int           `yaml:"result" unit:"bytes"`
	ReplayWindow          time.Duration `yaml:"replay_window"`
	DuplicateWindow       time.Duration `yaml:"duplicate_window"`
	DriftCheck            time.Duration `yaml:"drift_check"`
	AgentConcurrency      int           `yaml:"agent_concurrency"`
	FailedAuthentications int           `yaml:"failed_authentications"` // from one address, in a minute
	AccessToken           time.Duration `yaml:"access_token"`           // the lifetime of one from OAuth
	SessionIdle           time.Duration `yaml:"session_idle"`
	SessionLifetime       time.Duration `yaml:"session_lifetime"`
	ApprovalWait          time.Duration `yaml:"approval_wait"`     // where no rule says
	PendingApprovals      int           `yaml:"pending_approvals"` // of one agent
}

func (l *Limits) defaults() {
	*l = Limits{
		Input:                 payload.MaxInput,
		Result:                payload.MaxResult,
		ReplayWindow:          24 * time.Hour,
		DuplicateWindow:       5 * time.Minute,
		DriftCheck:            time.Minute,
		AgentConcurrency:      256,
		FailedAuthentications: 60,
		AccessToken:           15 * time.Minute,
		SessionIdle:           30 * time.Minute,
		SessionLifetime:       12 * time.Hour,
		ApprovalWait:          4 * time.Hour,
		PendingApprovals:      100,
	}
}

func (l *Limits) check(c *checker, at Key) {
	if l.Input > payload.MaxInput {
		c.fail(at.At("input"), fmt.Sprintf("input cannot be more than %d MiB", payload.MaxInput>>20), "Lower it.")
	}
	if l.Result > payload.MaxResult {
		c.fail(at.At("result"), fmt.Sprintf("result cannot be more than %d MiB", payload.MaxResult>>20), "Lower it.")
	}
	if l.AccessToken < time.Second || l.AccessToken > time.Hour {
		c.fail(at.At("access_token"), "an access token lasts from 1s to 1h", "Clients renew it by themselves, so it need not be long.")
	}
	if l.DuplicateWindow > l.ReplayWindow && c.file.Has(at.At("duplicate_window")...) {
		c.fail(at.At("duplicate_window"), "duplicate_window is longer than replay_window, after which a command is forgotten", "Shorten it.")
	}
	l.DuplicateWindow = min(l.DuplicateWindow, l.ReplayWindow)
}
