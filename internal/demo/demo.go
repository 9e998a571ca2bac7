// Package demo runs the real gateway in a throwaway folder, with a sample shop behind it and a scripted agent before it.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/setup"
	"github.com/postern/postern/internal/setup/clientfile"
)

//go:embed postern.yaml
var configuration string

const actor = "demo"

// Options say how the demo runs.
type Options struct {
	Once      bool // end after the tour
	NoPasskey bool // let a click approve
	Listen    string
	Out       io.Writer
	Log       *slog.Logger
}

// Run gives the tour and then serves until ctx ends. It leaves nothing behind, and touches no other installation.
func Run(ctx context.Context, o Options) (err error) {
	h, discard, err := home.Scratch(ctx, "demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, discard()) }()

	t := &tour{out: o.Out, home: h, shop: newShop()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	shopServer := &http.Server{Handler: t.shop, ReadHeaderTimeout: time.Minute}
	go func() { _ = shopServer.Serve(listener) }() // if it fails, so does the tour
	defer func() { err = errors.Join(err, shopServer.Close()) }()

	deskListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = deskListener.Close() }() // its server has closed it, if that was started
	t.desk = "http://" + deskListener.Addr().String()

	if err := t.configure(ctx, "http://"+listener.Addr().String()+"/mcp"); err != nil {
		return err
	}

	gateway, err := server.Start(ctx, t.home, server.Options{Listen: o.Listen, Log: o.Log, NoPasskey: o.NoPasskey})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.Shutdown(5*time.Second)) }()
	t.endpoint = gateway.URL() + "/mcp"
	if t.agent, err = t.newAgent(ctx, "support-agent"); err != nil {
		return err
	}

	t.say("Postern stands at %s, between a scripted agent and a sample shop.", gateway.URL())
	if err := t.run(ctx); err != nil {
		return err
	}
	if o.Once {
		t.say("\nThe paused refund never ran. To approve one yourself, run `postern demo` without --once.")
		t.say("To put your own MCP servers behind Postern, run `postern init`.")
		return nil
	}
	if err := t.invite(ctx); err != nil {
		return err
	}
	if err := t.askPerson(ctx, gateway.Desk().People.Origin(), o.NoPasskey); err != nil {
		return err
	}
	defer t.openDesk(ctx, deskListener, gateway.URL())()
	t.say("Still serving. Ctrl-C ends the demo and removes its folder.")
	if err := t.resumeWhenDecided(ctx); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-gateway.Failed():
		return err
	}
}

// configure does what an operator would: write the file, keep the shop's credential, pin and apply.
func (t *tour) configure(ctx context.Context, shopURL string) error {
	file := strings.NewReplacer("SHOP_URL", shopURL, "DESK_URL", t.desk).Replace(configuration)
	if err := errors.Join(os.WriteFile(t.home.Config, []byte(file), 0o600), t.writeManifest()); err != nil {
		return err
	}
	if err := t.home.Secrets.Set(ctx, "SHOP_TOKEN", t.shop.token, actor); err != nil {
		return err
	}
	operator := admin.Operator{Name: actor, Out: io.Discard}
	if err := admin.Pin(ctx, t.home, "*", operator); err != nil {
		return err
	}
	return admin.Apply(ctx, t.home, operator)
}

// invite says how to connect a real client.
func (t *tour) invite(ctx context.Context) error {
	visitor, err := t.newAgent(ctx, "your-agent")
	if err != nil {
		return err
	}
	lines, err := setup.Connection(&clientfile.File{Client: clientfile.Other}, visitor.endpoint, visitor.token)
	if err != nil {
		return err
	}
	t.say("\nTo try it with your own MCP client:\n\n%s\n\nTo look around, in another terminal:\n", lines)
	t.say("   postern --config %q --store %q audit list\n", t.home.Config, t.home.Paths.Store)
	return nil
}

// newAgent gives an agent a delegation from the account "me".
func (t *tour) newAgent(ctx context.Context, name string) (agent, error) {
	_, token, err := t.home.Identity.Delegate(ctx, identity.Terms{Account: "me", Agent: name}, actor)
	return agent{t.endpoint, token}, err
}
