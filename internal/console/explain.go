package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/policy"
)

// A record is an entry of the log, with what it means in words.
type record struct {
	audit.Entry
	Why string
}

// causes words a refusal by its true reason or, failing that, by the code that the caller got.
var causes = map[string]string{
	policy.ReasonNotExposed:  "No expose rule offers this checkpoint on this surface.",
	policy.ReasonNotEntitled: "No entitle rule gives the account this checkpoint on this resource.",
	policy.ReasonOutOfScope:  "The scope of the agent's delegation does not cover this call.",
	policy.ReasonProtected:   "The call touches Postern's own files.",
	policy.ReasonRule:        "A rule denies this call.",
	policy.ReasonOnly:        "A layer admits only what it lists, and this call is not among that.",
	policy.ReasonError:       "A condition could not be evaluated, which refuses the call.",
	policy.ReasonInputClass:  "The input can carry data of a higher class than the service may receive.",
	policy.ReasonResultClass: "The result is of a higher class than this agent may be given.",
	"wrong_target":           "The program or server is not the one that admit pins.",
	"not_linked":             "The account's person has not signed in at this service.",
	"no_assertion":           "A service's token was used without the assertion of a call.",
	"not_a_service":          "An assertion was presented with a token that is no service's.",
	"bad_assertion":          "The assertion is forged, expired or another service's.",
	"too_deep":               "The call came through too many services.",
	"chain_ended":            "A delegation earlier in the chain of calls has ended.",
	"unknown_account":        "The account is removed or disabled, or its claims from the identity provider are stale.",
	"wrong_audience":         "The token is for another path.",
	"no_proof":               "The token is bound to a device, and came without a proof from its key.",
	"bad_proof":              "The token is bound to a device, and its proof was wrong or used before.",
	"retired":                "A newer version of this checkpoint has been pinned.",

	string(gate.ApprovalRequired):       "The call paused for a person's approval.",
	string(gate.AuthenticationRequired): "The call paused for the account's person to prove who they are.",
	string(gate.InvalidInput):           "The input is malformed, or does not fit the pinned schema.",
	string(gate.Unauthenticated):        "The token is missing, unknown, expired or revoked.",
	string(gate.UnknownCheckpoint):      "No such checkpoint is pinned.",
	string(gate.UnknownCommand):         "The caller has no such command.",
	string(gate.TooLarge):               "The input or result is over its size limit.",
	string(gate.DataFlowDenied):         "The data may not cross to or from this service.",
	string(gate.ResultWithheld):         "The call ran, but its result may not be shown.",
	string(gate.TargetNotAdmitted):      "What the service publishes is no longer what was pinned.",
	string(gate.InProgress):             "The same command is still running.",
	string(gate.DuplicateSuspected):     "The same write was sent a moment ago, so this one is held.",
	string(gate.RequestKeyConflict):     "The request key was used before, for a different call.",
	string(gate.RateLimited):            "A limit on calls was reached.",
	string(gate.TargetUnavailable):      "The service could not be reached.",
	string(gate.Paused):                 "Calls to this service were paused.",
}

var trialVerdicts = map[string]string{
	policy.WouldRefuse: "refused it", policy.WouldRequire: "asked more of a person", policy.WouldTighten: "tightened its result",
}

func explainAll(entries []audit.Entry) []record {
	records := make([]record, len(entries))
	for i := range entries {
		records[i] = record{entries[i], explain(&entries[i])}
	}
	return records
}

func explain(e *audit.Entry) string {
	why := cause(e)
	if e.Rule != "" {
		why += " Rule: " + strings.ReplaceAll(e.Rule, " ", ", ") + "."
	}
	if e.Code == string(gate.UnknownCheckpoint) && e.Reason != e.Code && causes[e.Reason] != "" {
		why += " The agent was told that there is no such tool."
	}
	if would := trialVerdicts[e.Trial]; would != "" {
		why += " A layer on trial would have " + would + ": " + strings.ReplaceAll(e.TrialRule, " ", ", ") + "."
	}
	return strings.TrimSpace(why)
}

func cause(e *audit.Entry) string {
	switch known := cmp.Or(causes[e.Reason], causes[e.Code]); {
	case e.Outcome == "indeterminate":
		return "The write was sent and no answer came, so it may or may not have run. It is not sent again."
	case known != "":
		return known
	case e.Kind == audit.Decision && e.Outcome == "allowed" && e.Action == "list":
		return "The agent was shown the tools that it may call."
	case e.Kind == audit.Decision && e.Outcome == "allowed" && e.BreakGlass != "":
		return "Only break-glass entitles the account to this call."
	case e.Kind == audit.Decision && e.Outcome == "allowed" && e.Grant != "":
		return "Policy allows this call, and it runs on a grant that a person gave."
	case e.Kind == audit.Decision && e.Outcome == "allowed" && e.Action == "invoke":
		return "Exposed, entitled and in scope, and no rule denies it."
	case e.Kind == audit.Outcome && e.Outcome == "succeeded":
		return "The service carried the call out."
	case e.Kind == audit.Outcome && e.Outcome == "failed" && e.Code == "":
		return "The service answered with an error."
	}
	return sentence(strings.ReplaceAll(cmp.Or(e.Reason, e.Code), "_", " "))
}

// A fact is one field of a record. Search names the filter that finds others like it.
type fact struct{ Name, Value, Search string }

func facts(e *audit.Entry) []fact {
	all := []fact{
		{"Action", e.Action, "action"}, {"Actor", e.Actor, ""}, {"Account", e.Account, "account"}, {"Agent", e.Agent, "agent"},
		{"Calls itself (unverified)", e.Declared, ""}, {"Device", e.Device, ""}, {"Path", strings.Join(e.Path, " → "), ""},
		{"Service", e.Service, ""}, {"Instance", e.Instance, ""}, {"Checkpoint", e.Checkpoint, "checkpoint"},
	}
	for _, id := range e.Resources {
		all = append(all, fact{"Resource", id, "resource"})
	}
	if e.Revision > 0 {
		all = append(all, fact{"Revision", strconv.FormatInt(e.Revision, 10), ""})
	}
	all = append(all, []fact{
		{"Caller was told", e.Code, ""}, {"Reason", e.Reason, ""}, {"Rule", e.Rule, ""}, {"Mode", e.Mode, ""},
		{"Trial", e.Trial, ""}, {"Rule on trial", e.TrialRule, ""},
		{"Input class", e.InputClass, ""}, {"Result class", e.ResultClass, ""},
		{"Command", e.Command, "command"}, {"Parent", e.Parent, ""}, {"Trace", e.Trace, "trace"}, {"Input digest", e.Digest, ""},
		{"Delegation", e.Delegation, ""}, {"Session", e.Session, ""},
		{"Challenge", e.Challenge, ""}, {"Approval", e.Approval, ""}, {"Grant", e.Grant, ""}, {"Break-glass", e.BreakGlass, ""}, {"Node", e.Node, ""},
	}...)
	for _, name := range slices.Sorted(maps.Keys(e.Detail)) {
		all = append(all, fact{name, e.Detail[name], ""})
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.Value == "" })
}
