package document

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/operation"
)

// parameters gives those of the path first, so that they keep their names. An operation's own override its path's.
func (r *reader) parameters(route *route) (all []value) {
	declared := slices.Concat(route.operation.get("parameters").elements(), route.item.get("parameters").elements())
	for i, p := range declared {
		declared[i] = r.resolve(p)
	}
	seen := map[string]bool{}
	for _, name := range placeholder.FindAllString(route.path, -1) {
		if name = strings.Trim(name, "{}"); !seen["path "+name] {
			seen["path "+name] = true
			p := value{raw: encode(map[string]string{"in": "path", "name": name, "type": "string"})} // if the document forgets it
			if i := slices.IndexFunc(declared, func(p value) bool { return p.get("in").text() == "path" && p.get("name").text() == name }); i >= 0 {
				p = declared[i]
			}
			all = append(all, p)
		}
	}
	for _, p := range declared {
		in, name := p.get("in").text(), p.get("name").text()
		if in == "header" {
			name = operation.HeaderKey(name)
		}
		if in != "path" && !seen[in+" "+name] {
			seen[in+" "+name] = true
			all = append(all, p)
		}
	}
	return all
}

var (
	// notInArgument matches what model providers refuse in the name of an argument.
	notInArgument = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	// styles lists what each place allows, the usual one first.
	styles = map[string][]string{
		"path": {"simple", "label", "matrix"}, "header": {"simple"}, "cookie": {"form"},
		"query": {"form", "spaceDelimited", "pipeDelimited", "deepObject"},
	}
	collectionFormats = map[string]string{"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
)

func (r *reader) addParameter(d *draft, declared value, named map[string]string) {
	p := operation.Parameter{Name: declared.get("name").text(), In: declared.get("in").text()}
	if styles[p.In] == nil || p.Name == "" || p.In == "header" && !httpguts.ValidHeaderFieldName(p.Name) {
		r.fail("it has a parameter named %q in %q", p.Name, p.In)
		return
	}
	a := argument{name: p.Name, schema: declared.get("schema").or(declared), description: declared.get("description").text(), required: p.In == "path" || declared.is("required")}
	r.style(&p, declared, styles[p.In])
	for mediaType, content := range declared.get("content").members() {
		if a.schema = content.get("schema"); isJSON(mediaType) {
			p.Style = operation.AsJSON
		}
	}
	kind := r.typeOf(a.schema)
	if kind != "" && kind != "array" && kind != "object" {
		p.Explode = false // it makes no difference
	}
	if notInArgument.MatchString(a.name) {
		a.name = strings.Trim(notInArgument.ReplaceAllString(a.name, "_"), "_")
	}
	if p.In == "path" {
		a.name, p.Slashes = strings.ReplaceAll(a.name, ".", "_"), slices.Contains(r.Slashes, p.Name) // in a template, a dot means a member
	}
	if a.name = d.free(p.In, a.name[:min(len(a.name), 56)]); a.name != p.Name {
		p.Argument = a.name
	}
	if p.In == "path" && kind != "boolean" && kind != "object" && p.Style != operation.AsJSON {
		if named[p.Name] = a.name; p.Slashes {
			named[p.Name] += ":segments"
		}
	}
	d.Parameters, d.arguments = append(d.Parameters, p), append(d.arguments, a)
}

// style reads how a parameter or the field of a form is written.
func (r *reader) style(p *operation.Parameter, declared value, allowed []string) {
	if r.swagger {
		format := declared.get("collectionFormat").text()
		p.Style, p.Explode = collectionFormats[format], format == "multi"
		return
	}
	style := cmp.Or(declared.get("style").text(), allowed[0])
	if !slices.Contains(allowed, style) {
		r.fail("%q has the style %q, which is not one of %s", p.Name, style, strings.Join(allowed, ", "))
	}
	p.Explode = declared.is("explode") || style == "form" && !declared.get("explode").exists()
	if style != allowed[0] {
		p.Style = style
	}
}
