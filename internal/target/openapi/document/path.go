package document

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/resource"
)

var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

// rewrite maps the fixed text of a segment, unescaped, and the names of its parameters.
func rewrite(segment string, fixed, parameter func(string) string) string {
	var out strings.Builder
	names := placeholder.FindAllString(segment, -1)
	for i, text := range placeholder.Split(segment, -1) {
		if unescaped, err := url.PathUnescape(text); err == nil {
			text = unescaped
		}
		if out.WriteString(fixed(text)); i < len(names) {
			out.WriteString(parameter(strings.Trim(names[i], "{}")))
		}
	}
	return out.String()
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func shape(path string) (all []string) {
	for _, segment := range segments(path) {
		all = append(all, rewrite(segment, strings.ToLower, func(string) string { return "*" }))
	}
	return all
}

// sentPath gives the path as it is sent, with its parameters still in braces.
func (r *reader) sentPath(route *route) string {
	if !strings.HasPrefix(route.path, "/") || strings.ContainsAny(placeholder.ReplaceAllString(route.path, ""), `?{}\`) ||
		slices.Contains(route.shape, ".") || slices.Contains(route.shape, "..") || strings.Count(strings.Join(route.shape, ""), "/") > 0 {
		r.fail(`its path does not start with a slash, or holds "..", "?", a stray brace or an escaped slash`)
	}
	all := strings.Split(route.path, "/")
	for i, segment := range all {
		all[i] = rewrite(segment, func(text string) string { return (&url.URL{Path: text}).EscapedPath() }, func(name string) string { return "{" + name + "}" })
	}
	return strings.Join(all, "/")
}

// manner matches an ending that says how a thing is asked for, not which: /orders/{id}.json, /jobs/{id}:cancel.
var manner = regexp.MustCompile(`([^/.])(\.json|\.\{format\}|:[A-Za-z]+)$`)

// template gives the resource template of a path. It ends above a parameter that has no argument to name it by.
func template(path string, arguments map[string]string) []string {
	var all []string
	for _, segment := range segments(manner.ReplaceAllString(path, "$1")) {
		whole := true
		text := rewrite(segment, func(text string) string {
			if text == "." || text == ".." { // only a part of the segment
				return text
			}
			return resource.Escape(text)
		}, func(name string) string {
			whole = whole && arguments[name] != ""
			return "{" + arguments[name] + "}"
		})
		if !whole {
			break
		}
		all = append(all, text)
	}
	if all == nil {
		return nil
	}
	return []string{strings.Join(all, "/")}
}

// rivals lists the paths of other operations that this one's arguments could spell, and that a server would prefer.
func (r *reader) rivals(own *route, routes []*route) (paths []string) {
	// Servers answer HEAD with the handler of GET.
	kind := func(r *route) string { return strings.Replace(r.method, "HEAD", "GET", 1) }
	fixed := func(segment string) int { return len(segment) - strings.Count(segment, "*") }
	spreads := slices.IndexFunc(segments(own.path), func(segment string) bool {
		return slices.ContainsFunc(r.Slashes, func(name string) bool { return strings.Contains(segment, "{"+name+"}") })
	})
	for _, other := range routes {
		compared, narrower := len(own.shape), len(other.shape) > len(own.shape)
		if len(other.shape) < compared || narrower && spreads < 0 || kind(other) != kind(own) {
			continue
		} else if narrower { // an argument with slashes can spell all the rest
			compared = spreads
		}
		overlaps := true
		for i := 0; overlaps && i < compared; i++ {
			mine, theirs := own.shape[i], other.shape[i]
			open := strings.Contains(mine, "*")
			overlaps = mine == theirs || strings.Contains(theirs, "*") && (open || resource.Glob(theirs, mine)) || open && resource.Glob(mine, theirs)
			narrower = narrower || open && fixed(theirs) > fixed(mine)
		}
		if overlaps && narrower {
			paths = append(paths, "/"+strings.Join(other.shape, "/"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
