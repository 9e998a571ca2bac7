package gate

import "github.com/postern/postern/internal/policy"

// Code is what the caller of a supposed call would be told, or "" if the call would run at once.
func (e *Explained) Code() Code {
	switch d := &e.Decision; {
	case d.Hidden:
		return UnknownCheckpoint
	case d.Allowed && d.Require.Automatic():
		return ""
	case d.Allowed && !d.Require.Confirm && len(d.Require.Approvals) == 0:
		return AuthenticationRequired
	case d.Allowed:
		return ApprovalRequired
	}
	switch code := Code(e.Decision.Reason); code {
	case Paused, TooLarge, InvalidInput, TargetNotAdmitted:
		return code
	case policy.ReasonInputClass, policy.ReasonResultClass, "credential":
		return DataFlowDenied
	}
	return Denied
}
