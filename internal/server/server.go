// Package server puts the gate and its surfaces on a listener, and takes them
// down in order.
package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/postern/postern/internal/console"
	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/review"
	"github.com/postern/postern/internal/surface/mcp"
	"github.com/postern/postern/internal/surface/rest"
	"github.com/postern/postern/service"
)

// DefaultListen is where Postern serves unless told otherwise.
const DefaultListen = "localhost:7420"

// Options are the choices that belong to a process, not to a revision.
type Options struct {
	Listen  string
	Metrics string // where Prometheus may scrape, if anywhere
	Log     *slog.Logger
	// NoPasskey lets a click stand for a passkey, so that anything which can
	// reach the port can approve. Only `postern demo --no-passkey` and `postern dev` set it.
	NoPasskey bool
}

// Server is a running node.
type Server struct {
	gate   *gate.Gate
	desk   *review.Desk
	oauth  *oauth.Server
	http   *http.Server
	url    string
	failed chan error

	stopRevalidating func()
	stopObserving    func()
}

// Start serves the active revision of an installation.
func Start(ctx context.Context, h *home.Home, o Options) (*Server, error) {
	paceCollector()
	g, err := gate.Open(ctx, h, o.Log)
	if err != nil {
		return nil, err
	}
	stopObserving, err := observe(ctx, g, o)
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	revision, _ := g.Revision()
	at, err := listen(ctx, o.Listen, revision.Server, h.Paths)
	if err != nil {
		stopObserving()
		return nil, errors.Join(err, g.Close())
	}
	g.Listening(at.url)
	s := &Server{gate: g, desk: review.New(h, g, o.NoPasskey), url: at.url, failed: make(chan error, len(at.listeners)), stopObserving: stopObserving}
	s.http = &http.Server{
		Handler:           s.routes(h, o.Log),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	s.stopRevalidating = s.oauth.Providers.Revalidate()
	for _, listener := range at.listeners {
		go func(listener net.Listener) { s.failed <- s.http.Serve(listener) }(listener)
	}
	return s, nil
}

func (s *Server) routes(h *home.Home, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET "+service.KeysPath, s.assertionKeys)
	mcp.Register(mux, s.gate)
	rest.Register(mux, s.gate)
	s.oauth = oauth.Register(mux, h, s.gate, log)
	s.routePages(mux)
	console.Register(mux, h, s.gate, s.desk, s.oauth, log)
	return s.guard(mux)
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if err := s.gate.Ready(r.Context()); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

// URL is the address that the server listens on.
func (s *Server) URL() string { return s.url }

// Desk is where people act on this node.
func (s *Server) Desk() *review.Desk { return s.desk }

// Failed delivers the error of a listener that has stopped.
func (s *Server) Failed() <-chan error { return s.failed }

// Shutdown takes no new calls and gives those under way the time drain to finish.
// Writes that are still running then are recorded as indeterminate.
func (s *Server) Shutdown(drain time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	s.gate.Drain()
	if s.http.Shutdown(ctx) != nil {
		s.gate.Abort()
		recording, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = s.http.Shutdown(recording) // whoever is left is cut off next
	}
	s.stopRevalidating()
	s.stopObserving()
	return errors.Join(s.http.Close(), s.gate.Close())
}
