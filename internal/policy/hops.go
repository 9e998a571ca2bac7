package policy

import "slices"

// Decide allows a call only if every part of the policy admits it, for its caller and for each service that it came
// through. All that any of them must meet is required, so a hop never exceeds its caller, nor its own rights.
func (p *Policy) Decide(req *Request) Decision {
	d := p.decide(req)
	for i := 0; i < len(req.Through) && d.Allowed; i++ {
		hop := *req
		hop.Caller = req.Through[i]
		own := p.decide(&hop)
		limits := slices.Concat(d.Limits, slices.DeleteFunc(own.Limits, func(l Limit) bool { return slices.Contains(d.Limits, l) }))
		own.UsesLabels = own.UsesLabels || d.UsesLabels
		if own.Allowed {
			own.Require, own.Tighter, own.Flow = d.Require.Combine(own.Require), slices.Concat(d.Tighter, own.Tighter), d.Flow
		}
		own.Limits = limits
		d = own
	}
	if p.trials != nil && d.Allowed && req.unknowns == nil {
		p.trials.try(req, &d)
	}
	return d
}
