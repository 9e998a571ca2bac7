package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/postern/postern/internal/config"
)

type endpoint struct {
	listeners []net.Listener
	url       string
}

// listen opens the address, unless tokens would cross a network in the clear.
func listen(ctx context.Context, address string, settings config.Server, dir string) (endpoint, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return endpoint{}, fmt.Errorf("--listen takes HOST:PORT, such as %s: %w", DefaultListen, err)
	}
	if !config.IsLoopback(host) && settings.TLS == nil && !strings.HasPrefix(settings.URL, "https://") {
		return endpoint{}, fmt.Errorf("%s is not a loopback address, so it needs TLS: set server.tls, or, behind a proxy "+
			"that serves HTTPS, set server.url to the proxy's https:// address; then run `postern apply`", address)
	}
	secure, err := tlsConfig(settings, dir)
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

func tlsConfig(settings config.Server, dir string) (*tls.Config, error) {
	if settings.TLS == nil {
		return nil, nil
	}
	beside := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	certificate, err := tls.LoadX509KeyPair(beside(settings.TLS.Cert), beside(settings.TLS.Key))
	if err != nil {
		return nil, fmt.Errorf("server.tls: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}, nil
}
