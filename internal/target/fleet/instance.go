package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/target"
)

const (
	// checkWait is how long a call waits for a service to start or to be checked again.
	checkWait = 10 * time.Second
	// slotWait is how long a call waits for one of a busy service's calls to end.
	slotWait = 2 * time.Second
)

var errRetired = errors.New("it has been stopped")

// Instance is permission to call a service once. It must be released.
type Instance struct {
	service *service
	plan    *plan
	view    *view

	credential target.Credential
	done       func()
}

// Admit finds the instance that may serve c for an account.
func (f *Fleet) Admit(ctx context.Context, c *catalog.Checkpoint, account string) (*Instance, error) {
	for {
		s := (*f.services.Load())[c.Service]
		if s == nil {
			return nil, fmt.Errorf("%w: it is not configured", ErrUnavailable)
		}
		// A new revision may replace the service meanwhile.
		if i, err := s.instance(ctx, c, account); err == nil || (*f.services.Load())[c.Service] == s {
			return i, err
		}
	}
}

func (s *service) instance(ctx context.Context, c *catalog.Checkpoint, account string) (_ *Instance, err error) {
	i := new(Instance)
	if i.service, i.credential, i.done, err = s.serving(ctx, account); err != nil {
		return nil, err
	}
	if i.view, err = i.service.admit(ctx, c); err == nil {
		i.plan = s.plan.Load()
		if err = takeSlot(ctx, i.plan.slots); err == nil {
			return i, nil
		}
		i.view.conn.release()
	}
	i.done()
	return nil, err
}

// admit waits for a check that began after every doubt raised so far, and acquires its connection if c passed.
func (s *service) admit(ctx context.Context, c *catalog.Checkpoint) (*view, error) {
	var patience <-chan time.Time
	for needed := s.doubts.Load(); ; {
		v := s.view.Load()
		if v.covers >= needed {
			if err := v.verdict(c); err != nil {
				if v.err != nil {
					s.nudge()
				}
				return nil, err
			}
			if v.conn.acquire() {
				return v, nil
			}
		}
		if patience == nil {
			patience = time.After(min(checkWait, max(s.plan.Load().timeout, slotWait)))
		}
		select {
		case <-v.replaced:
		case <-patience:
			return nil, fmt.Errorf("%w: it has not answered", ErrUnavailable)
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
		}
	}
}

// verdict leaves out why a service is down: that is for operators, and can quote a child's standard error.
func (v *view) verdict(c *catalog.Checkpoint) error {
	switch live, present := v.live[c.Key()]; {
	case errors.Is(v.err, target.ErrNotAdmitted):
		return target.ErrNotAdmitted
	case errors.Is(v.err, target.ErrNotLinked):
		return target.ErrNotLinked
	case v.err != nil:
		return ErrUnavailable
	case !present:
		return fmt.Errorf("%w: it does not offer this checkpoint now", ErrUnavailable)
	case live != c.Fingerprint:
		return ErrDrifted
	}
	return nil
}

func takeSlot(ctx context.Context, slots chan struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case slots <- struct{}{}:
		return nil
	case <-time.After(slotWait):
	case <-ctx.Done():
	}
	return ErrBusy
}

// ID names what answers for the service, for the audit log.
func (i *Instance) ID() string { return i.view.instance }

// Call sends the request at most once, within the service's time limit. If the service has changed since Admit, the
// error wraps target.ErrNotSent and the error that Admit would now give.
func (i *Instance) Call(ctx context.Context, r *target.Request) (target.Result, error) {
	r.Credential = i.credential
	result, err := i.attempt(ctx, r)
	if errors.Is(err, target.ErrStale) && errors.Is(err, target.ErrNotSent) {
		i.service.changed()
		again := *r
		again.Rechecked = true
		result, err = i.attempt(ctx, &again)
	}
	if err != nil {
		err = i.service.fleet.secrets.clean(err)
	}
	return result, err
}

func (i *Instance) attempt(ctx context.Context, r *target.Request) (target.Result, error) {
	// A notice can arrive while the decision is being committed. A retired service checks no more, and its last
	// finding stands for the calls that it had admitted, unless that is in doubt.
	s := i.service
	if now := s.view.Load(); now != i.view && now.err != errRetired || s.doubts.Load() > i.view.covers {
		v, err := s.admit(ctx, r.Checkpoint)
		if err != nil {
			return target.Result{}, target.NotSent(err)
		}
		i.view.conn.release()
		i.view = v
	}
	limited, cancel, r := timed(ctx, i.plan.timeout, r)
	defer cancel()
	result, err := i.view.conn.Call(limited, r)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = errors.Join(err, context.Cause(limited))
	}
	if err != nil && ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		s.nudge() // if it hangs for good, the check fails and it is started again
		err = fmt.Errorf("the service did not answer within its time limit of %s: %w", i.plan.timeout, err)
	}
	return result, err
}

// Release ends the permission, whether or not Call was used.
func (i *Instance) Release() {
	<-i.plan.slots
	i.done()
	i.view.conn.release()
}
