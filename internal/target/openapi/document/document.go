// Package document reads OpenAPI 3.0, OpenAPI 3.1 and Swagger 2.0 into checkpoints. It works on the JSON text rather
// than a library's model, which would round the numbers in schemas and refuse a whole document over one bad operation.
package document

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/operation"
	"github.com/postern/postern/internal/target"
)

// Source is a document, and what the operator says about it.
type Source struct {
	URL         *url.URL
	Load        func(*url.URL) ([]byte, error) // refuses what is outside the document's folder or origin
	Base        *url.URL                       // of the service
	Headers     []string                       // that the configuration sets
	Credentials []string                       // the security schemes that have a value
	Slashes     []string                       // path parameters that may hold slashes
}

type reader struct {
	Source
	files map[string]*file
	size  int
	err   error // of the operation at hand

	top      map[string]value // the document's own members
	swagger  bool
	siblings bool // keywords beside $ref apply
	schemes  map[string]operation.Credential
	patterns map[string]bool // whether each can be used
}

var (
	methods = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "TRACE"}
	version = regexp.MustCompile(`^3(\.[01](\..*)?)?$`)
	// notInID matches what a rule would read as a pattern, a version or another kind of checkpoint.
	notInID = regexp.MustCompile(`^(prompt|resource):|[*@]`)
)

// Read gives a checkpoint for each operation that can be supported, and a reason for each of the others.
func Read(source Source) (offer target.Offer, err error) {
	r := &reader{Source: source, files: map[string]*file{}, top: map[string]value{}, patterns: map[string]bool{}}
	f := r.open(source.URL)
	if f.err != nil {
		return offer, f.err
	}
	for name, member := range (value{f.root, f}).members() {
		r.top[name] = member
	}
	declared := r.top["openapi"].text()
	r.swagger, r.siblings = strings.TrimSuffix(r.top["swagger"].text(), ".0") == "2", strings.HasPrefix(declared, "3.1")
	if !r.swagger && !version.MatchString(declared) {
		return offer, errors.New(`it does not say "openapi: 3.0.x", "openapi: 3.1.x" or "swagger: 2.0", the versions that Postern reads`)
	}
	if err := r.readSchemes(); err != nil {
		return offer, err
	}
	routes, skipped := r.routes()
	for _, name := range r.Slashes {
		if !slices.ContainsFunc(routes, func(r *route) bool { return strings.Contains(r.path, "{"+name+"}") }) {
			return offer, fmt.Errorf("allow_slashes names %q, but no path has {%s}", name, name)
		}
	}
	nameRoutes(routes)
	offer.Skipped, offer.Notes = skipped, r.notes()
	for _, route := range routes {
		r.err = nil
		if published := r.publish(route, routes); r.err != nil {
			offer.Skipped = append(offer.Skipped, target.Skipped{Name: route.name, Reason: r.err.Error()})
		} else {
			offer.Checkpoints = append(offer.Checkpoints, published)
		}
	}
	if len(routes)+len(skipped) == 0 {
		return offer, errors.New("it has no operations")
	}
	return offer, nil
}

// notes points out what will most likely make every call fail.
func (r *reader) notes() (notes []string) {
	base := r.top["basePath"].text()
	if servers := r.top["servers"].elements(); len(servers) > 0 {
		address := servers[0].get("url").text()
		if _, rest, absolute := strings.Cut(address, "//"); absolute {
			_, address, _ = strings.Cut(rest, "/")
		}
		base = address
	}
	if base = strings.Trim(base, "/."); base != "" && strings.Trim(r.Base.Path, "/") == "" {
		notes = append(notes, fmt.Sprintf("The document puts its paths below /%s, but url has no path. Add it to url if the service expects it.", base))
	}
	if len(r.schemes) > 0 && len(r.Credentials)+len(r.Headers) == 0 {
		notes = append(notes, "No credentials are set. "+r.knownSchemes())
	}
	return notes
}
