package target

import (
	"context"
	"crypto/tls"
	"errors"
)

var (
	// ErrNotAdmitted means that the program or server is not the one that the configuration pins.
	ErrNotAdmitted = errors.New("the target is not admitted")
	// ErrNotLinked means that the account must first sign in at the service.
	ErrNotLinked = errors.New("the account is not connected to the service")
)

// Credential is what one account, or Postern itself, shows to a service.
type Credential interface {
	// Header gives the value of Authorization, renewed if need be.
	Header(ctx context.Context) (string, error)
	// Rejected notes that the service answered 401 to header, so that it is renewed before its next use.
	Rejected(header string)
}

// Access is how Postern and an HTTP service know each other. Its zero value trusts the system's authorities.
type Access struct {
	TLS        *tls.Config // the pinned authority or keys, and the client certificate
	Credential Credential  // for requests that no call causes, such as a handshake
}
