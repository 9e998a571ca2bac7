// Package document reads OpenAPI 3.0, OpenAPI 3.1 and Swagger 2.0 into checkpoints. It works on the JSON text rather
// than a library's model, which would round the numbers in schemas and refuse a whole document over one bad operation.
package document

import (
	"cmp"
	"crypto/sha256"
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

// route is one method at one path.
type route struct {
	name, method, path string
	key                string // the path as listed, where a fragment tells operations at one path apart
	item, operation    value
	shape              []string // the path's segments in lower case, with * for each parameter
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

func (r *reader) routes() (routes []*route, skipped []target.Skipped) {
	r.err = nil
	paths := r.resolve(r.top["paths"])
	if r.err != nil {
		return nil, []target.Skipped{{Name: "paths", Reason: r.err.Error()}}
	}
	for key, item := range paths.members() {
		if strings.HasPrefix(key, "x-") {
			continue
		}
		r.err = nil
		base, operations := r.resolve(item), map[string]value{}
		for _, v := range []value{base, item} {
			for method, member := range v.members() {
				operations[strings.ToUpper(method)] = member
			}
		}
		path, _, _ := strings.Cut(key, "#")
		for _, method := range methods {
			if found := r.resolve(operations[method]); found.isObject() {
				name := notInID.ReplaceAllString(strings.TrimSpace(found.get("operationId").text()), "${1}_")
				routes = append(routes, &route{name: name, method: method, path: path, key: key, item: base, operation: found, shape: shape(path)})
			}
		}
		if r.err != nil {
			skipped = append(skipped, target.Skipped{Name: key, Reason: r.err.Error()})
		}
	}
	return routes, skipped
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// nameRoutes names the operations whose operationId is missing or repeated. No name depends on the document's order.
func nameRoutes(routes []*route) {
	clashing := func(among []*route) []*route {
		uses := map[string]int{"": 1}
		for _, route := range routes {
			uses[route.name]++
		}
		return slices.DeleteFunc(slices.Clone(among), func(r *route) bool { return uses[r.name] == 1 })
	}
	renamed := clashing(routes)
	for _, r := range renamed {
		words := notInName.ReplaceAllString(strings.ToLower(r.method)+" "+strings.ReplaceAll(r.key, "{", " by "), "_")
		r.name = strings.Trim(r.name+"_"+words, "_")
	}
	for _, r := range clashing(renamed) {
		r.name += fmt.Sprintf("_%.3x", sha256.Sum256([]byte(r.method+r.key)))
	}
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

// ownServer reports whether an operation lives elsewhere than the rest, where url and its credentials do not apply.
func (r *reader) ownServer(route *route) bool {
	addresses := func(servers value) (all []string) {
		for _, server := range servers.elements() {
			_, rest, _ := strings.Cut(server.get("url").text(), "//")
			all = append(all, strings.TrimRight(cmp.Or(rest, server.get("url").text()), "/"))
		}
		return all
	}
	own, usual := addresses(route.operation.get("servers").or(route.item.get("servers"))), addresses(r.top["servers"])
	return own != nil && usual != nil && !slices.ContainsFunc(own, func(address string) bool {
		return slices.Contains(usual, address) || address == strings.TrimRight(r.Base.Host+r.Base.Path, "/")
	})
}
