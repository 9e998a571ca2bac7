package document

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/operation"
)

// readSchemes finds where the value of each security scheme goes. One that is not a fixed value, such as Digest or
// mutual TLS, has no place.
func (r *reader) readSchemes() error {
	r.schemes = map[string]operation.Credential{}
	for name, scheme := range r.top["securityDefinitions"].or(r.resolve(r.top["components"].get("securitySchemes"))).members() {
		scheme = r.resolve(scheme)
		c := operation.Credential{Scheme: name, In: "header", Name: "Authorization"}
		switch strings.ToLower(scheme.get("type").text() + " " + scheme.get("scheme").text()) {
		case "basic ", "http basic":
			c.Prefix = operation.Basic
		case "http bearer", "oauth2 ", "openidconnect ":
			c.Prefix = "Bearer "
		case "apikey ":
			c.In, c.Name = scheme.get("in").text(), scheme.get("name").text()
		default:
			continue
		}
		if c.In == "query" || (c.In == "header" || c.In == "cookie") && httpguts.ValidHeaderFieldName(c.Name) {
			r.schemes[name] = c
		}
	}
	for _, name := range r.Credentials {
		if _, ok := r.schemes[name]; !ok {
			return fmt.Errorf("credentials names %q, which is not a security scheme that takes a key, a token or a password. %s", name, r.knownSchemes())
		}
	}
	return nil
}

func (r *reader) knownSchemes() string {
	if len(r.schemes) == 0 {
		return "The document has none; use headers."
	}
	return "The document's schemes are: " + strings.Join(slices.Sorted(maps.Keys(r.schemes)), ", ") + "."
}

// security lists the sets of credentials that an operation accepts.
func (r *reader) security(route *route) (alternatives [][]operation.Credential) {
	for _, requirement := range route.operation.get("security").or(r.top["security"]).elements() {
		var all []operation.Credential
		for name := range requirement.members() {
			if c, ok := r.schemes[name]; ok {
				all = append(all, c)
			}
		}
		if all != nil {
			alternatives = append(alternatives, all)
		}
	}
	return alternatives
}

// withheld reports whether a parameter is Postern's or the operator's to set, and so is no argument.
func (r *reader) withheld(in, name string) bool {
	same := func(other string) bool { return operation.HeaderKey(other) == operation.HeaderKey(name) }
	for _, c := range r.schemes {
		if c.In == in && same(c.Name) {
			return true
		}
	}
	return operation.Reserved(in, name) || in == "header" && slices.ContainsFunc(r.Headers, same) || in == "query" && r.Base.Query().Has(name)
}
