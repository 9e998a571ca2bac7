package gate

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/store"
)

// attend puts a call into its delegation's session. The session is cached with
// the agent, so nearly always this takes no SQL. Listing tools and asking for a
// status are not work, and keep no session alive.
func (g *Gate) attend(tx *store.Tx, r *request) (err error) {
	if r.agent == nil || r.action != "invoke" && r.action != "resume" && !r.Completion && r.watch == nil {
		return nil
	}
	limits := &r.state.revision.Limits
	if r.session = r.agent.session.Load(); !r.session.Fresh(tx.Now(), limits.SessionIdle) {
		r.session, err = evidence.Attend(tx, evidence.Session{
			Delegation: r.agent.ID, Account: r.agent.Account, Agent: r.agent.Agent,
			Expires: slices.MinFunc([]time.Time{tx.Now().Add(limits.SessionLifetime), r.agent.Expires}, time.Time.Compare),
		}, limits.SessionIdle)
	}
	if err == nil {
		r.entry.Session = r.session.ID
	}
	return err
}

// remember caches the request's session, once its commit is durable.
func (r *request) remember() {
	if r.session != nil && r.agent.session.Load() != r.session {
		r.agent.session.Store(r.session)
	}
}
