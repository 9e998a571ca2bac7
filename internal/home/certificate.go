package home

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	"github.com/postern/postern/internal/config"
)

// Certificate loads the one that Postern serves with.
func (p Paths) Certificate(files *config.TLS) (tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(p.beside(files.Cert), p.beside(files.Key))
	if err != nil {
		err = fmt.Errorf("server.tls: %w", err)
	}
	return certificate, err
}

// beside reads a relative path from the configuration's folder.
func (p Paths) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir(), path)
}
