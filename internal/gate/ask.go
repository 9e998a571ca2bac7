package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target"
)

// answerWait is how long after its admission a call can still be waiting for its caller.
const answerWait = 10 * time.Minute

// Client is a caller's way to hear from a service during a call. Its functions
// are called on the goroutine that is in Invoke or Resume, and either may be nil.
type Client struct {
	Capabilities []byte // as MCP declares them, unverified
	// Ask takes an object of requests and waits for the object of their results.
	Ask      func(ctx context.Context, requests []byte) ([]byte, error)
	Log      func(params []byte)
	LogLevel string
}

// capabilityOf holds the requests that a service can make, with their names in may_ask.
var capabilityOf = map[string]string{"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

// MayBeAsked reports whether any service may ask its caller for anything.
func (g *Gate) MayBeAsked() bool {
	for _, service := range g.state.Load().revision.Services {
		if len(service.MayAsk) > 0 {
			return true
		}
	}
	return false
}

// client is the caller as its target may reach it.
func (g *Gate) client(ctx context.Context, r *request) target.Client {
	c := target.Client{Caller: r.agent.ID, Ask: func(requests []byte) ([]byte, error) { return g.ask(ctx, r, requests) }}
	if r.Client == nil {
		return c
	}
	for _, kind := range r.state.revision.Services[r.checkpoint.Service].MayAsk {
		if r.canAnswer(kind) {
			// Only what Postern declared when it listed the tools is passed on, and nothing that the caller wrote.
			modes := []byte("{}")
			for _, mode := range []string{"form", "url"} {
				if payload.Get(r.Client.Capabilities, kind, mode) != nil {
					modes = payload.Set(modes, mode, []byte("{}"))
				}
			}
			c.Capabilities = payload.Set(c.Capabilities, kind, modes)
		}
	}
	if r.Client.Log != nil {
		c.LogLevel, c.Log = r.Client.LogLevel, func(params []byte) {
			if params = g.notice(r, params); payload.Get(params, "level") != nil {
				r.Client.Log(r.fromService(params))
			}
		}
	}
	return c
}

func (r *request) canAnswer(kind string) bool {
	return r.Client != nil && r.Client.Ask != nil && !r.Completion && r.watch == nil && payload.Get(r.Client.Capabilities, kind) != nil
}

// ask puts a service's requests to the caller, and returns the results. Each way
// is decided and recorded like a call, so a revocation meanwhile stops it.
func (g *Gate) ask(ctx context.Context, r *request, requests []byte) (results []byte, err error) {
	var kinds []string
	for _, request := range payload.Members(requests) {
		method, _ := payload.String(payload.Get(request, "method"))
		kinds = append(kinds, capabilityOf[method])
	}
	slices.Sort(kinds)
	asks := strings.Join(slices.Compact(kinds), " ")
	pass := func(action string, vet func(now *request) *Refusal) error {
		var verdict *Refusal
		err := g.govern(ctx, g.anew(r, action), g.resolve, g.prepare, g.decide, func(ctx context.Context, now *request) error {
			switch need := now.decision.Require; {
			case slices.Contains(need.Rules, policy.RuleDataFlow):
				verdict = decline("data_flow", "the caller has read untrusted content and private data, so its answer may not be sent out, unless an operator sets sends: false")
			case now.checkpoint.Ref() != r.checkpoint.Ref() || need.Exceeds(r.decision.Require):
				verdict = decline("policy_changed", "the call would no longer be allowed as it was")
			default:
				verdict = vet(now)
			}
			return g.commit(ctx, now, func(tx *store.Tx) error {
				if err := prolong(tx, r); err != nil {
					return err
				}
				if now.detail("asks", asks); verdict != nil {
					return verdict
				}
				return nil
			})
		})
		if verdict != nil {
			return errors.New(verdict.Message)
		} else if err != nil {
			return fmt.Errorf("the call is no longer allowed (%s)", AsRefusal(err).Code)
		}
		return nil
	}
	var shown []byte
	if err := pass("ask", func(now *request) (refusal *Refusal) {
		shown, refusal = g.questions(ctx, now, requests)
		return refusal
	}); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithDeadline(ctx, r.now.Add(answerWait))
	defer cancel()
	go func() {
		select {
		case <-g.draining:
			cancel()
		case <-waiting.Done():
		}
	}()
	results, failure := r.Client.Ask(waiting, shown)
	if err := pass("answer", func(now *request) *Refusal {
		if failure != nil {
			return decline("unanswered", "the caller gave no answer")
		} else if found := g.scrubber(now).Inspect(results, nil); found != nil {
			refusal := decline("credential", "the caller's answer holds a credential, or the placeholder of one")
			refusal.Code = DataFlowDenied
			return refusal
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return results, nil
}

func decline(reason, format string, args ...any) *Refusal {
	return &Refusal{Code: Denied, Message: fmt.Sprintf(format, args...), reason: reason}
}
