// Package operation turns the input of an OpenAPI operation into an HTTP request. All that it needs is in the pinned
// binding, never in the document. It does no I/O.
package operation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/payload"
)

// Binding says where each argument goes.
type Binding struct {
	Route      string         `json:"openapi"`          // "POST /carts/{id}", with its fixed text escaped
	Except     []string       `json:"except,omitempty"` // paths of other operations that an argument could spell, in lower case
	Parameters []Parameter    `json:"parameters,omitempty"`
	Body       *Body          `json:"body,omitempty"`
	Accept     string         `json:"accept,omitempty"`
	Security   [][]Credential `json:"security,omitempty"` // any one list, whole
}

// Parameter is a part of the path, query, headers or cookies, or a field of a form.
type Parameter struct {
	Name      string `json:"name"`
	In        string `json:"in,omitempty"`
	Argument  string `json:"argument,omitempty"` // if it is not Name
	Style     string `json:"style,omitempty"`    // OpenAPI's, tabDelimited, AsJSON or AsFile; empty for the usual one
	Explode   bool   `json:"explode,omitzero"`
	Slashes   bool   `json:"slashes,omitzero"`    // the operator lets it hold slashes
	MediaType string `json:"mediaType,omitempty"` // of a part
}

// Styles beyond OpenAPI's own.
const (
	AsJSON = "json"
	AsFile = "file"
	AsText = "text" // for a whole body, as are the next two
	AsForm = "form"
	AsPart = "multipart"
)

// Body is the request's body.
type Body struct {
	MediaType string      `json:"mediaType"`
	Style     string      `json:"style"`
	Argument  string      `json:"argument,omitempty"` // that holds it; if empty, its members are the other arguments
	Required  bool        `json:"required,omitzero"`
	Needs     []string    `json:"needs,omitempty"`  // members that an optional body must have, if it has any
	Fields    []Parameter `json:"fields,omitempty"` // those not written in the usual way
}

// Basic is the prefix of a credential whose value is user:password, to be sent in base64.
const Basic = "Basic "

// Credential is where the value of a security scheme goes.
type Credential struct {
	Scheme string `json:"scheme"`
	In     string `json:"in"`
	Name   string `json:"name"`
	Prefix string `json:"prefix,omitempty"` // as "Bearer "
}

// Parse reads a checkpoint's binding. It gives nil for that of another kind of target.
func Parse(raw []byte) (*Binding, error) {
	if payload.Get(raw, "openapi") == nil {
		return nil, nil
	}
	b := &Binding{}
	if err := json.Unmarshal(raw, b, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("its binding cannot be read: %w", err)
	}
	return b, nil
}

// HeaderKey is the same for all the names that some server takes for one header.
func HeaderKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

var (
	ownHeaders = strings.Fields(`accept accept-encoding authorization connection content-encoding content-length content-type cookie expect
		forwarded host idempotency-key keep-alive te traceparent tracestate trailer transfer-encoding upgrade user-agent
		x-host x-method-override x-original-uri x-original-url x-real-ip x-rewrite-url`)
	ownPrefixes = []string{"postern-", "proxy-", "x-forwarded-", "x-http-method"}
)

// Reserved reports whether a parameter could change the method, the route, the framing or who seems to be calling.
// No argument ever sets one.
func Reserved(in, name string) bool {
	if in != "header" {
		return in != "path" && stem(name) == "_method"
	}
	name = HeaderKey(name)
	return slices.Contains(ownHeaders, name) || slices.ContainsFunc(ownPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

var underscores = strings.NewReplacer(".", "_", " ", "_")

// stem is the same for all the names that some server takes for one field. PHP reads " a.b[]" as a_b.
func stem(name string) string {
	name, _, _ = strings.Cut(strings.TrimSpace(name), "[")
	return strings.ToLower(underscores.Replace(name))
}

// IsJSON reports whether a media type, in lower case and without parameters, is JSON.
func IsJSON(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// IsText is like IsJSON, for any text.
func IsText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || slices.ContainsFunc([]string{"json", "jsonl", "xml", "yaml", "javascript", "graphql", "sql", "toml"},
		func(suffix string) bool { return strings.HasSuffix(mediaType, suffix) })
}
