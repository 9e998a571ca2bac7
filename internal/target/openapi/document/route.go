package document

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/target"
)

// route is one method at one path.
type route struct {
	name, method, path string
	key                string // the path as listed, where a fragment tells operations at one path apart
	item, operation    value
	shape              []string // the path's segments in lower case, with * for each parameter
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
