// Package dev runs a throwaway gateway for the author of a page, and pins the page again whenever it changes.
package dev

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/setup"
	"github.com/postern/postern/internal/setup/clientfile"
	"github.com/postern/postern/internal/target/page"
	"github.com/postern/postern/web"
)

const configuration = `accounts: {me: {}}
services:
  %q:
    page: {origins: %s}
    checkpoints: %s
expose: [{checkpoints: ["*"], via: [mcp, http]}]
entitle: [{to: ["account:me"], checkpoints: ["*"]}]
`

// Options say what to serve, and where.
type Options struct {
	Origins  []string
	Service  string
	Listen   string
	Manifest string // where to write what the page declares, if anywhere
	Out      io.Writer
	Log      *slog.Logger
}

// Run serves until ctx ends. Whatever a page says is pinned unseen, and a click approves, so it takes only pages of this machine.
func Run(ctx context.Context, o Options) (err error) {
	for i, origin := range o.Origins {
		u, err := url.Parse(origin)
		if err != nil || !config.IsLoopback(u.Hostname()) {
			return fmt.Errorf("%q is not a page on this machine, such as http://localhost:3000; any other belongs in postern.yaml", origin)
		}
		o.Origins[i] = u.Scheme + "://" + u.Host
	}
	h, discard, err := home.Scratch(ctx, "dev")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, discard()) }()
	quiet := admin.Operator{Name: "dev", Out: io.Discard}
	if err := errors.Join(o.configure(h, &page.Manifest{}), admin.Apply(ctx, h, quiet)); err != nil {
		return err
	}
	gateway, err := server.Start(ctx, h, server.Options{Listen: o.Listen, Log: o.Log, NoPasskey: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.Shutdown(5*time.Second)) }()
	_, token, err := h.Identity.Delegate(ctx, identity.Terms{Account: "me", Agent: "dev"}, quiet.Name)
	if err != nil {
		return err
	}
	client, err := setup.Connection(&clientfile.File{Client: clientfile.Other}, gateway.URL()+"/mcp", token)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(o.Out, "Add this to your page, open it and press Connect:\n\n%s\n\nGive your MCP client:\n\n%s\n\n"+
		"A click approves here, with no passkey. Ctrl-C ends this and removes its store.\n", web.Tag(gateway.URL()), client)
	var pinned []byte
	for tick := time.Tick(page.LookEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-gateway.Failed():
			return err
		case <-tick:
		}
		if manifest, _, err := page.Capture(ctx, h.Store, h.Keys, o.Service); err == nil && !bytes.Equal(manifest, pinned) {
			pinned = manifest
			if err := o.pin(ctx, h, manifest); err != nil {
				admin.Operator{Out: o.Out}.Say("\nThe page is not pinned as it is now: %s", err)
			}
		}
	}
}

func (o Options) pin(ctx context.Context, h *home.Home, raw jsontext.Value) error {
	m, err := page.ParseManifest(raw)
	if err != nil {
		return err
	}
	var changes bytes.Buffer
	quiet := admin.Operator{Name: "dev", Out: &changes}
	if err := errors.Join(o.configure(h, m), admin.Pin(ctx, h, "*", quiet)); err != nil {
		_, _ = changes.WriteTo(o.Out)
		return err
	}
	if err := admin.Apply(ctx, h, quiet); err != nil {
		return err
	}
	if o.Manifest != "" {
		file := raw.Clone()
		if err := errors.Join(file.Indent(jsontext.WithIndent("  ")), os.WriteFile(o.Manifest, append(file, '\n'), 0o644)); err != nil { //nolint:gosec // it is source
			return err
		}
	}
	author := admin.Operator{Out: o.Out}
	author.Say("\nPinned the page as it is now.")
	for _, c := range m.Capabilities {
		if c.Output == nil {
			author.Say("  %s lists no output. Its whole result is shown here; in postern.yaml that takes output: {result: all}.", c.Name)
		}
	}
	return nil
}

// configure writes the author's own choices as the operator's, or pin would keep a capability as risky as it once was.
func (o Options) configure(h *home.Home, m *page.Manifest) error {
	checkpoints, published := map[string]catalog.Settings{}, m.Published()
	for i, c := range m.Capabilities {
		proposal := catalog.Propose(published[len(published)-len(m.Capabilities)+i])
		settings := catalog.Settings{Effect: proposal.Effect, Risk: proposal.Risk}
		if c.Output == nil {
			settings.Output = proposal.Output
			settings.Output["result"], settings.Output["error"] = "all", disclosure.Fields{"message": "show"}
		}
		checkpoints[c.Name] = settings
	}
	origins, err1 := json.Marshal(o.Origins)
	settings, err2 := json.Marshal(checkpoints, json.Deterministic(true))
	return errors.Join(err1, err2, os.WriteFile(h.Config, fmt.Appendf(nil, configuration, o.Service, origins, settings), 0o600))
}
