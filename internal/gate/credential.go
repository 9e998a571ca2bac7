package gate

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/dpop"
	"github.com/postern/postern/internal/identity"
)

// ResourceMetadata, followed by a path, tells clients how to get a token for that path (RFC 9728).
const ResourceMetadata = "/.well-known/oauth-protected-resource"

// tokenExpired is routine, and its 401 is what makes a client refresh, so no limit on failures hides it.
const tokenExpired = "token_expired"

// Holder stands for the caller across refreshes of its token. Trust it only once the caller is authenticated.
func (c *Caller) Holder() string { return identity.Holder(c.Token) }

// Proof is the DPoP proof of one HTTP request, which may come to the gate several times.
type Proof struct {
	Text, Method string
	accepted     atomic.Bool
}

// Origin is Postern's address as a client that asked for host knows it. That
// differs from ConsoleOrigin only in how loopback is spelt.
func (g *Gate) Origin(host string) string {
	origin, asked := g.ConsoleOrigin(), url.URL{Host: host}
	if own, err := url.Parse(origin); err == nil && config.IsLoopback(own.Hostname()) && config.IsLoopback(asked.Hostname()) && own.Port() == asked.Port() {
		return own.Scheme + "://" + host
	}
	return origin
}

// checkUse refuses a token of a live delegation that is not good for this request.
func (g *Gate) checkUse(ctx context.Context, r *request, a *agent) error {
	switch {
	case !r.now.Before(a.Until):
		return g.turnAway(ctx, r, a, tokenExpired, "This access token has expired. Get a new one.")
	case a.Audience != "" && !within(r.Path, a.Audience):
		return g.turnAway(ctx, r, a, "wrong_audience", "This token is only for "+a.Audience+".")
	case a.distrusted:
		return g.turnAway(ctx, r, a, "workload_changed", "The configuration of this token's workload has changed. Get a new one.")
	case a.Device == "" || r.Proof != nil && r.Proof.accepted.Load():
		return nil
	case r.Proof == nil:
		return g.turnAway(ctx, r, a, "no_proof", "This token works only with its device's key. Use `postern connect --device-key FILE`.")
	}
	err := g.identity.SpendProof(ctx, a.Delegation, r.Proof.Text, dpop.Request{Method: r.Proof.Method, URL: g.Origin(r.Host) + r.Path, Token: r.Token})
	if _, bad := errors.AsType[identity.ProofError](err); bad {
		return g.turnAway(ctx, r, a, "bad_proof", fmt.Sprintf("This token works only with its device's key, and %v.", err))
	}
	r.Proof.accepted.Store(err == nil)
	return err
}

func within(path, audience string) bool {
	rest, ok := strings.CutPrefix(path, audience)
	return ok && (rest == "" || rest[0] == '/')
}

// distrusts reports whether d is a workload's, from terms that the revision no longer has.
func distrusts(revision *config.Revision, d *identity.Delegation) bool {
	workload := revision.Workloads[d.Agent]
	return strings.HasPrefix(d.Client, config.WorkloadPrefix) && (workload == nil || workload.Client() != d.Client)
}

// challenge is the WWW-Authenticate header for a caller who is turned away.
func (g *Gate) challenge(r *request, reason string) string {
	path := url.URL{Path: ResourceMetadata}
	if within(r.Path, "/mcp") {
		path.Path += r.Path
	}
	where := fmt.Sprintf(`realm="postern", resource_metadata=%q`, g.Origin(r.Host)+path.EscapedPath())
	switch reason {
	case "no_token":
		return "Bearer " + where
	case "no_proof", "bad_proof":
		return "DPoP " + where + `, error="invalid_dpop_proof", algs="ES256 EdDSA"`
	}
	return "Bearer " + where + `, error="invalid_token"`
}
