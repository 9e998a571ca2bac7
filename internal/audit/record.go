// Package audit keeps the log of decisions, outcomes and administrative acts: one Merkle tree, extended
// in the same transaction as the change that each record tells of.
package audit

import "time"

// A Kind says what a record tells of.
type Kind string

// The kinds of record.
const (
	Decision Kind = "decision"
	Outcome  Kind = "outcome"
	Admin    Kind = "admin"
)

// A Record holds metadata and stable codes, never input or result text. Account, Agent, Declared, Device, Actor,
// Path, Resources and Detail are personal: they can be erased later, and nothing else can.
type Record struct {
	Kind    Kind      `json:"kind"`
	Time    time.Time `json:"time"`    // kept to the millisecond; if zero, that of the transaction
	Action  string    `json:"action"`  // invoke, list, result, token.create, ...
	Outcome string    `json:"outcome"` // allowed, denied, pending, succeeded, failed, indeterminate, done
	Code    string    `json:"code"`    // what the caller was told
	Reason  string    `json:"reason"`  // the true cause
	Rule    string    `json:"rule"`

	Trial     string `json:"trial,omitempty"`      // what layers on trial would have done: would_refuse, ...
	TrialRule string `json:"trial_rule,omitempty"` // by these rules

	Command    string   `json:"command"`
	Trace      string   `json:"trace"`
	Parent     string   `json:"parent"`
	Account    string   `json:"account"`
	Agent      string   `json:"agent"`    // verified: it comes from the credential
	Declared   string   `json:"declared"` // what the caller says it is
	Delegation string   `json:"delegation"`
	Session    string   `json:"session"`
	Device     string   `json:"device"`
	Actor      string   `json:"actor"` // who did an administrative act
	Path       []string `json:"path"`

	Service     string   `json:"service"`
	Instance    string   `json:"instance"`
	Checkpoint  string   `json:"checkpoint"` // with its version: shop/refund@3
	Revision    int64    `json:"revision"`
	Resources   []string `json:"resources"`
	Digest      string   `json:"digest"` // keyed
	InputClass  string   `json:"input_class"`
	ResultClass string   `json:"result_class"`
	Mode        string   `json:"mode"`
	Challenge   string   `json:"challenge"`
	Approval    string   `json:"approval"`
	Grant       string   `json:"grant"`
	BreakGlass  string   `json:"break_glass,omitempty"` // the opening without which the call was not entitled

	Detail map[string]string `json:"detail"`
	Node   string            `json:"node"`
}

// The text fields of a line, in the order in which they are stored. The order is part of the log's
// format: add to the end, and never move or remove.
const (
	fieldKind = iota
	fieldAction
	fieldOutcome
	fieldCommand
	fieldTrace
	fieldCheckpoint
)

func (r *Record) public() [25]*string {
	return [...]*string{
		(*string)(&r.Kind), &r.Action, &r.Outcome, &r.Command, &r.Trace, &r.Checkpoint,
		&r.Delegation, &r.Session, &r.Service, &r.Instance, &r.Digest, &r.Mode, &r.Node, &r.InputClass, &r.ResultClass,
		&r.Code, &r.Reason, &r.Rule, &r.Parent, &r.Challenge, &r.Approval, &r.Grant, &r.Trial, &r.TrialRule, &r.BreakGlass,
	}
}

func (r *Record) personal() [5]*string {
	return [...]*string{&r.Account, &r.Agent, &r.Declared, &r.Device, &r.Actor}
}
