package fleet

import (
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/openapi"
)

// expandOpenAPI is expand for an HTTP API. Each of its credentials is one, whatever its scheme is called.
func (s *secrets) expandOpenAPI(o *config.OpenAPI) (*config.OpenAPI, []string, error) {
	const mark = " token" // a name that ends so is taken for a credential's
	marked := map[string]string{}
	for scheme, value := range o.Credentials {
		marked[scheme+mark] = value
	}
	m, credentials, err := s.expand(&config.MCP{Dir: o.Spec, URL: o.URL, Headers: o.Headers, Env: marked})
	out := &config.OpenAPI{Spec: m.Dir, URL: m.URL, Headers: m.Headers, Credentials: map[string]string{}, Slashes: o.Slashes}
	for scheme := range o.Credentials {
		out.Credentials[scheme] = m.Env[scheme+mark]
	}
	return out, credentials, err
}

// openAPITarget makes the target of an HTTP API. Only one that is made for pinning is told where the document is.
func (f *Fleet) openAPITarget(p *plan, pinning bool) (_ target.Target, err error) {
	o := p.openAPI
	options := openapi.Options{Headers: o.Headers, Credentials: o.Credentials, Slashes: o.Slashes, Access: p.access, Limit: p.limit}
	if options.URL, err = serviceURL(o.URL, p.allowHTTP); err != nil {
		return nil, err
	}
	if pinning && config.IsURL(o.Spec) {
		options.Spec, err = serviceURL(o.Spec, p.allowHTTP)
	} else if pinning {
		var name string
		name, err = Absolute(f.options.Dir, o.Spec)
		options.Spec = openapi.FileURL(name)
	}
	if err != nil {
		return nil, err
	}
	return openapi.New(options)
}
