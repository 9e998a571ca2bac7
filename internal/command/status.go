package command

// Status says how far a command has come.
type Status string

// The statuses of a command. Only an Indeterminate one can change after it
// has ended: when its outcome arrives late, or an operator settles it.
const (
	Pending       Status = "pending"       // stored, and waiting for a person or for resume
	Running       Status = "running"       // admitted, with no outcome yet
	Succeeded     Status = "succeeded"     // the target answered
	Failed        Status = "failed"        // the target answered with an error, or a read was cut off
	Indeterminate Status = "indeterminate" // a write may or may not have happened
	Refused       Status = "refused"       // never reached a target, and never will
)

// Codes that the ledger itself gives to a command.
const (
	NeverAccepted = "never_accepted" // its key was asked about before any call used it
	Restored      = "restored"       // it may have run after the backup was taken
	NodeLost      = "node_lost"      // the process that sent it ended first
	Settled       = "settled"        // an operator said what happened
	Erased        = "erased"         // its result was deleted with a data subject
	Expired       = "expired"        // it was still pending at its deadline
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{Pending, Running, Succeeded, Failed, Indeterminate, Refused}
}
