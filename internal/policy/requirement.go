package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The modes of execution.
const (
	ModeAutomatic    = "automatic"
	ModeTimeBound    = "time-bound"
	ModeSessionBound = "session-bound"
	ModeSingleUse    = "single-use"
	ModeDeny         = "deny"
)

// DefaultLifetime bounds a time-bound grant whose rule gives no lifetime.
const DefaultLifetime = 15 * time.Minute

// Requirement is what must happen before an allowed call runs: the strictest
// combination of every rule that matched. It survives a round trip through JSON.
// Its slices are shared with the policy and must not be changed.
type Requirement struct {
	// Confirm asks for the account's own person.
	Confirm bool `json:"confirm,omitzero"`
	// Approvals must all be given, by people other than the requester.
	Approvals []Approval `json:"approvals,omitempty"`

	// The bounds of the grant, all of which hold at once.
	SingleUse    bool          `json:"single_use,omitzero"`
	SessionBound bool          `json:"session_bound,omitzero"`
	Lifetime     time.Duration `json:"lifetime,omitzero"` // zero: not time-bound

	// Wait is how long the request stays open. Zero: no rule says.
	Wait time.Duration `json:"wait,omitzero"`

	Requester Authentication `json:"requester,omitzero"`
	Approver  Authentication `json:"approver,omitzero"`

	// Rules names those that asked, as layer/id, sorted.
	Rules []string `json:"rules,omitempty"`
}

// Approval is one approval by others, given stage by stage in order.
type Approval struct {
	Stages []Stage `json:"stages"`
}

// Stage is met when Quorum distinct people among By have approved.
type Stage struct {
	By     []string `yaml:"by" json:"by"` // account:, group: or role:
	Quorum int      `yaml:"quorum" json:"quorum"`
}

// Admits reports whether the account is among those who may approve.
func (s Stage) Admits(a *Account) bool {
	return a != nil && anySubject(s.By, &Caller{Account: a})
}

// Strength is how a person has proved who they are.
type Strength string

// The strengths, weakest first.
const (
	MFA     Strength = "mfa"
	Passkey Strength = "passkey"
)

var strengths = []Strength{"", MFA, Passkey}

// Meets reports whether s is at least as strong as want.
func (s Strength) Meets(want Strength) bool {
	least := slices.Index(strengths, want)
	return least >= 0 && slices.Index(strengths, s) >= least
}

// Authentication is the proof of identity asked of a person.
type Authentication struct {
	Strength Strength      `yaml:"strength" json:"strength,omitempty"`
	MaxAge   time.Duration `yaml:"max_age" json:"max_age,omitzero"` // zero: any age
	ACR      []string      `yaml:"acr" json:"acr,omitempty"`        // every one must be met
}

// IsZero reports whether nothing is asked.
func (a Authentication) IsZero() bool {
	return a.Strength == "" && a.MaxAge == 0 && len(a.ACR) == 0
}

func (a Authentication) combine(b Authentication) Authentication {
	if b.Strength.Meets(a.Strength) {
		a.Strength = b.Strength
	}
	return Authentication{a.Strength, shorter(a.MaxAge, b.MaxAge), union(a.ACR, b.ACR, strings.Compare)}
}

func (a Authentication) exceeds(b Authentication) bool {
	return !b.Strength.Meets(a.Strength) || shorter(a.MaxAge, b.MaxAge) != b.MaxAge || !subset(a.ACR, b.ACR)
}

// Automatic reports whether the call needs nobody. Modes and lifetimes bound a
// grant that a person gave; by themselves they ask for no person.
func (r Requirement) Automatic() bool {
	return !r.Confirm && len(r.Approvals) == 0 && r.Requester.IsZero()
}

// Mode names the effective modes, joined by "+". Where a person is needed and
// no rule names a mode it is single-use, which that person may choose to extend.
func (r Requirement) Mode() string {
	if r.Automatic() {
		return ModeAutomatic
	}
	var modes []string
	if r.Lifetime > 0 {
		modes = append(modes, ModeTimeBound)
	}
	if r.SessionBound {
		modes = append(modes, ModeSessionBound)
	}
	if r.SingleUse || modes == nil {
		modes = append(modes, ModeSingleUse)
	}
	return strings.Join(modes, "+")
}

// Combine gives the strictest of two requirements, whichever comes first.
func (r Requirement) Combine(o Requirement) Requirement {
	return Requirement{
		Confirm:      r.Confirm || o.Confirm,
		Approvals:    union(r.Approvals, o.Approvals, compareApprovals),
		SingleUse:    r.SingleUse || o.SingleUse,
		SessionBound: r.SessionBound || o.SessionBound,
		Lifetime:     shorter(r.Lifetime, o.Lifetime),
		Wait:         shorter(r.Wait, o.Wait),
		Requester:    r.Requester.combine(o.Requester),
		Approver:     r.Approver.combine(o.Approver),
		Rules:        union(r.Rules, o.Rules, strings.Compare),
	}
}

// Exceeds reports whether r asks for anything that met does not, so that
// evidence gathered under met is no longer enough. Rule names do not count.
func (r Requirement) Exceeds(met Requirement) bool {
	for _, want := range r.Approvals {
		if !slices.ContainsFunc(met.Approvals, want.metBy) {
			return true
		}
	}
	return r.Confirm && !met.Confirm || r.SingleUse && !met.SingleUse || r.SessionBound && !met.SessionBound ||
		shorter(r.Lifetime, met.Lifetime) != met.Lifetime || shorter(r.Wait, met.Wait) != met.Wait ||
		r.Requester.exceeds(met.Requester) || r.Approver.exceeds(met.Approver)
}

// metBy reports whether those who gave the other approval thereby gave this one.
func (a Approval) metBy(given Approval) bool {
	left := a.Stages
	for _, s := range given.Stages {
		if len(left) > 0 && s.Quorum >= left[0].Quorum && subset(s.By, left[0].By) {
			left = left[1:]
		}
	}
	return len(left) == 0
}

func compareApprovals(a, b Approval) int {
	return slices.CompareFunc(a.Stages, b.Stages, func(s, t Stage) int {
		return cmp.Or(slices.Compare(s.By, t.By), cmp.Compare(s.Quorum, t.Quorum))
	})
}

// shorter takes zero to mean no bound.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// union merges two sorted sets without changing either.
func union[T any](a, b []T, compare func(T, T) int) []T {
	if len(a) == 0 {
		return b
	}
	if len(b) == 0 {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, compare)
	return slices.CompactFunc(all, func(x, y T) bool { return compare(x, y) == 0 })
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}
