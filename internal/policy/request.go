// Package policy decides calls. It does no I/O and reads no clock: a decision
// depends on the compiled rules and the Request alone.
package policy

import (
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
)

// Account is the person or workload whose rights are the ceiling of a call.
type Account struct {
	ID         string
	Groups     []string
	Roles      []string
	Attributes map[string]string
}

// Caller is who makes a call, and by which way.
type Caller struct {
	Account  *Account
	Agent    string // verified: it comes from the credential
	Declared string // what the client calls itself; it can only make a decision stricter
	Device   string
	Surface  string // one of Surfaces
	Path     []string
	Scope    *CompiledScope // nil: all the account's rights
	Through  []Caller       // the services that call on the caller's behalf, in order

	BreakGlass string // the name of the one that is open for its delegation, if any
}

// Surfaces are the ways in that `via` can name.
var Surfaces = []string{"mcp", "http"}

// Request is one call to decide.
type Request struct {
	Caller
	Checkpoint *catalog.Checkpoint // of the catalog that the policy was compiled with
	Input      *catalog.Input
	Ran        *catalog.Checkpoint // set if nothing is sent: the version whose stored result is read
	Labels     []string
	Protected  []string // Postern's own files and folders
	Now        time.Time

	unknowns *Unknowns // set for a recorded call
}

// The reasons for a refusal, as the audit log holds them.
const (
	ReasonNotExposed  = "not_exposed"  // no expose rule offers it on this surface
	ReasonNotEntitled = "not_entitled" // no entitle rule admits the checkpoint, or this use of it
	ReasonOutOfScope  = "out_of_scope" // the delegation's scope does not admit it
	ReasonProtected   = "protected"    // it touches Postern's own files
	ReasonRule        = "rule"         // a rule denies it
	ReasonOnly        = "only"         // a layer's only list does not admit it
	ReasonError       = "policy_error" // a condition or selector could not be evaluated
)

// Decision is the answer to a Request. Its zero value refuses.
type Decision struct {
	// Allowed means that the call may run once Require is met and Limits permit.
	Allowed bool `json:"allowed"`
	// Hidden means that the caller must be answered as if the checkpoint did not exist.
	Hidden  bool   `json:"hidden,omitzero"`
	Reason  string `json:"reason,omitempty"`
	Rule    string `json:"rule,omitempty"`    // layer/id
	Message string `json:"message,omitempty"` // for the agent; it quotes no input

	Require Requirement `json:"require,omitzero"`
	// Limits is also set when a listed tool is refused, so that probing can be counted.
	Limits []Limit `json:"limits,omitempty"`
	// Tighter are the rules' limits on the fields of the result.
	Tighter []*disclosure.Tightening `json:"-"`
	// Flow is also set when a listed tool is refused, for the audit log.
	Flow Flow `json:"flow,omitzero"`
	// Trial is nil unless the call is allowed, and a layer on trial concerns it.
	Trial *Trial `json:"trial,omitempty"`
	// UsesLabels means that other labels could have given another decision.
	UsesLabels bool `json:"uses_labels,omitzero"`
}

// Limit is a rate limit that applies to a call.
type Limit struct {
	Rule  string        `json:"rule"`
	Key   string        `json:"key"` // calls with the same key share one allowance
	Calls int           `json:"calls"`
	Per   time.Duration `json:"per"`
}

// Attribute gives what an argument is filled from: "agent", or an attribute of the account.
func (c *Caller) Attribute(name string) (string, bool) {
	if name == "agent" {
		return c.Agent, c.Agent != ""
	}
	return c.Account.Attribute(name)
}

// Attribute gives the value of a name such as "account.tenant".
func (a *Account) Attribute(name string) (string, bool) {
	const prefix = "account."
	if name == prefix+"id" {
		return a.ID, true
	}
	if len(name) <= len(prefix) || name[:len(prefix)] != prefix {
		return "", false
	}
	value, ok := a.Attributes[name[len(prefix):]]
	return value, ok
}
