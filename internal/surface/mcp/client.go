package mcp

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
	"github.com/postern/postern/service"
)

const (
	lastWithBatches = "2025-03-26"
	maxCapability   = 128
	maxSession      = 2 << 10
)

// client is what the sender says of itself. None of it is verified.
type client struct {
	era          era
	capabilities []byte // a JSON object, or nil
}

// newSession makes an Mcp-Session-Id that holds what initialize declared, so
// that no node has to remember it. It grants nothing and needs no signature: a
// client that edits it could have declared the same. Its random part keeps the
// request ids of two clients with one token apart.
func newSession(params []byte) string {
	name, _ := payload.String(payload.Get(params, "clientInfo", "name"))
	declared := surface.Member([]byte{'{'}, "name", surface.Declared(name))
	for _, capability := range []string{"elicitation", "sampling", "roots"} {
		if value := payload.Get(params, "capabilities", capability); value != nil {
			if len(value) > maxCapability {
				value = []byte("{}")
			}
			declared = append(surface.Name(declared, capability), value...)
		}
	}
	return rand.Text() + "." + base64.RawURLEncoding.EncodeToString(append(declared, '}'))
}

// readSession takes in what newSession wrote. Any other id declares nothing.
func (x *exchange) readSession() {
	_, encoded, _ := strings.Cut(x.r.Header.Get(mcpwire.HeaderSession), ".")
	if encoded == "" || len(encoded) > maxSession {
		return
	}
	if declared, err := base64.RawURLEncoding.DecodeString(encoded); err == nil && payload.Check(declared) == nil {
		x.client.capabilities = declared
		x.declare(declared)
	}
}

func (x *exchange) declare(info []byte) {
	if name, _ := payload.String(payload.Get(info, "name")); name != "" {
		x.caller.Declared = surface.Declared(name)
	}
}

// identify finds the request's era and what it declares, and checks that its
// headers agree with its body. If it is false, it has answered.
func (x *exchange) identify() bool {
	var version, info []byte
	for name, value := range payload.Members(x.meta) {
		switch string(name) {
		case mcpwire.MetaProtocolVersion:
			version = value
		case mcpwire.MetaClientInfo:
			info = value
		case mcpwire.MetaClientCapabilities:
			x.client.capabilities = value
		case service.AssertionMeta:
			x.caller.Assertion, _ = payload.String(value) // a service gets nowhere without one
		case "traceparent":
			if parent, _ := payload.String(value); parent != "" {
				x.caller.Traceparent = parent
			}
		}
	}
	x.declare(info)
	inBody, _ := payload.String(version)
	inHeader := x.r.Header.Get(mcpwire.HeaderVersion)
	// A client that falls back from server/discover may leave the newer header on initialize.
	opening := x.Method == "initialize" && version == nil
	x.client.era = legacy
	if !opening && (mcpwire.IsModern(inHeader) || mcpwire.IsModern(inBody)) {
		x.client.era = modern
	} else {
		x.readSession()
	}

	switch {
	case opening:
		return true
	case inBody != "" && (x.client.era == modern || inHeader != "") && !x.agrees(mcpwire.HeaderVersion, inBody):
		return false
	case inHeader != "" && !mcpwire.Supported(inHeader):
		data := surface.Member([]byte(`{"supported":`+supportedVersions), "requested", surface.Declared(inHeader))
		x.reject(mcpwire.CodeUnsupportedVersion, "Unsupported protocol version. Postern speaks "+strings.Join(mcpwire.Versions, ", ")+".", append(data, '}'))
		return false
	case x.client.era == modern && (inBody == "" || !isObject(x.client.capabilities)):
		x.reject(mcpwire.CodeInvalidParams, "params._meta needs "+mcpwire.MetaProtocolVersion+" and "+mcpwire.MetaClientCapabilities+".", nil)
		return false
	}
	return x.mirrors(mcpwire.HeaderMethod, x.Method)
}

// mirrors checks a header that the newer era requires. An older client need not
// send it, but a proxy may have routed by it, so it must not lie.
func (x *exchange) mirrors(header, want string) bool {
	return x.client.era == legacy && x.r.Header[header] == nil || x.agrees(header, want)
}

func (x *exchange) agrees(header, want string) bool {
	if values := x.r.Header[header]; len(values) == 1 {
		got, ok := values[0], true
		if header == mcpwire.HeaderName {
			got, ok = mcpwire.DecodeHeader(got)
		}
		if ok && got == want {
			return true
		}
	}
	x.reject(mcpwire.CodeHeaderMismatch, mismatch(header), nil)
	return false
}

func mismatch(header string) string {
	return fmt.Sprintf("The %s header is missing or does not match the body.", header)
}

func isObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }
