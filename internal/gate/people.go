package gate

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/notice"
)

// Current returns the active revision and its epoch as the store has them now,
// for acts of people, which pass through no admit commit.
func (g *Gate) Current(ctx context.Context) (*config.Revision, int64, error) {
	s := g.state.Load()
	epoch, err := g.store.Epoch(ctx)
	for err == nil && s.Epoch < epoch {
		err = g.refresh(ctx, s)
		s = g.state.Load()
	}
	return s.revision, s.Epoch, err
}

// Listening tells the gate the address of its server.
func (g *Gate) Listening(address string) { g.address.Store(&address) }

// ConsoleOrigin is where people reach the console. It never comes from a
// request. Browsers offer passkeys to host names only, so a loopback address
// is given as localhost.
func (g *Gate) ConsoleOrigin() string {
	origin := g.state.Load().revision.Server.URL
	if address := g.address.Load(); address != nil {
		origin = cmp.Or(origin, *address)
	}
	if u, err := url.Parse(origin); err == nil && config.IsLoopback(u.Hostname()) {
		return strings.TrimSuffix(u.Scheme+"://localhost:"+u.Port(), ":")
	}
	return origin
}

// notify sends the notices that are due.
func (g *Gate) notify(ctx context.Context) error { return g.notices.Look(ctx, g.noticeSettings()) }

func (g *Gate) noticeSettings() notice.Settings {
	s := g.state.Load()
	secret := func(name string) (string, bool) {
		if value, ok := s.secrets[name]; ok {
			return value, true
		}
		return os.LookupEnv(name)
	}
	return notice.Settings{Epoch: s.Epoch, Webhooks: s.revision.Webhooks, Secret: secret, Origin: g.ConsoleOrigin()}
}
