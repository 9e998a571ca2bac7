package policy

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// String gives the decision in a sentence, for an operator.
func (d Decision) String() string {
	switch {
	case d.Hidden:
		return "Hidden (" + d.Reason + "): the agent is told that there is no such tool."
	case !d.Allowed:
		return "Denied (" + cmp.Or(d.Rule, d.Reason) + "): " + d.Message
	case d.Require.Automatic():
		return "Allowed."
	}
	return "Allowed after " + d.Require.String() + "."
}

// String says what is required, as in "approval by 2 of group:finance; single-use".
func (r Requirement) String() string {
	var parts []string
	add := func(asked bool, text string) {
		if asked {
			parts = append(parts, text)
		}
	}
	add(r.Confirm, "confirmation by the account's person")
	for _, a := range r.Approvals {
		stages := make([]string, len(a.Stages))
		for i, s := range a.Stages {
			stages[i] = fmt.Sprintf("%d of %s", s.Quorum, strings.Join(s.By, ", "))
		}
		add(true, "approval by "+strings.Join(stages, ", then "))
	}
	add(!r.Requester.IsZero(), "the requester's "+r.Requester.String())
	add(!r.Approver.IsZero(), "each approver's "+r.Approver.String())
	add(r.SingleUse, ModeSingleUse)
	add(r.SessionBound, ModeSessionBound)
	add(r.Lifetime > 0, "valid for "+brief(r.Lifetime))
	add(r.Wait > 0, "waits "+brief(r.Wait))
	return cmp.Or(strings.Join(parts, "; "), "nothing")
}

// String says what proof is asked, as in "passkey within 5m".
func (a Authentication) String() string {
	text := cmp.Or(string(a.Strength), "sign-in")
	if len(a.ACR) > 0 {
		text += " at " + strings.Join(a.ACR, " and ")
	}
	if a.MaxAge > 0 {
		text += " within " + brief(a.MaxAge)
	}
	return text
}

// brief writes 4h for 4h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
