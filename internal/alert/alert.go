// Package alert keeps what an operator should look into, and tells the webhooks of it. An alert is made of
// fixed words and of names that an operator chose or Postern verified, so it can hold no input.
package alert

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/postern/postern/internal/notice"
)

// Page is where the console shows alerts.
const Page = "/console/alerts"

// Kind is what an alert is of. Its webhook event is "alert." and the kind.
type Kind string

// The kinds. docs/incidents.md says what raises each.
const (
	RateLimit     Kind = "rate_limit"
	KeyConflict   Kind = "key_conflict"
	Replay        Kind = "replay"
	Probing       Kind = "probing"
	ApprovalFlood Kind = "approval_flood"
	Drift         Kind = "drift"
	Passkey       Kind = "passkey"
	AuditFailure  Kind = "audit_failure"
	BreakGlass    Kind = "break_glass"
)

// Cause is all that makes two occurrences the same alert.
type Cause struct {
	Kind    Kind   `json:"kind"`
	About   string `json:"about"` // a key of sentences, or else the name of a rule or checkpoint
	Account string `json:"account,omitempty"`
	Agent   string `json:"agent,omitempty"`
}

// Alert is the occurrences of one cause, from the first until someone acknowledges them.
type Alert struct {
	ID string `json:"id"`
	Cause
	Text           string    `json:"text"`
	Count          int64     `json:"count"`
	First          time.Time `json:"first"`
	Last           time.Time `json:"last"`
	Acknowledged   time.Time `json:"acknowledged,omitzero"`
	AcknowledgedBy string    `json:"acknowledged_by,omitempty"`
}

// others is what an alert is about that stands for all beyond maxNew.
const others = "others"

// sentences word a kind, or a kind and what it is about, given who caused it and what it is about.
var sentences = map[string]string{
	"rate_limit":                 "%[1]s ran into the rate limit %[2]s.",
	"rate_limit concurrency":     "%[1]s had too many calls under way at once.",
	"rate_limit refusals":        "%[1]s was refused so often that not every refusal is recorded.",
	"key_conflict":               "%[1]s used a request key again for a different call.",
	"replay request":             "%[1]s keeps repeating calls that it has already made. None ran again.",
	"replay refresh_token":       "%[1]s had its code or refresh token used twice, so its delegation was revoked.",
	"replay proof":               "%[1]s had its device-bound token sent without a fresh proof.",
	"probing unknown_checkpoint": "%[1]s keeps calling checkpoints that are hidden or do not exist.",
	"probing unknown_command":    "%[1]s keeps asking for commands that are not its own.",
	"probing denied":             "%[1]s keeps making calls that are denied.",
	"probing alias":              "%[1]s used an alias where it does not belong.",
	"probing assertion":          "%[1]s presented an assertion that is forged, expired or not its own.",
	"probing bad_token":          "%[1]s keeps sending tokens that are not accepted.",
	"probing revoked_token":      "%[1]s still uses a token that was revoked.",
	"approval_flood":             "%[1]s asks for approval unusually often. Read each request with care.",
	"drift":                      "%[2]s no longer matches its pin, so calls to it are refused. Review it with `postern pin`.",
	"passkey added":              "%[1]s has a new passkey. Make sure that its person added it.",
	"passkey removed":            "%[1]s had a passkey removed.",
	"passkey recovered":          "%[1]s was recovered from the host, and its passkeys were removed.",
	"audit_failure write":        "The store, and so the audit log, could not be written. No call runs while that lasts.",
	"audit_failure heads":        "A signed head of the audit log could not be sent. The server's log says why.",
	"audit_failure retention":    "The audit log could not be pruned. The server's log says why.",
	"break_glass requested":      "%[1]s was put up for break-glass, which takes a quorum.",
	"break_glass opened":         "%[1]s was given break-glass. It must be reviewed afterwards.",
}

func (c Cause) text() string {
	if c.About == others {
		return "Further alerts of the kind " + string(c.Kind) + " are counted together. The audit log has each."
	}
	who := "Someone"
	if c.Agent != "" {
		who = "Agent " + c.Agent + " of account " + c.Account
	} else if c.Account != "" {
		who = "Account " + c.Account
	}
	// The empty verb keeps fmt from complaining of an argument that a sentence does not use.
	return fmt.Sprintf(cmp.Or(sentences[string(c.Kind)+" "+c.About], sentences[string(c.Kind)])+"%.0[1]s", who, c.About)
}

// deliberate reports whether only a person's act raises the kind, so that each one is worth telling.
func (k Kind) deliberate() bool { return k == Passkey || k == BreakGlass }

func (a *Alert) notice() notice.Notice {
	n := notice.Notice{Type: "alert." + string(a.Kind), Text: a.text(), Page: Page, Data: map[string]string{
		"alert": a.ID, "about": a.About, "account": a.Account, "agent": a.Agent,
		"count": strconv.FormatInt(a.Count, 10), "first": a.First.UTC().Format(time.RFC3339),
	}}
	maps.DeleteFunc(n.Data, func(_, value string) bool { return value == "" })
	if a.Kind == BreakGlass {
		n.Page = "/console/break-glass"
	}
	return n
}
