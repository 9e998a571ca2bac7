package gate

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/fleet"
)

// reserve takes a place at an admitted instance of the service. Finding none
// is no refusal yet, since a replay needs no target.
func (g *Gate) reserve(ctx context.Context, r *request) error {
	if r.readsResult() {
		return nil
	}
	if refusal := g.findTab(ctx, r); refusal != nil {
		r.unready = refusal
		return nil
	}
	name := r.checkpoint.Service
	// An agent gets three quarters of a service at most, which leaves room for others.
	share := (r.state.revision.Services[name].Concurrency*3 + 3) / 4
	err := fleet.ErrBusy
	if g.enter(ctx, r, name, share) {
		r.instance, err = g.fleet.Admit(ctx, r.checkpoint, r.agent.Account)
	}
	switch {
	case err == nil:
		r.held = append(r.held, r.instance.Release)
	case errors.Is(err, fleet.ErrDrifted) && r.checkpoint.Retired:
		r.unready = refuse(TargetNotAdmitted, "The service no longer serves %s. An operator must move this task to the current version.", r.checkpoint.Ref()).because("drift")
	case errors.Is(err, fleet.ErrDrifted):
		r.unready = refuse(TargetNotAdmitted, "%s no longer matches its pin. An operator must review it with `postern pin`.", r.checkpoint.Ref()).because("drift")
	case errors.Is(err, target.ErrNotAdmitted):
		r.unready = refuse(TargetNotAdmitted, "The program or server behind %s is not the one that is pinned. An operator must look into it.", name).because("wrong_target")
	case errors.Is(err, target.ErrNotLinked):
		r.unready = g.askToConnect(r)
	case errors.Is(err, fleet.ErrBusy):
		r.unready = refuse(Unavailable, "%s has too many calls running. Try again shortly.", name).because("service_busy").retry(time.Second)
	default:
		r.unready = refuse(TargetUnavailable, "%s is not available right now. Try again later.", r.checkpoint.Ref()).retry(time.Second)
	}
	return nil
}
