package upstream

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/testenv"
)

func TestLinkEnds(t *testing.T) {
	t.Parallel()
	without := func(part string) func(*testing.T, *provider, *kit.Gateway, *visitor.Person) {
		return func(t *testing.T, _ *provider, g *kit.Gateway, _ *visitor.Person) {
			before := kit.ReadFile(t, g.Config)
			g.Write(strings.Replace(before, part, "", 1))
			g.Apply()
			g.Write(before)
			g.Apply()
		}
	}
	for name, end := range map[string]func(*testing.T, *provider, *kit.Gateway, *visitor.Person){
		"with its account":     without("me: {}, "),
		"with its service":     without(", oauth: authorization_code"),
		"disabled, connecting": disableWhileConnecting,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, g, me := linked(t)
			end(t, p, g, me)
			g.Agent("me", "coder").Call("shop_whoami", `{}`).WantCode("authentication_required")
			p.WantCalls(0)
		})
	}
}

func disableWhileConnecting(t *testing.T, p *provider, g *kit.Gateway, me *visitor.Person) {
	disable := g.Command("account", "disable", "me")
	p.with(func() { p.meanwhile = func() { _ = disable.Run() } })
	kit.Contains(t, p.link(me, "second").Body, "no longer signed in")
	g.Must("account", "enable", "me")
}

func TestKeyRotationKeepsCredentialsAndRestoreDoesNot(t *testing.T) {
	t.Parallel()
	p, g, _ := linked(t)
	token, keys := g.Token("me", "coder"), keysOf(t, g)
	g.Must("key", "rotate")
	g.Stop()
	g.Restart()
	p.with(func() { clear(p.access) })
	kit.Contains(t, g.With(token).Call("shop_whoami", `{}`).Text(), "first with")
	if after := keysOf(t, g); len(after.Key(keys.Keys[0].KeyID)) != 1 {
		t.Error("a new root key changed the key of assertions")
	}

	file := filepath.Join(t.TempDir(), "backup.db")
	g.Must("backup", file)
	g.Must("assertion", "rotate", "--now")
	published := append(keys.Keys, keysOf(t, g).Keys...)
	g.Stop()
	g.Store = testenv.Store(t)
	g.Must("restore", file)
	g.Must("resume")
	g.Start()
	g.Agent("me", "coder").Call("shop_whoami", `{}`).WantCode("authentication_required")
	p.WantCalls(1)
	restored := keysOf(t, g)
	for _, key := range published {
		if len(restored.Key(key.KeyID)) > 0 {
			t.Errorf("the key %s is back", key.KeyID)
		}
	}
	g.Must("assertion", "rotate", "--now")
	if next := keysOf(t, g).Keys; len(next) != 2 || next[0].KeyID != restored.Keys[1].KeyID {
		t.Error("rotation does not go on from the new key")
	}
}
