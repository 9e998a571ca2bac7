package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/child"
	"github.com/postern/postern/internal/target/mcp"
	"github.com/postern/postern/internal/upstream"
)

// minStart is the least time that a child gets to start. A short time limit is meant for calls, not for npx.
const minStart = 30 * time.Second

// plan is one service's part of a revision, with its references expanded.
type plan struct {
	page             bool
	mcp              config.MCP
	openAPI          *config.OpenAPI
	native           bool // mcp holds its address and headers
	credentials      []string
	mayAsk, prefixes []string
	trust            trust
	oauth            *upstream.Service // nil unless Postern gets tokens for it
	instances        config.Instances
	account          string        // whose instance it is, if it is one account's
	access           target.Access // for origin.Client.With
	allowHTTP        bool
	limit            int
	discreet         bool  // it handles withheld values, which its standard error may quote
	err              error // why the service cannot be reached as configured
	timeout          time.Duration
	driftCheck       time.Duration
	slots            chan struct{}  // one token for each admitted call
	pins             map[string]pin // by exact version
}

type pin struct{ name, fingerprint string }

func (f *Fleet) plan(name string, s *config.Service, limits config.Limits) *plan {
	p := &plan{allowHTTP: s.AllowHTTP, limit: limits.Result, timeout: s.Timeout, driftCheck: limits.DriftCheck, slots: make(chan struct{}, s.Concurrency), pins: map[string]pin{}}
	p.mayAsk, p.prefixes = s.MayAsk, s.URIPrefixes
	if p.page = s.Page != nil && f.options.Pages != nil; p.page {
		return p
	}
	if s.OpenAPI != nil {
		p.openAPI, p.credentials, p.err = f.secrets.expandOpenAPI(s.OpenAPI)
	} else if p.native = s.Native != nil; p.native {
		p.mcp, p.credentials, p.err = f.secrets.expand(&config.MCP{URL: s.Native.URL, Headers: s.Native.Headers})
	} else if s.MCP == nil {
		p.err = fmt.Errorf("the service %s does not say how it is reached", name)
	} else {
		p.mcp, p.credentials, p.err = f.secrets.expand(s.MCP)
	}
	p.err = cmp.Or(p.err, f.planAccess(name, s, p))
	return p
}

func (p *plan) sameInstance(q *plan) bool {
	return reflect.DeepEqual(p.trust, q.trust) &&
		p.page == q.page && reflect.DeepEqual(p.mcp, q.mcp) && reflect.DeepEqual(p.openAPI, q.openAPI) && slices.Equal(p.mayAsk, q.mayAsk) && slices.Equal(p.prefixes, q.prefixes) &&
		p.native == q.native && p.allowHTTP == q.allowHTTP && p.limit == q.limit && fmt.Sprint(p.err) == fmt.Sprint(q.err)
}

func (p *plan) discover(ctx context.Context, t target.Target) (target.Offer, error) {
	limit := max(p.timeout, 5*time.Second)
	if p.mcp.Command != "" {
		limit = max(limit, minStart)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	offer, err := t.Discover(limited)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the service did not answer in time: %w", err)
	}
	// A definition goes into the lock file and to agents. A short password may be an ordinary word, and is left.
	for _, credential := range p.credentials {
		quoted := payload.AppendString(nil, credential)
		for i, published := range offer.Checkpoints {
			if inside := quoted[1 : len(quoted)-1]; len(credential) >= 16 && bytes.Contains(published.Definition, inside) {
				offer.Checkpoints[i].Definition = bytes.ReplaceAll(published.Definition, inside, []byte("[credential]"))
			}
		}
	}
	return offer, err
}

// open makes the target of a plan, without connecting. Every kind of service has a case here.
func (f *Fleet) open(name string, p *plan, changed func()) (target.Target, error) {
	if p.page {
		return f.options.Pages, nil
	}
	if p.native {
		return f.nativeTarget(name, p)
	}
	if p.openAPI != nil {
		return f.openAPITarget(p, changed == nil)
	}
	options := mcp.Options{Headers: p.mcp.Headers, Access: p.access, Limit: p.limit, Log: f.options.Log.With("service", name), Clean: f.secrets.text, Changed: changed}
	options.MayAsk, options.URIPrefixes = p.mayAsk, p.prefixes
	options.Discreet = func() bool {
		s := (*f.services.Load())[name] // its plan can change while the child keeps running
		return p.discreet || s != nil && s.plan.Load().discreet
	}
	var err error
	if p.mcp.Command != "" {
		options.Child, err = f.childSpec(p.folder(name), p.mcp)
		options.Child.Vet = vet(p.trust.admit, options.Child)
	} else {
		options.URL, err = serviceURL(p.mcp.URL, p.allowHTTP)
	}
	if err != nil {
		return nil, err
	}
	return mcp.New(options), nil
}

// serviceURL checks what the configuration could not, since a reference may have hidden it. No error quotes the URL.
func serviceURL(text string, allowHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("the url is not a valid http:// or https:// address")
	}
	if u.Scheme == "http" && !allowHTTP && !config.IsLoopback(u.Hostname()) {
		return nil, errors.New("the url is plain HTTP to another machine; use https, or set allow_http: true on the service")
	}
	return u, nil
}

func (f *Fleet) childSpec(name string, m config.MCP) (child.Spec, error) {
	spec := child.Spec{Command: m.Command, Args: m.Args, Env: m.Env}
	var err error
	if m.Dir == "" {
		spec.Dir, err = workFolder(name)
	} else if spec.Dir, err = Absolute(f.options.Dir, m.Dir); err == nil {
		_, err = os.Stat(spec.Dir)
	}
	if err != nil {
		return spec, fmt.Errorf("the service's working directory: %w; set dir to a folder that exists", err)
	}
	if filepath.Base(m.Command) != m.Command {
		from := f.options.Dir
		if m.Dir != "" {
			from = spec.Dir
		}
		spec.Command, err = Absolute(from, m.Command)
	}
	return spec, err
}

// Absolute gives the file that a path in a service's settings names.
func Absolute(from, path string) (string, error) {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	} else if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Abs(filepath.Join(from, path))
}

// workFolder is a folder of the service's own. A server that serves or writes to its working directory then reaches
// neither Postern's files nor the user's, and finds its own again after a restart.
func workFolder(name string) (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		dir := filepath.Join(cache, "postern", "services", name)
		if os.MkdirAll(dir, 0o700) == nil {
			return dir, nil
		}
	}
	root, err := temporary()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, name)
	return dir, os.MkdirAll(dir, 0o700)
}

// temporary stands in for the cache folder, which a system account often lacks.
var temporary = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "postern-services-") })
