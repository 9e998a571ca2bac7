package policy

import (
	"slices"

	"github.com/postern/postern/internal/catalog"
)

// The outcomes of a decision, as operators state and compare them.
const (
	Allowed       = "allowed"
	NeedsApproval = "needs_approval" // or confirmation, or proof of identity
	Denied        = "denied"
	Hidden        = "hidden"
)

// The words that files can choose from.
var (
	Outcomes  = []string{Allowed, NeedsApproval, Denied, Hidden}
	Modes     = []string{ModeAutomatic, ModeTimeBound, ModeSessionBound, ModeSingleUse, ModeDeny}
	RateKeys  = []string{"account", "agent", "checkpoint"}
	Strengths = []string{string(Passkey), string(MFA)}
	Labels    = slices.Concat([]string{catalog.Untrusted, catalog.Private}, catalog.Classes[1:])
)

// Outcome gives the decision in one of Outcomes.
func (d *Decision) Outcome() string {
	switch {
	case d.Hidden:
		return Hidden
	case !d.Allowed:
		return Denied
	case d.Require.Automatic():
		return Allowed
	}
	return NeedsApproval
}
