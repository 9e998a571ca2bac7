package document

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/operation"
)

const maxDescription = 2000

// An argument is one member of a checkpoint's input.
type argument struct {
	name        string
	schema      value
	description string // if it is not the schema's own
	required    bool
}

// draft is a checkpoint in the making.
type draft struct {
	operation.Binding
	arguments []argument
	files     map[*byte]bool // schemas that stand for a file
}

func (d *draft) has(name string) bool {
	return slices.ContainsFunc(d.arguments, func(a argument) bool { return strings.EqualFold(a.name, name) })
}

// free gives name, or if that is taken, name with as many prefixes as it needs.
func (d *draft) free(prefix, name string) string {
	for name == "" || d.has(name) {
		name = prefix + "_" + name
	}
	return name
}

func encode(v any) []byte {
	raw, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // only this package's own types
	return raw
}

func (r *reader) publish(route *route, routes []*route) catalog.Published {
	if route.method == "TRACE" {
		r.fail("TRACE would send the service's credentials back to the agent")
	} else if r.ownServer(route) {
		r.fail("it has servers of its own; to use it, add a service with the same spec and that server as url")
	}
	d := &draft{files: map[*byte]bool{}}
	d.Route, d.Security = route.method+" "+r.sentPath(route), r.security(route)
	declared := r.parameters(route)
	named := map[string]string{} // the arguments that can name a resource, by path parameter
	for _, p := range declared {
		if in := p.get("in").text(); in != "body" && in != "formData" && !r.withheld(in, p.get("name").text()) {
			r.addParameter(d, p, named)
		}
	}
	r.addBody(d, route, declared)
	if strings.Contains(route.path, "{") {
		d.Except = r.rivals(route, routes)
	}
	effect := catalog.Write
	if slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, route.method) {
		effect = catalog.Read
	} else if route.method == "DELETE" {
		effect = catalog.Destructive
	}
	definition := struct {
		Name         string         `json:"name"`
		Description  string         `json:"description"`
		InputSchema  jsontext.Value `json:"inputSchema"`
		OutputSchema jsontext.Value `json:"outputSchema,omitzero"`
		Annotations  struct {
			ReadOnly    bool `json:"readOnlyHint"`
			Destructive bool `json:"destructiveHint"`
		} `json:"annotations"`
	}{Name: route.name, Description: describe(route), InputSchema: r.inputSchema(d)}
	definition.Annotations.ReadOnly, definition.Annotations.Destructive = effect == catalog.Read, effect == catalog.Destructive
	d.Accept, definition.OutputSchema = r.reply(route)
	return catalog.Published{
		Name: route.name, Kind: catalog.Operation, Definition: encode(definition), Binding: encode(d.Binding),
		Proposal: catalog.Settings{Effect: effect, Resource: template(route.path, named)},
	}
}

func describe(route *route) string {
	text := func(name string) string { return strings.TrimSpace(route.operation.get(name).text()) }
	description := text("description")
	if summary := text("summary"); !strings.HasPrefix(description, summary) {
		description = strings.TrimSpace(summary + "\n\n" + description)
	}
	if description = cmp.Or(description, route.method+" "+route.path); route.operation.is("deprecated") {
		description = "Deprecated. " + description
	}
	if runes := []rune(description); len(runes) > maxDescription {
		return string(runes[:maxDescription-1]) + "…"
	}
	return description
}
