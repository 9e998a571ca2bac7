package gate

import (
	"context"
	"errors"
	"strings"

	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/notice"
	"github.com/postern/postern/internal/store"
)

// How often something must happen on one node in ten minutes to be an alert. Agents
// that mean well also retry, mistype a name, and ask for what they may not have.
const (
	once         = 1
	replays      = 3
	probes       = 5
	denials      = 20
	approvalAsks = 20
)

// suspect counts a request that sent nothing to a target, if it is of a kind that is alerted on.
func (g *Gate) suspect(r *request, err error) {
	refusal, _ := errors.AsType[*Refusal](err)
	if r.again || refusal == nil && (err != nil || r.earlier == nil || r.action != "invoke") {
		return
	}
	kind, about, enough := alert.Replay, "request", int64(replays)
	if refusal != nil {
		kind, about, enough = classify(r, refusal)
	}
	cause := alert.Cause{Kind: kind, About: about, Account: r.entry.Account, Agent: r.entry.Agent}
	if r.agent != nil {
		cause.Account, cause.Agent = r.agent.Account, r.agent.Agent
	}
	if kind != "" {
		g.alerts.Note(cause, enough)
	}
}

// classify goes by the true reason first, since a limit on failures changes only the code.
func classify(r *request, refusal *Refusal) (kind alert.Kind, about string, enough int64) {
	switch reason := refusal.reason; reason {
	case "no_token", tokenExpired, "alias_expected", "alias_count":
		return "", "", 0
	case "revoked":
		return alert.Probing, "revoked_token", once
	case "no_proof", "bad_proof":
		return alert.Replay, "proof", once
	case "bad_assertion", "not_a_service":
		return alert.Probing, "assertion", once
	case "not_owner":
		return alert.Probing, "unknown_command", once
	case "too_many_pending":
		return alert.ApprovalFlood, "requests", once
	case "agent_busy":
		return alert.RateLimit, "concurrency", once
	default:
		if strings.HasPrefix(reason, "alias_") {
			return alert.Probing, "alias", once
		}
	}
	switch code := refusal.Code; {
	case r.agent == nil && (code == Unauthenticated || code == RateLimited):
		return alert.Probing, "bad_token", probes
	case code == RateLimited && refusal.rule != "":
		return alert.RateLimit, refusal.rule, once
	case code == RateLimited:
		return alert.RateLimit, "refusals", once
	case code == RequestKeyConflict:
		return alert.KeyConflict, "request", once
	case code == DuplicateSuspected:
		return alert.Replay, "request", replays
	case code == UnknownCheckpoint:
		return alert.Probing, "unknown_checkpoint", probes
	case code == Denied, code == DataFlowDenied:
		return alert.Probing, "denied", denials
	case (code == ApprovalRequired || code == AuthenticationRequired) && refusal.Command == r.id:
		return alert.ApprovalFlood, "requests", approvalAsks
	}
	return "", "", 0
}

// noteOutage counts an error if it shows that the store cannot be written.
func (g *Gate) noteOutage(err error) {
	if store.IsDown(err) {
		g.alerts.Note(alert.Unwritable, once)
	}
}

func (g *Gate) flushAlerts(ctx context.Context) error {
	return g.alerts.Flush(ctx, func(ctx context.Context, n notice.Notice) error { return g.notices.Direct(ctx, n, g.noticeSettings()) })
}
