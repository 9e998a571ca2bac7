package policy

import (
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/disclosure"
)

// Spec is the policy as postern.yaml states it. Package config explains the
// `empty` and `short` tags.
type Spec struct {
	Expose  []Expose  `yaml:"expose" empty:"ok"`
	Entitle []Entitle `yaml:"entitle" empty:"ok"`
	Layers  []Layer   `yaml:"layers" empty:"ok"`

	BreakGlass []BreakGlass `yaml:"break_glass" empty:"ok"`
}

// Expose offers checkpoints on surfaces.
type Expose struct {
	Checkpoints []string `yaml:"checkpoints"`
	Via         []string `yaml:"via"` // absent: every surface
}

// Match selects calls. Every part that is present must hold.
type Match struct {
	Checkpoints []string `yaml:"checkpoints" short:"true"`
	Resources   []string `yaml:"resources"`
	Effect      []string `yaml:"effect"`
	Risk        []string `yaml:"risk"`
	When        string   `yaml:"when"`
}

// Entitle gives accounts the right to make calls.
type Entitle struct {
	To    []string `yaml:"to"`
	Match `yaml:",inline"`
}

// Layer narrows what the callers it is for may do.
type Layer struct {
	Name  string   `yaml:"name"`
	For   []string `yaml:"for"`   // any of them; absent: everyone
	Trial bool     `yaml:"trial"` // it records what it would do, and does nothing
	Only  *[]Match `yaml:"only"`  // absent: no such limit; empty: nothing is admitted
	Rules []Rule   `yaml:"rules" empty:"ok"`
}

// Rule denies the calls it matches, asks something of them, limits their rate or tightens their results.
type Rule struct {
	ID      string `yaml:"id"`
	Match   `yaml:",inline"`
	Deny    string            `yaml:"deny"` // the message for the agent
	Require *Require          `yaml:"require"`
	Limit   *Rate             `yaml:"limit"`
	Output  disclosure.Fields `yaml:"output"`
	Ceiling catalog.Class     `yaml:"ceiling"` // the highest class that the caller may be given
}

// Require is one rule's part of a Requirement.
type Require struct {
	Confirm   bool            `yaml:"confirm"`
	Approval  *Stage          `yaml:"approval"`
	Stages    []Stage         `yaml:"stages"`
	Mode      []string        `yaml:"mode"`
	Lifetime  time.Duration   `yaml:"lifetime"`
	Wait      time.Duration   `yaml:"wait"`
	Requester *Authentication `yaml:"requester"`
	Approver  *Authentication `yaml:"approver"`
}

// Rate is a rule's rate limit.
type Rate struct {
	Calls int           `yaml:"calls"`
	Per   time.Duration `yaml:"per"`
	By    []string      `yaml:"by"` // of account, agent and checkpoint; absent: agent
}
