package config

import (
	"slices"
	"strings"
)

// OpenAPI is an HTTP API and the document that describes it. Values may hold ${NAME}.
type OpenAPI struct {
	Spec        string            `yaml:"spec"` // a file or a URL, read only by pin
	URL         string            `yaml:"url"`  // stands in for the document's servers, so that no document chooses where credentials go
	Headers     map[string]string `yaml:"headers" empty:"ok"`
	Credentials map[string]string `yaml:"credentials" empty:"ok"` // by security scheme
	Slashes     []string          `yaml:"allow_slashes" empty:"ok"`
}

// IsURL tells a spec that is an address from one that is a file.
func IsURL(spec string) bool { return strings.Contains(spec, "://") }

func (c *checker) openAPI(s *Service, at Key) {
	o := s.OpenAPI
	if o.Spec == "" || o.URL == "" {
		c.fail(at, "openapi needs both spec and url", "Give the document's file or address as spec, and the address that its paths are added to as url.")
		return
	}
	if c.targetURL(o.URL, s.AllowHTTP, at.At("url")); IsURL(o.Spec) {
		c.targetURL(o.Spec, s.AllowHTTP, at.At("spec"))
	}
	c.headers(o.Headers, at.At("headers"))
	for name := range o.Headers {
		if slices.Contains([]string{"content-type", "idempotency-key", "traceparent"}, strings.ToLower(name)) {
			c.fail(at.At("headers", name), "Postern sets "+name+" for each call", "Remove it.")
		}
	}
}
