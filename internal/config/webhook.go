package config

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

// The forms of a webhook's body.
const (
	FormatStandard = "standard"
	FormatSlack    = "slack"
)

// Events are the types of notice that a webhook can ask for.
var Events = []string{
	"approval.requested", "alert.rate_limit", "alert.key_conflict", "alert.replay", "alert.probing", "alert.approval_flood",
	"alert.drift", "alert.passkey", "alert.audit_failure", "alert.break_glass",
}

// Webhook is an address that is told of events. URL and Secret may hold ${NAME}.
type Webhook struct {
	URL       string   `yaml:"url"`
	Secret    string   `yaml:"secret"`
	Format    string   `yaml:"format"`
	Events    []string `yaml:"events"` // patterns
	AllowHTTP bool     `yaml:"allow_http"`
}

func (w *Webhook) defaults() { w.Format, w.Events = FormatStandard, []string{"*"} }

func (w *Webhook) check(c *checker, at Key) {
	c.plainName(last(at), at)
	if w.Format != FormatStandard && w.Format != FormatSlack {
		c.fail(at.At("format"), "there is no such format", "Write standard or slack.")
	}
	for i, pattern := range w.Events {
		if !slices.ContainsFunc(Events, func(event string) bool { return resource.Glob(pattern, event) }) {
			c.fail(at.At("events", i), "this matches no event", "The events are "+strings.Join(Events, ", ")+".")
		}
	}
	if err := w.CheckURL(); err != nil && !reference.MatchString(w.URL) {
		c.fail(at.At("url"), err.Error(), "Use https, or set allow_http: true if that network is trusted.")
	}
	if _, err := w.Key(); err != nil && !reference.MatchString(w.Secret) {
		c.fail(at.At("secret"), err.Error(), "Make one with `echo whsec_$(openssl rand -base64 32)`, keep it with `postern secret set NAME`, and write ${NAME} here.")
	}
}

// Wants reports whether the webhook is told of an event.
func (w *Webhook) Wants(event string) bool {
	return slices.ContainsFunc(w.Events, func(pattern string) bool { return resource.Glob(pattern, event) })
}

// Expand returns the webhook with each ${NAME} replaced by lookup's value.
func (w Webhook) Expand(lookup func(name string) (string, bool)) (_ *Webhook, err error) {
	for _, text := range []*string{&w.URL, &w.Secret} {
		*text = Expand(*text, func(name string) string {
			value, ok := lookup(name)
			if !ok {
				err = errors.New("${" + name + "} has no value; keep it with `postern secret set`")
			}
			return value
		})
	}
	return &w, err
}

// CheckURL quotes nothing, since a chat service's address is itself a credential.
func (w *Webhook) CheckURL() error {
	u, err := url.Parse(w.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !w.AllowHTTP && !IsLoopback(u.Hostname())) {
		return errors.New("a webhook needs an https url, or an http one on this machine")
	}
	return nil
}

// Key returns what the webhook's messages are signed with. Only the Slack form
// may have none, since chat services check no signature.
func (w *Webhook) Key() ([]byte, error) {
	if w.Secret == "" && w.Format == FormatSlack {
		return nil, nil
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(w.Secret, "whsec_"))
	if err != nil || len(key) < 24 {
		return nil, errors.New("a webhook needs a secret of whsec_ and at least 24 bytes in base64")
	}
	return key, nil
}
