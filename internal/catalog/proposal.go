package catalog

import (
	"cmp"

	"github.com/postern/postern/internal/payload"
)

var usualRisk = map[Effect]Risk{Read: Low, Write: Medium, Destructive: High}

// Propose gives the settings that hold where the operator says nothing: the
// target's own proposal, and else what the annotations say.
func Propose(p Published) Settings {
	hint := func(name string) string { return string(payload.Get(p.Definition, "annotations", name)) }
	hinted := Settings{Effect: Destructive}
	if hint("readOnlyHint") == "true" || p.Kind.IsProse() {
		hinted.Effect = Read
	} else if hint("destructiveHint") == "false" {
		hinted.Effect = Write
	}
	if hint("idempotentHint") == "true" {
		hinted.Repeatable = new(true)
	}
	s := p.Proposal.Over(hinted)
	s.Risk = cmp.Or(s.Risk, usualRisk[s.Effect])
	return s
}

// Effective lays the operator's settings over a proposal. An operator who changes
// the effect and names no risk gets the usual risk of that effect.
func Effective(operator, proposal Settings) Settings {
	if usual := usualRisk[operator.Effect]; operator.Effect != "" && (operator.Effect != proposal.Effect || proposal.Risk.Rank() < usual.Rank()) {
		proposal.Risk = usual
	}
	return operator.Over(proposal).Over(Settings{Effect: Destructive, Risk: High, Repeatable: new(false)})
}

// noMilderThan keeps a service from gaining trust by describing itself anew.
func (s Settings) noMilderThan(earlier Settings) Settings {
	if earlier.Effect.Rank() > s.Effect.Rank() {
		s.Effect = earlier.Effect
	}
	if earlier.Risk.Rank() > s.Risk.Rank() {
		s.Risk = earlier.Risk
	}
	if s.Repeats() && !earlier.Repeats() {
		s.Repeatable = earlier.Repeatable
	}
	return s
}
