package document

import (
	"slices"
	"strings"
)

// maxOutline is the most fields that an output schema names. A larger one would swamp tool lists and the lock file.
const maxOutline = 60

// reply gives the media type to ask for, and an output schema if the reply is small enough for one.
func (r *reader) reply(route *route) (accept string, schema []byte) {
	defer func(err error) { r.err = err }(r.err) // a call can be made whatever is wrong here
	offered := route.operation.get("produces").or(r.top["produces"]).texts()
	var schemas []value
	for status, response := range route.operation.get("responses").members() {
		if response = r.resolve(response); strings.HasPrefix(status, "2") {
			mediaTypes := response.get("content").names()
			offered, schemas = append(offered, mediaTypes...), append(schemas, response.get("content", best(mediaTypes), "schema").or(response.get("schema")))
		}
	}
	if accept = best(offered); essence(accept) == "" {
		accept = ""
	}
	budget := maxOutline
	if schema = r.outline(schemas, &budget); budget < 0 || len(schema) == len("{}") || r.err != nil {
		return accept, nil
	}
	return accept, schema
}

// outline names the fields of a reply and promises nothing about them. MCP clients refuse a result that breaks its
// schema, even that of a write that ran, and few services keep exactly to their document.
func (r *reader) outline(schemas []value, budget *int) []byte {
	var names []string
	var items []value
	properties := map[string][]value{}
	for i := 0; i < len(schemas) && *budget >= 0; i++ {
		for _, part := range r.parts(schemas[i]) {
			for name, property := range part.get("properties").members() {
				if properties[name] == nil {
					names = append(names, name)
				}
				properties[name] = append(properties[name], property)
			}
			if element := part.get("items"); element.exists() {
				items = append(items, element)
			}
			if schemas = slices.Concat(schemas, part.get("anyOf").elements(), part.get("oneOf").elements()); len(schemas) > maxOutline {
				*budget = -1
			}
		}
	}
	out := []byte("{")
	if *budget -= len(names) + len(items); *budget >= 0 && names != nil {
		members := []byte("{")
		for _, name := range names {
			members = member(members, name, r.outline(properties[name], budget))
		}
		out = member(out, "properties", append(members, '}'))
	}
	if *budget >= 0 && items != nil {
		if element := r.outline(items, budget); len(element) > len("{}") {
			out = member(out, "items", element)
		}
	}
	return append(out, '}')
}
