package oauth

import (
	"context"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
	"golang.org/x/time/rate"
)

// How fast a node gives tokens to one delegation or workload. Each adds a row and
// an audit record, and no rate limit of the policy counts it.
const (
	tokenBurst     = 300
	tokenPerSecond = 10
	tokenWait      = 5 * time.Second
)

type paces struct {
	byHolder *lru.Cache[string, *rate.Limiter]
}

func newPaces() paces {
	byHolder, _ := lru.New[string, *rate.Limiter](10_000) // fails only for a size below 1
	return paces{byHolder}
}

// await slows a holder down before it refuses. Whoever stole a refresh token can
// ask only once at a time, so cannot crowd out the use that gives them away.
func (p paces) await(ctx context.Context, holder string) error {
	p.byHolder.ContainsOrAdd(holder, rate.NewLimiter(tokenPerSecond, tokenBurst))
	ctx, cancel := context.WithTimeout(ctx, tokenWait)
	defer cancel()
	if limiter, ok := p.byHolder.Get(holder); ok && limiter.Wait(ctx) != nil {
		return op.NewStatusError(oidc.ErrSlowDown().WithDescription("too many tokens are being asked for; keep each until it expires"), http.StatusTooManyRequests)
	}
	return nil
}
