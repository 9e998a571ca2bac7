package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/service"
)

// With makes a new client use a service's pinned identity and its credential, and returns it.
func (c *Client) With(access target.Access) *Client {
	c.credential = access.Credential
	if pinned := access.TLS; pinned != nil && c.tls != nil {
		c.tls.RootCAs, c.tls.Certificates = pinned.RootCAs, pinned.Certificates
		c.tls.InsecureSkipVerify, c.tls.VerifyConnection = pinned.InsecureSkipVerify, pinned.VerifyConnection
	}
	return c
}

// Do sends r and reads the head of the response, which the caller must close. It follows no redirect. The error wraps
// target.ErrNotSent if no byte left. Ending ctx also ends the reading of the body.
func (c *Client) Do(ctx context.Context, r *Request) (*Response, error) {
	credential := c.credential
	if r.Call != nil && r.Call.Credential != nil {
		credential = r.Call.Credential
	}
	if credential == nil {
		return c.send(ctx, r)
	}
	authorized := *r
	for again := r.Repeatable; ; again = false {
		var err error
		if authorized.authorization, err = credential.Header(ctx); err != nil {
			return nil, target.NotSent(err)
		}
		response, err := c.send(ctx, &authorized)
		if err != nil || response.Status != http.StatusUnauthorized {
			return response, err
		}
		// Only the service says that a write did not run, so the renewed credential is for the next call.
		if credential.Rejected(authorized.authorization); !again {
			return response, nil
		}
		response.Finish()
	}
}

// appendProof appends the headers that say who is calling.
func (r *Request) appendProof(dst []byte) (_ []byte, err error) {
	if r.authorization != "" {
		dst, err = appendHeader(dst, "Authorization", r.authorization)
	}
	if r.Call != nil && r.Call.Assertion != "" && err == nil {
		dst, err = appendHeader(dst, service.AssertionHeader, r.Call.Assertion)
	}
	return dst, err
}

// unadmitted marks the failure of a certificate that the pinned authority did not issue.
func (c *Client) unadmitted(err error) error {
	if _, invalid := errors.AsType[*tls.CertificateVerificationError](err); invalid && c.tls.RootCAs != nil {
		return fmt.Errorf("%w: %w", target.ErrNotAdmitted, err)
	}
	return err
}
