// Package surface holds what the ways in have in common: reading a request
// without trusting it, and writing replies. Surfaces translate; only the gate decides.
package surface

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/service"
)

const (
	// unproven is the most that is read before the caller is known. Up to it,
	// the gate's own authentication of the call is the only one.
	unproven = 128 << 10
	// envelope is the room that a request has around its input.
	envelope = 64 << 10
	// Drain is the most of a refused body that is read and thrown away. Many
	// clients report a broken connection, not the reply, if they cannot finish sending.
	Drain = 64 << 20

	maxDeclared = 128
)

// Caller gathers what the headers say of the sender.
func Caller(r *http.Request, surface string) gate.Caller {
	caller := gate.Caller{
		Remote:      r.RemoteAddr,
		Surface:     surface,
		Declared:    Declared(r.Header.Get("Postern-Client")),
		Assertion:   r.Header.Get(service.AssertionHeader),
		Traceparent: r.Header.Get("Traceparent"),
		Task:        r.PathValue("task"),
		Host:        r.Host,
		Path:        r.URL.Path,
	}
	// Of two credentials, a proxy in front may have judged the other.
	if values := r.Header["Authorization"]; len(values) == 1 {
		switch scheme, token, _ := strings.Cut(values[0], " "); {
		case strings.EqualFold(scheme, "Bearer"):
			caller.Token = strings.TrimSpace(token)
		case strings.EqualFold(scheme, "DPoP"):
			// Two proofs, joined, are none.
			caller.Token, caller.Proof = strings.TrimSpace(token), &gate.Proof{Text: strings.Join(r.Header.Values("DPoP"), ","), Method: r.Method}
		}
	}
	return caller
}

// Declared makes the name that a client gives itself fit to be recorded.
func Declared(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxDeclared)], "")
}

// ReadBody reads a request's body, or gives the gate's refusal of it. With a
// refusal it returns what it has read. The body is not pooled: parsed input
// points into it, and a write outlives a caller who hangs up.
func ReadBody(r *http.Request, g *gate.Gate, caller gate.Caller) ([]byte, *gate.Refusal) {
	var body []byte
	var err error
	size := r.ContentLength
	if size < 0 {
		if body, err = io.ReadAll(io.LimitReader(r.Body, unproven+1)); len(body) <= unproven {
			size = int64(len(body))
		}
	}
	if size < 0 || size > unproven {
		if _, err := g.Authenticate(r.Context(), caller); err != nil {
			return body, gate.AsRefusal(err)
		}
	}
	limit := int64(g.InputLimit() + envelope)
	switch {
	case err != nil || size > limit:
	case size < 0:
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), r.Body), limit+1))
		size = int64(len(body))
	case r.ContentLength > 0:
		body = make([]byte, size)
		_, err = io.ReadFull(r.Body, body)
	}
	switch {
	case size > limit:
		return body, Refuse(r, g, caller, gate.TooLarge, fmt.Sprintf("The input is larger than the limit of %d bytes. Send it in smaller parts.", g.InputLimit()))
	case err != nil:
		return nil, Refuse(r, g, caller, gate.InvalidInput, "The request's body did not arrive whole.")
	}
	return bytes.TrimPrefix(body, []byte(mcpwire.BOM)), nil
}

// Refuse has the gate audit a request that cannot be handed to it. An unknown
// caller gets unauthenticated, whatever else was wrong.
func Refuse(r *http.Request, g *gate.Gate, caller gate.Caller, code gate.Code, message string) *gate.Refusal {
	return gate.AsRefusal(g.Refuse(r.Context(), caller, code, message))
}

// Input is what the gate is given for a member that may be absent or null.
func Input(raw []byte) []byte {
	if string(raw) == "null" {
		return nil
	}
	return raw
}
