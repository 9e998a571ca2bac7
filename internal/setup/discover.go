package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/config"
)

// discover readies each service and asks it what it publishes. One that fails is left out, and the rest go on.
func (s *session) discover(ctx context.Context) error {
	unfixed := make([]error, len(s.services))
	var lookups errgroup.Group
	lookups.SetLimit(8)
	for i, service := range s.services {
		lookups.Go(func() error {
			unfixed[i] = fixVersions(ctx, service.Server)
			return nil
		})
	}
	_ = lookups.Wait() // the errors are in unfixed

	var ready []string
	for i, service := range s.services {
		if unfixed[i] != nil {
			s.Say("%s has no exact version, so it may change under you; write one into its args (%s).", service.name, unfixed[i])
		}
		if service.failure = s.vet(service); service.failure != nil {
			s.Say("%s cannot be used: %s", service.name, service.failure)
		} else {
			ready = append(ready, service.name)
		}
	}
	file, err := config.Parse(render(s.services))
	if err != nil {
		return err
	}
	found := admin.Discover(ctx, s.home, file, ready, s.secrets, s.Operator)
	working := false
	for _, service := range s.services {
		if discovery, asked := found[service.name]; asked {
			service.offer, service.failure = discovery.Offer, discovery.Err
		}
		if service.failure == nil && len(service.offer.Checkpoints) == 0 {
			service.failure = errors.New("it publishes nothing")
			s.Say("%s cannot be used: %s", service.name, service.failure)
		}
		working = working || service.failure == nil
	}
	if ctx.Err() == nil && !working {
		return errors.New("no server could be used, so nothing was written; put right what is said above and run init again")
	}
	return ctx.Err()
}

// vet finds what would make `check` refuse a service, before it is started.
func (s *session) vet(one *service) error {
	if _, err := config.Parse(render([]*service{one})); err != nil {
		if problems, ok := errors.AsType[config.Problems](err); ok {
			first := problems[max(0, slices.IndexFunc(problems, func(p config.Problem) bool { return !p.Warning }))]
			return fmt.Errorf("%s. %s", first.Message, first.Remedy)
		}
		return err
	}
	for _, arg := range one.Args {
		if err := admin.Exposes(s.home.Own(nil), arg, one.Dir); err != nil {
			return fmt.Errorf("%w. %s", err, admin.OwnFilesRemedy)
		}
	}
	return nil
}
