package fleet

import (
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/native"
	"github.com/postern/postern/internal/target/origin"
)

func (f *Fleet) nativeTarget(name string, p *plan) (target.Target, error) {
	u, err := serviceURL(p.mcp.URL, p.allowHTTP)
	if err != nil {
		return nil, err
	}
	client, err := origin.New(u, p.mcp.Headers)
	if err != nil {
		return nil, err
	}
	return &native.Target{Service: name, Registry: f.options.Registry, URL: u, Client: client.With(p.access), Limit: p.limit}, nil
}
