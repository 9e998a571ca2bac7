// Package openapi calls an HTTP API that a document describes. The document is read only to pin: each call is made
// from its pinned binding, so a document that changes, or cannot be read, changes nothing until the next pin.
package openapi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/operation"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

// Options say how a service is reached. References in them are already expanded.
type Options struct {
	Spec        *url.URL // the document, as a file: URL if it is on disk; nil when serving
	URL         *url.URL // to which each operation's path is added
	Headers     map[string]string
	Credentials map[string]string // by security scheme
	Slashes     []string
	Access      target.Access
	Limit       int // on a result, in bytes
}

// Target is one HTTP API.
type Target struct {
	options Options
	client  *origin.Client
	base    string          // the URL's path, without a slash at its end
	fixed   map[string]bool // the headers that every request has, by operation.HeaderKey
}

// New returns a target without connecting.
func New(options Options) (*Target, error) {
	client, err := origin.New(options.URL, options.Headers)
	if err != nil {
		return nil, err
	}
	t := &Target{options: options, client: client.With(options.Access), base: strings.TrimRight(options.URL.EscapedPath(), "/")}
	t.fixed = map[string]bool{"authorization": options.URL.User != nil || options.Access.Credential != nil}
	for name := range options.Headers {
		t.fixed[operation.HeaderKey(name)] = true
	}
	return t, nil
}

// Close closes the connections.
func (t *Target) Close() error {
	t.client.Close()
	return nil
}

// Call sends one request, and follows no redirect: that would reach a resource on which nobody has decided.
func (t *Target) Call(ctx context.Context, call *target.Request) (target.Result, error) {
	request, err := t.request(call)
	if err != nil {
		return target.Result{}, target.NotSent(err)
	}
	response, err := t.client.Do(ctx, request)
	if err != nil {
		return target.Result{}, err
	}
	defer response.Close()
	return result(response, call.Checkpoint.Writes(), t.options.Limit)
}

func (t *Target) request(call *target.Request) (*origin.Request, error) {
	binding := call.Checkpoint.Request()
	if binding == nil {
		return nil, errors.New("the checkpoint was not pinned from an OpenAPI document; run `postern pin`")
	}
	r, err := binding.Build(call.Input)
	if err != nil {
		return nil, err
	}
	t.authorize(r, binding.Security, call.Credential != nil)
	if len(r.Cookies) > 0 {
		r.Header = append(r.Header, "Cookie", strings.Join(r.Cookies, "; "))
	}
	r.Header = append(r.Header, "Idempotency-Key", call.Command, "traceparent", call.Traceparent)
	out := &origin.Request{Method: r.Method, Path: t.base + r.Path, Body: r.Body, Repeatable: !call.Checkpoint.Writes(), Call: call}
	for header := range slices.Chunk(r.Header, 2) {
		if name := operation.HeaderKey(header[0]); !t.fixed[name] {
			out.Header = append(out.Header, header...)
		} else if name != "accept" { // dropping it would send something other than what was decided on
			return nil, fmt.Errorf("the header %s is set both by the call and in headers; remove it there, or run `postern pin`", header[0])
		}
	}
	if query := t.options.URL.RawQuery; query != "" {
		given, _ := url.ParseQuery(strings.Join(r.Query, "&")) // it was escaped here
		for name := range t.options.URL.Query() {
			if given.Has(name) {
				return nil, fmt.Errorf("the query parameter %s is set both by the call and in url; remove it there, or run `postern pin`", name)
			}
		}
		r.Query = append(r.Query, query)
	}
	if len(r.Query) > 0 {
		out.Path += "?" + strings.Join(r.Query, "&")
	}
	return out, nil
}

// authorize adds the first set of credentials that is complete. With none the call goes out bare, and the service decides.
func (t *Target) authorize(r *operation.Request, alternatives [][]operation.Credential, ownAccount bool) {
	supplied := func(c operation.Credential) bool {
		name := operation.HeaderKey(c.Name)
		return c.In == "header" && (t.fixed[name] || ownAccount && name == "authorization")
	}
	for _, all := range alternatives {
		if slices.ContainsFunc(all, func(c operation.Credential) bool { return t.options.Credentials[c.Scheme] == "" && !supplied(c) }) {
			continue
		}
		for _, c := range all {
			switch value := strings.TrimSpace(t.options.Credentials[c.Scheme]); {
			case supplied(c):
			case c.In == "query":
				r.Query = append(r.Query, operation.Escape(c.Name)+"="+operation.Escape(value))
			case c.In == "cookie":
				r.Cookies = append(r.Cookies, c.Name+"="+value)
			case c.Prefix == operation.Basic:
				r.Header = append(r.Header, c.Name, c.Prefix+base64.StdEncoding.EncodeToString([]byte(value)))
			default:
				r.Header = append(r.Header, c.Name, c.Prefix+strings.TrimPrefix(value, c.Prefix))
			}
		}
		return
	}
}
