package gate

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// agent is the holder of a token, as one state knows it.
type agent struct {
	identity.Token
	distrusted bool            // its workload is no longer configured as it was
	account    *policy.Account // nil if the revision has none of that name
	scope      *policy.CompiledScope
	opening    *evidence.Opening // its open break-glass, if any
	session    atomic.Pointer[evidence.Session]
	labels     atomic.Pointer[[]string]
}

// Authenticate checks a caller that asks for nothing yet, as in a handshake.
// It returns a warning if the token expires soon.
func (g *Gate) Authenticate(ctx context.Context, caller Caller) (warning string, err error) {
	r := g.newRequest(Call{Caller: caller}, "connect")
	if err := g.govern(ctx, r, g.current); err != nil {
		return "", err
	}
	return r.agent.Warning(r.now), nil
}

// Refuse records a request that a surface could not hand over, and returns
// the refusal to send.
func (g *Gate) Refuse(ctx context.Context, caller Caller, code Code, message string) error {
	return g.govern(ctx, g.newRequest(Call{Caller: caller}, "invoke"), func(context.Context, *request) error {
		return refuse(code, "%s", message)
	})
}

// current is the epoch check of a request that records nothing.
func (g *Gate) current(ctx context.Context, r *request) error {
	epoch, err := g.store.Epoch(ctx)
	if err == nil && epoch != r.state.Epoch {
		return errStale
	}
	return err
}

func (g *Gate) authenticate(ctx context.Context, r *request) error {
	a, err := g.agentOf(ctx, r.state, r.Token)
	switch {
	case r.Token == "":
		return g.turnAway(ctx, r, nil, "no_token", "Send a Postern token as `Authorization: Bearer`.")
	case errors.Is(err, identity.ErrNoDelegation):
		return g.turnAway(ctx, r, nil, "unknown_token", "This token is not one of Postern's.")
	case err != nil:
		return err
	case !a.Revoked.IsZero():
		return g.turnAway(ctx, r, a, "revoked", "This token was revoked.")
	case !a.Active(r.now):
		return g.turnAway(ctx, r, a, "expired", "This token has expired. Its person can keep it with `postern token renew "+a.ID+"`.")
	case a.account == nil || r.state.revision.Account(a.Account) == nil: // claims grow stale within an epoch
		return g.turnAway(ctx, r, a, "unknown_account", "This token's account is not in the active configuration, or its person must sign in to the console again.")
	}
	if err := g.checkUse(ctx, r, a); err != nil {
		return err
	}
	r.agent, r.Declared = a, cmp.Or(a.Declared, r.Declared)
	r.caller = a.caller(r.Declared, r.Surface, pathOf(a.Agent, r.Surface))
	if err := r.enterTask(); err != nil {
		return err
	}
	if err := g.join(ctx, r); err != nil {
		return err
	}
	r.breakGlass()
	return nil
}

func (g *Gate) agentOf(ctx context.Context, s *state, token string) (*agent, error) {
	if token == "" {
		return nil, identity.ErrNoDelegation
	}
	hash := identity.HashToken(token)
	return s.agent(hash, func() (identity.Token, error) { return g.identity.ByToken(ctx, hash) })
}

func (s *state) agent(hash identity.TokenHash, read func() (identity.Token, error)) (*agent, error) {
	if a, ok := s.agents.Get(hash); ok {
		return a, nil
	}
	held, err := read()
	if err != nil {
		return nil, err
	}
	a := &agent{Token: held, account: s.revision.Account(held.Account), distrusted: distrusts(s.revision, held.Delegation), opening: s.openingOf(held.ID)}
	if a.scope, err = policy.CompileScope(held.Scope); err != nil {
		return nil, err
	}
	s.agents.Add(hash, a)
	return a, nil
}

// turnAway refuses a caller without a valid token. Anyone can cause this, so
// the log takes a bounded number of such records and counts the rest. The
// limit on failures never holds up a valid token from the same address.
func (g *Gate) turnAway(ctx context.Context, r *request, known *agent, reason, message string) error {
	if err := g.current(ctx, r); err != nil {
		return err
	}
	r.recorded = true
	refusal := refuse(Unauthenticated, "%s", message).because(reason)
	refusal.Challenge = g.challenge(r, reason)
	if r.again {
		return refusal
	}
	address, _, _ := net.SplitHostPort(r.Remote)
	if r.Token != "" && reason != tokenExpired && !g.strangers.admits(address, r.state.revision.Limits.FailedAuthentications) {
		refusal = refuse(RateLimited, "Too many failed authentications from this address.").because(reason).retry(time.Minute)
	}
	budget := g.strangers.unknown
	r.entry = g.describe(r)
	if known != nil {
		if reason != tokenExpired {
			budget = g.strangers.known
		}
		r.entry.Account, r.entry.Agent, r.entry.Delegation, r.entry.Device = known.Account, known.Agent, known.ID, known.Device
	}
	if !budget.Allow() {
		g.strangers.unrecorded.Add(1)
		return refusal
	}
	r.conclude(refusal)
	r.entry.Detail = map[string]string{"address": address}
	if count := g.strangers.unrecorded.Swap(0); count > 0 {
		r.entry.Detail["unrecorded_before"] = strconv.FormatInt(count, 10)
	}
	err := g.store.Write(ctx, func(tx *store.Tx) error {
		if known != nil && tx.Epoch() != r.state.Epoch { // its account may have been erased
			return errStale
		}
		audit.Append(tx, &r.entry)
		return nil
	})
	if err != nil {
		return err
	}
	return refusal
}

// strangers bounds what callers without a valid token can cost.
type strangers struct {
	addresses      *lru.Cache[string, *rate.Limiter]
	known, unknown *rate.Limiter // audit records, apart so that noise cannot hide the use of a revoked token
	unrecorded     atomic.Int64
}

func newStrangers() *strangers {
	addresses, _ := lru.New[string, *rate.Limiter](10_000) // fails only for a size below 1
	records := func() *rate.Limiter { return rate.NewLimiter(rate.Every(30*time.Second), 100) }
	return &strangers{addresses: addresses, known: records(), unknown: records()}
}

func (s *strangers) admits(address string, perMinute int) bool {
	limiter, ok := s.addresses.Get(address)
	if !ok || limiter.Burst() != perMinute {
		limiter = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		s.addresses.Add(address, limiter)
	}
	return limiter.Allow()
}
