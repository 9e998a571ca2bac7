package config

import (
	"fmt"
	"time"
)

// Audit is what servers do for the audit log's owner, on a schedule.
type Audit struct {
	Retention time.Duration `yaml:"retention"` // zero: records are kept for good
	Heads     *Heads        `yaml:"heads"`
}

// Heads says where signed heads go, and how often.
type Heads struct {
	Every   time.Duration `yaml:"every"`
	Folder  string        `yaml:"folder"`
	Webhook string        `yaml:"webhook"` // a name under webhooks
}

func (a *Audit) check(c *checker, at Key) {
	if a.Retention > 0 && a.Retention < 24*time.Hour {
		c.fail(at.At("retention"), "retention is less than a day, and what is pruned is gone for good", "Give it in days, as in 180d. The unit m is minutes.")
	}
}

func (h *Heads) defaults() { h.Every = time.Hour }

func (h *Heads) check(c *checker, at Key) {
	if h.Folder == "" && h.Webhook == "" {
		c.fail(at, "heads have nowhere to go", "Add folder, webhook or both.")
	}
	if h.Every < time.Second {
		c.fail(at.At("every"), "heads can be sent at most once a second", "Raise it.")
	}
	if hook := c.file.Webhooks[h.Webhook]; h.Webhook != "" && (hook == nil || hook.Format != FormatStandard) {
		c.fail(at.At("webhook"), fmt.Sprintf("there is no webhook %q in the standard format", h.Webhook), "Name one from webhooks. A chat message cannot carry a head.")
	}
}
