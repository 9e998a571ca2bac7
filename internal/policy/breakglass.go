package policy

import (
	"cmp"
	"slices"
	"time"
)

// The bounds of how long break-glass stays open.
const (
	DefaultBreakGlass = 30 * time.Minute
	MaxBreakGlass     = 4 * time.Hour
)

// BreakGlass is an entitle rule that holds for one delegation at a time, and only
// while a quorum has it open. Being an entitlement, it lifts nothing that restricts.
type BreakGlass struct {
	Name     string   `yaml:"name"`
	To       []string `yaml:"to"` // who may ask for it
	Match    `yaml:",inline"`
	Approval *Stage        `yaml:"approval"`
	Lifetime time.Duration `yaml:"lifetime"`
}

// Offered reports whether an account may ask for it.
func (b *BreakGlass) Offered(a *Account) bool { return Stage{By: b.To}.Admits(a) }

// Need is what opens it: the requester's own person, and the quorum of others.
func (b *BreakGlass) Need() Requirement {
	stage := Stage{By: sorted(b.Approval.By), Quorum: max(b.Approval.Quorum, 1)}
	return Requirement{Confirm: true, Approvals: []Approval{{[]Stage{stage}}}, Lifetime: cmp.Or(b.Lifetime, DefaultBreakGlass)}
}

// BreakGlassNamed gives the declared break-glass of a name, or nil.
func (s *Spec) BreakGlassNamed(name string) *BreakGlass {
	for i := range s.BreakGlass {
		if s.BreakGlass[i].Name == name {
			return &s.BreakGlass[i]
		}
	}
	return nil
}

// breakGlassKind is the kind of subject that only Caller.BreakGlass goes by. No rule in the file can name it.
const breakGlassKind = "break-glass"

func (c *compiler) breakGlass(all []BreakGlass) {
	taken := map[string]bool{}
	for i, b := range all {
		at := Key{"break_glass", i}
		if !SimpleName.MatchString(b.Name) || taken[b.Name] {
			c.fail(at.At("name"), "break-glass needs a name of its own", "Use up to 64 letters, digits, dots, hyphens and underscores.")
		}
		taken[b.Name] = true
		if b.To == nil {
			c.fail(at, "break-glass must say who may ask for it", `Add to: ["group:NAME"].`)
		}
		c.subjects(b.To, accountKinds, at.At("to"), false)
		if b.Approval == nil {
			c.fail(at, "break-glass must say who opens it", `Add approval: {by: ["group:NAME"], quorum: 2}.`)
		} else {
			c.stage(*b.Approval, at.At("approval"))
		}
		if b.Lifetime > MaxBreakGlass {
			c.fail(at.At("lifetime"), "break-glass stays open for 4h at most", "Shorten it. If more is needed, it can be asked for again.")
		}
		r := c.rule(b.Match, at, breakGlassKind+"/"+b.Name, entitling)
		r.subjects, r.emergency = []string{breakGlassKind + ":" + b.Name}, &b
		c.index(r, entitling)
		c.policy.entitle = append(c.policy.entitle, r)
	}
}

// Equal reports whether two matches are written alike.
func (m Match) Equal(o Match) bool {
	return slices.Equal(m.Checkpoints, o.Checkpoints) && slices.Equal(m.Resources, o.Resources) &&
		slices.Equal(m.Effect, o.Effect) && slices.Equal(m.Risk, o.Risk) && m.When == o.When
}

// Rests reports whether d, the decision on a request, would be another without the caller's break-glass.
func (p *Policy) Rests(req Request, d Decision) bool {
	req.BreakGlass = ""
	without := p.Decide(&req)
	return !without.Allowed && (d.Allowed || d.Reason != without.Reason)
}
