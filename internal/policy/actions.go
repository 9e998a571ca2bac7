package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// actions compiles what a layer's rule does to the calls it matches.
func (c *compiler) actions(r *rule, s Rule, at Key) {
	r.deny = strings.TrimSpace(s.Deny)
	switch {
	case r.deny == "" && s.Require == nil && s.Limit == nil && s.Output == nil && s.Ceiling == "":
		c.fail(at, "the rule does nothing", "Add deny, require, limit, output or ceiling. To allow a call, use entitle: a layer can only narrow.")
	case r.deny != "" && s.Require != nil:
		c.fail(at.At("require"), "a rule cannot both deny and require, since nothing overrides a deny", "Keep one of them.")
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(r.deny)):
		c.fail(at.At("deny"), "deny takes the message that the agent is given", "Write a sentence, or remove deny.")
	}
	if s.Require != nil {
		r.require = c.requirement(*s.Require, at.At("require"))
		r.require.Rules = []string{r.name}
		if slices.Contains(s.Require.Mode, ModeDeny) {
			r.deny = "The rule " + r.name + " denies this call."
		}
	}
	if s.Output != nil {
		c.tightening(r, s.Output, at.At("output"))
	}
	if s.Ceiling != "" {
		c.ceiling(r, s.Ceiling, at.At("ceiling"))
	}
	if s.Limit != nil {
		if s.Limit.Calls <= 0 || s.Limit.Per <= 0 {
			c.fail(at.At("limit"), "a limit needs calls and per", "Write it as {calls: 600, per: 1m, by: agent}.")
		}
		c.among(s.Limit.By, RateKeys, at.At("limit", "by"))
		r.limit = &Rate{s.Limit.Calls, s.Limit.Per, sorted(s.Limit.By)}
		if r.limit.By == nil {
			r.limit.By = []string{"agent"}
		}
	}
}

func (c *compiler) requirement(s Require, at Key) *Requirement {
	c.among(s.Mode, Modes, at.At("mode"))
	r := &Requirement{
		Confirm:      s.Confirm,
		SingleUse:    slices.Contains(s.Mode, ModeSingleUse),
		SessionBound: slices.Contains(s.Mode, ModeSessionBound),
		Lifetime:     s.Lifetime,
		Wait:         s.Wait,
		Requester:    c.authentication(s.Requester, at.At("requester")),
		Approver:     c.authentication(s.Approver, at.At("approver")),
	}
	if slices.Contains(s.Mode, ModeTimeBound) {
		r.Lifetime = cmp.Or(r.Lifetime, DefaultLifetime)
	}

	var stages []Stage
	if s.Approval != nil {
		stages = append(stages, c.stage(*s.Approval, at.At("approval")))
	}
	for i, stage := range s.Stages {
		stages = append(stages, c.stage(stage, at.At("stages", i)))
	}
	if stages != nil {
		r.Approvals = []Approval{{stages}}
	}

	switch {
	case s.Approval != nil && s.Stages != nil:
		c.fail(at.At("stages"), "approval and stages are both given", "Make the approval one of the stages.")
	case !r.Automatic() || slices.Contains(s.Mode, ModeDeny):
	case r.Exceeds(Requirement{}):
		c.report(false, at, "this asks for no person, so it only tightens what the baseline or another rule asks for",
			"To make these calls wait for someone, add confirm: true or approval.")
	case s.Mode == nil:
		c.fail(at, "nothing is required", "Add confirm: true or approval. No layer can lift what the baseline or another rule asks for.")
	default:
		c.report(false, at.At("mode"), "mode: automatic changes nothing, since no layer can lift a requirement",
			"To run a checkpoint without confirmation, set its risk to low or medium and pin it again.")
	}
	return r
}

func (c *compiler) stage(s Stage, at Key) Stage {
	stage := Stage{By: sorted(s.By), Quorum: max(s.Quorum, 1)}
	if s.By == nil {
		c.fail(at, "an approval must say who gives it", `Add by: ["group:NAME"]. For the account's own person, use confirm: true.`)
		return stage
	}
	before := len(c.problems)
	c.subjects(s.By, accountKinds, at.At("by"), true)
	if len(c.problems) > before || c.OpenAccounts {
		return stage
	}
	people := 0
	for _, a := range c.Accounts {
		if stage.Admits(a) {
			if people++; people == stage.Quorum {
				return stage
			}
		}
	}
	c.report(false, at.At("quorum"), fmt.Sprintf("the quorum is %d, but only %d can approve", stage.Quorum, people), "Lower it, or add approvers.")
	return stage
}

func (c *compiler) authentication(a *Authentication, at Key) Authentication {
	if a == nil {
		return Authentication{}
	}
	if a.IsZero() {
		c.fail(at, "nothing is asked of this person", "Add strength, max_age or acr.")
	}
	if a.Strength != "" {
		c.among([]string{string(a.Strength)}, Strengths, at.At("strength"))
	}
	return Authentication{a.Strength, a.MaxAge, sorted(a.ACR)}
}
