// Package console is the pages for people. It holds no authority of its own:
// a sign-in lets a person look and say no, and whatever lets an agent do more
// takes a fresh answer from a passkey.
package console

import (
	"cmp"
	"embed"
	"encoding/hex"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/passkey"
	"github.com/postern/postern/internal/review"
)

//go:embed assets templates
var files embed.FS

const (
	root       = "/console/"
	signInPath = root + "sign-in"

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

type console struct {
	home   *home.Home
	gate   *gate.Gate
	desk   *review.Desk
	people *passkey.Party
	oauth  *oauth.Server
	log    *slog.Logger

	mux   *http.ServeMux
	pages map[string]func() *template.Template
	// installation tells the cookies of two gateways on localhost apart.
	installation string
}

// Register adds the console to a node's routes.
func Register(mux *http.ServeMux, h *home.Home, g *gate.Gate, desk *review.Desk, authorization *oauth.Server, log *slog.Logger) {
	c := &console{
		home: h, gate: g, desk: desk, oauth: authorization, people: desk.People, log: log, mux: http.NewServeMux(), pages: parsePages(),
		installation: hex.EncodeToString(h.Keys.Derive("console cookie name")[:4]),
	}
	c.routes()
	mux.Handle(root, c.shield(c.mux))
	mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusSeeOther))
}

// shield applies what holds for every route. SameSite is not enough against
// forged posts: a page that an agent serves on another port is the same site.
func (c *console) shield(next http.Handler) http.Handler {
	var forgery http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Del("Access-Control-Allow-Origin") // server.origins is for calls with a token
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", openerPolicy(r))
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case forgery.Check(r) != nil:
			c.fail(&visit{Request: r, w: w}, forbidden("this form was sent from another site, so nothing was done"))
		case r.Method == http.MethodGet && c.cameByAddress(r):
			http.Redirect(w, r, c.people.Origin()+r.URL.RequestURI(), http.StatusSeeOther)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// cameByAddress reports whether a person opened 127.0.0.1, where browsers offer
// no passkeys. With a public name there is no redirect, since a proxy that
// rewrites Host would make it a loop: the page's script shows the way instead.
func (c *console) cameByAddress(r *http.Request) bool {
	return c.onLocalhost() && (&url.URL{Host: r.Host}).Hostname() != "localhost"
}

func asset(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("version") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
}

// notFound is err, or if there is none, the answer for what is absent or hidden.
func notFound(err error) error { return cmp.Or[error](err, evidence.ErrNotFound) }
