// Package target is the way out of Postern: what every kind of service must do, and how its failures are told apart.
package target

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/catalog"
)

var (
	// ErrNotSent is wrapped by Call only if the request provably never arrived or never ran.
	// Any other error leaves a write indeterminate.
	ErrNotSent = errors.New("the call was not sent")
	// ErrTooLarge means that the service answered with more than the result limit. The call may well have run.
	ErrTooLarge = errors.New("the result is larger than the limit")
	// ErrStale comes with ErrNotSent: the service may have restarted, so it needs another Discover first.
	ErrStale = errors.New("the service may have restarted")
	// ErrTurnedAway comes with ErrNotSent: the request arrived and the service said that it would not run it.
	// That rests on the service's word, so the request is not sent again.
	ErrTurnedAway = errors.New("the service turned the call away")
)

// NotSent marks err as the failure of a request that provably never arrived or never ran.
func NotSent(err error) error { return notSent{err} }

type notSent struct{ error }

func (e notSent) Unwrap() []error { return []error{e.error, ErrNotSent} }

// Target is one running instance of a service. It is safe for concurrent use.
type Target interface {
	// Discover reports what the service publishes now. Its first use connects. A target never connects again, so no
	// call can reach a restarted service before its definitions have been compared with the pins: make a new one.
	Discover(ctx context.Context) (Offer, error)
	// Call sends the request at most once.
	Call(ctx context.Context, r *Request) (Result, error)
	// Close ends the connection and any child process.
	Close() error
}

// Request is an admitted call.
type Request struct {
	Checkpoint                    *catalog.Checkpoint
	Input                         []byte // validated JSON, sent as it is
	Command, Traceparent, Account string
	// Tab is where a call to a page goes.
	Tab Tab
	// Assertion is the signed proof of this call, if the service asks for one.
	Assertion string
	// Assert signs another, for a further request of the same call: a service accepts each once. It may be nil.
	Assert func() string
	// Credential is the account's credential at the service, if Postern holds one.
	Credential Credential
	// Progress gets the params of each notifications/progress, less the token, on the goroutine that is in Call.
	// It is nil if nobody wants them.
	Progress   func(params []byte)
	Client     Client
	Completion bool // Input asks to complete an argument of the checkpoint, which is not run
	Watch      *Watch
	// Rechecked is set on the second attempt after ErrStale, which must not be given again.
	Rechecked bool
}

// Result is a service's answer.
type Result struct {
	Body   []byte // checked JSON; for a tool, the MCP result without the members that belong to one era
	Failed bool   // the service said that the call failed
	Fault  bool   // Body is a JSON-RPC error object; Failed is set too
}

// Offer is what a service publishes.
type Offer struct {
	Checkpoints []catalog.Published
	Instance    string // what answered, for the audit log
	Skipped     []Skipped
	Notes       []string // for the operator who pins
	AsPinned    bool     // the target works from the pins alone, so it lists nothing and cannot drift
	Listing     *Listing // nil unless the service can have resources
}

// Skipped is something that a service publishes and Postern cannot serve.
type Skipped struct{ Name, Reason string }

// Tab is a connected page, as it was when a call was decided.
type Tab struct{ ID, Node, Serial string }
