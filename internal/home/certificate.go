package home

import (
	"crypto/tls"
	"fmt"

	"github.com/postern/postern/internal/config"
)

// Certificate loads the one that Postern serves with.
func (p Paths) Certificate(files *config.TLS) (tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(p.Beside(files.Cert), p.Beside(files.Key))
	if err != nil {
		err = fmt.Errorf("server.tls: %w", err)
	}
	return certificate, err
}
