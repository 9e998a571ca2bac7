package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
	"github.com/postern/postern/internal/spelling"
)

// Askable are the client capabilities that a service's may_ask can list.
var Askable = []string{"elicitation", "sampling", "roots"}

// checkMCP checks the keys that only an MCP service has.
func (s *Service) checkMCP(c *checker, at Key) {
	for _, key := range []string{"may_ask", "uri_prefixes"} {
		if s.MCP == nil && c.file.Has(at.At(key)...) {
			c.fail(at.At(key), key+" has no effect without mcp", "Remove it.")
		}
	}
	for i, kind := range s.MayAsk {
		if !slices.Contains(Askable, kind) {
			c.fail(at.At("may_ask", i), fmt.Sprintf("a service cannot ask for %q", kind), spelling.Choose(kind, Askable))
		}
	}
	for i, prefix := range s.URIPrefixes {
		if _, err := resource.FromURI("service", prefix, nil); err != nil || strings.ContainsAny(prefix, "{}*") {
			c.fail(at.At("uri_prefixes", i), fmt.Sprintf("%q is not the start of a URI", prefix), `Write it as "notes://" or "file:///srv/docs/", with no wildcard.`)
		}
	}
}
