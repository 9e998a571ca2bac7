package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/target/native"
)

// VersionConflict refuses other content under a version that is published.
const VersionConflict Code = "version_conflict"

// A service may publish this many times at once, as when its replicas start, and then once a second.
const publishBurst = 100

// Publish keeps what a native service publishes, and returns how many versions are
// new. Nothing becomes reachable by it. The body is read only once the token is known to be good.
func (g *Gate) Publish(ctx context.Context, caller Caller, service string, body io.Reader) (added int, err error) {
	r := g.newRequest(Call{Caller: caller}, "publish")
	var publication native.Publication
	var read bool
	var unfit error
	for range maxRestarts {
		r.restart(g.state.Load())
		if err = g.admitPublisher(ctx, r, service); err == nil && !read {
			limiter, _ := g.publishing.LoadOrStore(service, rate.NewLimiter(1, publishBurst))
			if !limiter.(*rate.Limiter).Allow() {
				return 0, (&Refusal{Code: RateLimited, Message: "This service publishes too often. Nothing was published."}).retry(time.Second)
			}
			publication, unfit = readPublication(body)
			read = true
		}
		if err == nil {
			added, err = g.keepPublication(ctx, r, service, publication, unfit)
		}
		if !errors.Is(err, errStale) {
			break
		}
		if err := g.refresh(ctx, r.state); err != nil {
			return 0, g.failure(err)
		}
	}
	return added, g.failure(err)
}

func (g *Gate) admitPublisher(ctx context.Context, r *request, service string) error {
	if s := r.state.revision.Services[service]; s != nil && s.Native != nil {
		if ok, err := g.registry.Admits(ctx, service, r.Token); ok || err != nil {
			return err
		}
	}
	return g.turnAway(ctx, r, nil, "not_publisher", "This is not the publishing token of a native service of this name. An operator makes one with `postern publisher create`.")
}

func readPublication(body io.Reader) (native.Publication, error) {
	text, err := io.ReadAll(io.LimitReader(body, native.MaxRequest+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: it did not arrive whole", native.ErrInvalid)
	case len(text) > native.MaxRequest:
		return nil, fmt.Errorf("%w of %d MiB a request, so publish it in parts", native.ErrTooMuch, native.MaxRequest>>20)
	}
	return native.Parse(text)
}

// keepPublication stores a publication, or records why not, at the epoch at which its token was good.
func (g *Gate) keepPublication(ctx context.Context, r *request, service string, p native.Publication, unfit error) (added int, err error) {
	var refusal *Refusal
	err = g.store.Write(ctx, func(tx *store.Tx) (err error) {
		if tx.Epoch() != r.state.Epoch {
			return errStale
		}
		if refusal, err = nil, unfit; err == nil {
			added, err = p.Add(tx, service)
		}
		for cause, code := range map[error]Code{native.ErrInvalid: InvalidInput, native.ErrConflict: VersionConflict, native.ErrTooMuch: TooLarge} {
			if errors.Is(err, cause) {
				refusal = &Refusal{Code: code, Message: "Nothing was published, since " + err.Error() + "."}
				record := native.Record(service, nil)
				record.Outcome, record.Code = "denied", string(code)
				audit.Append(tx, record)
				return nil
			}
		}
		return err
	})
	if err == nil && refusal != nil {
		return 0, refusal
	}
	return added, err
}

// followPublications has the fleet look again at each native service that has published since stale.
func (g *Gate) followPublications(ctx context.Context, stale, next *state) (err error) {
	next.published = map[string]int{}
	for name, s := range next.revision.Services {
		if s.Native == nil {
			continue
		}
		if next.published[name], err = g.registry.Count(ctx, name); err != nil {
			return err
		}
		if next.published[name] != stale.published[name] {
			g.fleet.Recheck(name)
		}
	}
	return nil
}
