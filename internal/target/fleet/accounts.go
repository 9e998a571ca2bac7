package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/target"
)

// accounts are the instances of a service that has one for each account. The service itself then runs none.
type accounts struct {
	ctx  context.Context // ends when the service is retired
	mu   sync.Mutex
	byID map[string]*own
}

// own is one account's instance.
type own struct {
	*service
	link  string // the sign-in that its session began under
	calls int
	used  time.Time
}

// safeID keeps an account's name from being read as a flag, a path or a shell's syntax.
var safeID = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+:~-]*$`)

// as returns the plan of one account's instance.
func (p *plan) as(account string) *plan {
	q := *p
	if q.account = account; p.oauth != nil {
		q.access.Credential = p.oauth.For(account)
	}
	if p.err == nil && p.mcp.NamesAccount() && !safeID.MatchString(account) {
		q.err = errors.New("the account's name has characters that cannot be put in for " + config.AccountID)
	}
	put := strings.NewReplacer(config.AccountID, account).Replace
	q.mcp.Dir, q.mcp.Args, q.mcp.Env, q.mcp.Headers = put(p.mcp.Dir), slices.Clone(p.mcp.Args), maps.Clone(p.mcp.Env), maps.Clone(p.mcp.Headers)
	for i, arg := range q.mcp.Args {
		q.mcp.Args[i] = put(arg)
	}
	for _, values := range []map[string]string{q.mcp.Env, q.mcp.Headers} {
		for name, value := range values {
			values[name] = put(value)
		}
	}
	return &q
}

// folder names a child's own working folder, which no other account's child shares.
func (p *plan) folder(service string) string {
	if p.account == "" {
		return service
	}
	return fmt.Sprintf("%s@%.8x", service, sha256.Sum256([]byte(p.account)))
}

// serving gives the supervisor and the credential of an account's call. Done must be called when the call is over.
func (s *service) serving(ctx context.Context, account string) (_ *service, credential target.Credential, done func(), err error) {
	credential, link, err := s.credential(ctx, account)
	a := s.accounts
	if a == nil {
		return s, credential, func() {}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if o := a.byID[account]; o != nil && (errors.Is(err, target.ErrNotLinked) || err == nil && o.link != link) {
		a.remove(account)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	o := a.byID[account]
	if p := s.plan.Load(); o == nil {
		if a.ctx.Err() != nil {
			return nil, nil, nil, ErrUnavailable
		} else if len(a.byID) >= p.instances.Max && !a.evict() {
			return nil, nil, nil, ErrBusy
		}
		o = &own{service: s.fleet.startUnder(a.ctx, s.name, p.as(account)), link: link}
		a.byID[account] = o
	}
	o.calls++
	return o.service, credential, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		o.calls--
		o.used = time.Now()
	}, nil
}

func (a *accounts) remove(account string) {
	a.byID[account].retire()
	delete(a.byID, account)
}

// evict stops the instance that has been idle longest, if any is idle.
func (a *accounts) evict() bool {
	var oldest *own
	for _, o := range a.byID {
		if o.calls == 0 && (oldest == nil || o.used.Before(oldest.used)) {
			oldest = o
		}
	}
	if oldest != nil {
		a.remove(oldest.plan.Load().account)
	}
	return oldest != nil
}

// each visits the running instances, if the service has one for each account.
func (a *accounts) each(visit func(account string, o *own)) {
	if a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		for account, o := range a.byID {
			visit(account, o)
		}
	}
}

// reap stands in for the supervisor: it stops idle instances until the service is retired.
func (s *service) reap(ctx context.Context) {
	s.publish(&view{err: s.plan.Load().err, instance: "one for each account", covers: ^uint64(0), replaced: make(chan struct{})})
	for wait(ctx, time.Second, nil) {
		s.accounts.each(func(account string, o *own) {
			if o.calls == 0 && time.Since(o.used) > s.plan.Load().instances.Idle {
				s.accounts.remove(account)
			}
		})
	}
}

// drifted lists the versions that differ from their pin in any account's instance.
func (a *accounts) drifted(pins map[string]pin) (refs []string) {
	a.each(func(_ string, o *own) {
		live := o.view.Load().live
		for ref, pin := range pins {
			if fingerprint, present := live[pin.name]; present && fingerprint != pin.fingerprint {
				refs = append(refs, ref)
			}
		}
	})
	slices.Sort(refs)
	return slices.Compact(refs)
}

// listing gives the supervisor whose resources an account sees, or nil. It starts an instance only for a caller who waits.
func (s *service) listing(ctx context.Context, account string) (found *service) {
	if s == nil || s.accounts == nil {
		return s
	} else if ctx.Err() == nil {
		if _, _, done, err := s.serving(ctx, account); err == nil {
			done()
		}
	}
	s.accounts.mu.Lock()
	defer s.accounts.mu.Unlock()
	if o := s.accounts.byID[account]; o != nil {
		found = o.service
	}
	return found
}
