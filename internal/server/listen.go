package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
)

type endpoint struct {
	listeners []net.Listener
	url       string
}

// listen opens the address, unless tokens would cross a network in the clear.
func listen(ctx context.Context, address string, settings config.Server, paths home.Paths) (endpoint, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return endpoint{}, fmt.Errorf("--listen takes HOST:PORT, such as %s: %w", DefaultListen, err)
	}
	if !config.IsLoopback(host) && settings.TLS == nil && !strings.HasPrefix(settings.URL, "https://") {
		return endpoint{}, fmt.Errorf("%s is not a loopback address, so it needs TLS: set server.tls, or, behind a proxy "+
			"that serves HTTPS, set server.url to the proxy's https:// address; then run `postern apply`", address)
	}
	secure, err := tlsConfig(settings, paths)
	if err != nil {
		return endpoint{}, err
	}
	var open net.ListenConfig
	first, err := open.Listen(ctx, "tcp", address)
	if err != nil {
		return endpoint{}, fmt.Errorf("%w; choose another address with --listen", err)
	}
	port := strconv.Itoa(first.Addr().(*net.TCPAddr).Port)
	at := endpoint{listeners: []net.Listener{first}, url: "http://" + net.JoinHostPort(host, port)}
	if host == "localhost" {
		// Clients try ::1 too, and whoever listened there would be sent their tokens.
		switch second, err := open.Listen(ctx, "tcp6", "[::1]:"+port); {
		case err == nil:
			at.listeners = append(at.listeners, second)
		case errors.Is(err, syscall.EADDRINUSE):
			return endpoint{}, errors.Join(err, first.Close())
		}
	}
	if secure != nil {
		at.url = "https" + strings.TrimPrefix(at.url, "http")
		for i, listener := range at.listeners {
			at.listeners[i] = tls.NewListener(listener, secure)
		}
	}
	return at, nil
}

func tlsConfig(settings config.Server, paths home.Paths) (*tls.Config, error) {
	if settings.TLS == nil {
		return nil, nil
	}
	certificate, err := paths.Certificate(settings.TLS)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}, nil
}
