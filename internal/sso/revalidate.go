package sso

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/identity"
)

const (
	inquirers = 8
	// longestPause is also the shortest time between two rounds under usual settings, each of which moves the epoch.
	longestPause = 30 * time.Second
)

// Revalidate asks the provider about each account as it falls due, until it
// is stopped. It does not depend on calls, so static tokens are covered too.
func (c *Client) Revalidate() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.rounds(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *Client) rounds(ctx context.Context) {
	var last time.Time
	for tick := time.Tick(time.Second / 2); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if revision, _ := c.gate.Revision(); revision.SSO != nil && time.Since(last) >= pause(revision.SSO) {
			if err := c.round(ctx, revision.SSO); err != nil && ctx.Err() == nil {
				c.log.Warn("accounts could not be revalidated, and lose their rights at sso.max_age", "error", err)
			}
			last = time.Now()
		}
	}
}

func pause(settings *config.SSO) time.Duration { return min(settings.Revalidate/4, longestPause) }

func (c *Client) round(ctx context.Context, settings *config.SSO) error {
	p, err := c.provider(ctx, settings)
	if err != nil {
		return err
	}
	// A stopping node sees through what it has asked: the provider may already have replaced the refresh token.
	lasting, start := context.WithoutCancel(ctx), time.Now()
	var (
		group   errgroup.Group
		renewed atomic.Bool
	)
	for range inquirers {
		group.Go(func() (trouble error) {
			for ctx.Err() == nil && time.Since(start) < longestPause {
				q, err := c.home.Identity.NextInquiry(lasting, settings.Issuer, start)
				if q == nil || err != nil {
					return errors.Join(err, trouble)
				}
				answer, err := c.inquire(lasting, p, q)
				if answer.Vouched != nil {
					renewed.Store(true)
				}
				if err := errors.Join(err, c.home.Identity.Conclude(lasting, q, answer)); err != nil {
					trouble = err
				}
			}
			return trouble
		})
	}
	if err = group.Wait(); renewed.Load() {
		err = errors.Join(err, c.home.Identity.Announce(lasting))
	}
	return err
}

// inquire takes only invalid_grant to mean that someone has left. Anything
// else may be the provider's fault or the configuration's, and ends nothing.
func (c *Client) inquire(ctx context.Context, p *provider, q *identity.Inquiry) (identity.Answer, error) {
	answer := identity.Answer{Refresh: q.Refresh, Next: 2 * pause(p.settings)}
	refresh, err := c.home.Keys.Open(refreshContext+q.Subject, q.Refresh)
	if err != nil {
		return answer, err
	}
	tokens, err := p.oauth.TokenSource(p.context(ctx), &oauth2.Token{RefreshToken: string(refresh)}).Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.ErrorCode == "invalid_grant" {
		return identity.Answer{Left: true}, nil
	} else if err != nil {
		return answer, err
	}
	answer.Refresh = c.sealRefresh(q.Subject, tokens.RefreshToken)
	id, err := p.idToken(ctx, tokens)
	if err != nil {
		return answer, err
	}
	said, err := p.gather(ctx, q.Subject, tokens, id)
	if err != nil {
		return answer, err
	}
	vouched, err := said.account(p.settings.Claims)
	// Groups that only an ID token held would seem lost, and a layer that restricts one would miss its member.
	if err == nil && id == nil && len(q.Known.Groups) > 0 && said.find(p.settings.Claims.Groups) == nil {
		err = errors.New("the provider sent neither an ID token nor groups in the user information")
	}
	if answer.Next, answer.Unclear = p.settings.Revalidate, err != nil; answer.Unclear {
		return answer, fmt.Errorf("%s has no rights until it signs in again: %w", q.Name, err)
	}
	answer.Vouched = &vouched
	return answer, nil
}
