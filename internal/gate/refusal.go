package gate

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/evidence"
)

// Code is the stable name of a reason for giving no result.
type Code string

// The codes that callers see. docs/http-api.md explains each.
const (
	ApprovalRequired       Code = "approval_required"
	AuthenticationRequired Code = "authentication_required"
	InvalidInput           Code = "invalid_input"
	Unauthenticated        Code = "unauthenticated"
	UnknownCheckpoint      Code = "unknown_checkpoint"
	UnknownCommand         Code = "unknown_command"
	TooLarge               Code = "too_large"
	Denied                 Code = "denied"
	DataFlowDenied         Code = "data_flow_denied"
	ResultWithheld         Code = "result_withheld"
	TargetNotAdmitted      Code = "target_not_admitted"
	InProgress             Code = "in_progress"
	DuplicateSuspected     Code = "duplicate_suspected"
	RequestKeyConflict     Code = "request_key_conflict"
	RateLimited            Code = "rate_limited"
	TargetUnavailable      Code = "target_unavailable"
	Paused                 Code = "paused"
	Unavailable            Code = "unavailable"
	Indeterminate          Code = "indeterminate"
	NotPending             Code = "not_pending"
	Cancelled              Code = Code(evidence.Cancelled)
	NeverAccepted          Code = command.NeverAccepted
)

// HTTPStatus is the status that carries the code over HTTP.
func (c Code) HTTPStatus() int {
	switch c {
	case ApprovalRequired, AuthenticationRequired:
		return http.StatusAccepted
	case InvalidInput:
		return http.StatusBadRequest
	case Unauthenticated:
		return http.StatusUnauthorized
	case UnknownCheckpoint, UnknownCommand:
		return http.StatusNotFound
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case InProgress, DuplicateSuspected, VersionConflict, NotPending:
		return http.StatusConflict
	case RequestKeyConflict:
		return http.StatusUnprocessableEntity
	case RateLimited:
		return http.StatusTooManyRequests
	case TargetUnavailable:
		return http.StatusBadGateway
	case Paused, Unavailable:
		return http.StatusServiceUnavailable
	case Indeterminate:
		return http.StatusGatewayTimeout
	default:
		return http.StatusForbidden
	}
}

// Refusal is every error that the gate returns: a refusal, a continuation, or
// a call that ended without a result. Its exported fields are fit for an agent.
type Refusal struct {
	Code       Code
	Message    string         // says whether the call ran, and what to do next
	Command    string         // the handle; empty where none may be told
	Status     command.Status // of that command
	Earlier    string         // the command that this one repeats or conflicts with
	RetryAfter time.Duration
	Deadline   time.Time // of a continuation
	URL        string    // where a person can act on a continuation
	AwaitsUser bool      // that person is the agent's own
	Challenge  string    // the WWW-Authenticate header, if the caller is not known

	reason string // the true cause, for the audit log alone
	rule   string
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Message }

// AsRefusal gives any error its form for a caller. One that is no Refusal is
// a failure of Postern's own, whose text stays out of the answer.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return refuse(Unavailable, "Postern cannot decide or record calls right now. Try again shortly.").retry(time.Second)
}

const didNotRun = " The call did not run."

// refuse makes the refusal of a call that did not run.
func refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Status: command.Refused, Message: fmt.Sprintf(format, args...) + didNotRun}
}

func (r *Refusal) because(reason string) *Refusal {
	r.reason = reason
	return r
}

func (r *Refusal) retry(after time.Duration) *Refusal {
	r.RetryAfter = after
	return r
}
