package document

import "slices"

// parts gives a schema and all that allOf and $ref add to it.
func (r *reader) parts(schema value) []value {
	all := []value{schema}
	for i := 0; i < len(all) && len(all) < 1000; i++ {
		next := all[i].get("allOf").elements()
		if all[i].get("$ref").text() != "" {
			next = append(next, r.follow(all[i]))
		}
		for _, part := range next {
			if part.exists() && !slices.ContainsFunc(all, func(v value) bool { return &v.raw[0] == &part.raw[0] }) {
				all = append(all, part)
			}
		}
	}
	return all
}

// keyword finds the first value of a keyword in the parts of a schema.
func (r *reader) keyword(schema value, name string) value {
	for _, part := range r.parts(schema) {
		if found := part.get(name); found.exists() {
			return found
		}
	}
	return value{}
}

// typeOf gives the one type that a schema allows besides null, or "".
func (r *reader) typeOf(schema value) string {
	types := slices.DeleteFunc(r.keyword(schema, "type").texts(), func(name string) bool { return name == "null" })
	if len(types) == 1 {
		return types[0]
	} else if len(types) == 0 && r.keyword(schema, "properties").exists() {
		return "object"
	}
	return ""
}

// fields gives the members that a request may have. Plain means that the schema says nothing else about the object.
func (r *reader) fields(schema value) (fields []argument, required []string, plain bool) {
	plain = r.typeOf(schema) == "object"
	seen := map[string]bool{}
	for _, part := range r.parts(schema) {
		for keyword, v := range part.members() {
			switch keywords[keyword] {
			case kept, annotation:
			case names:
				required = append(required, v.texts()...)
			default:
				plain = plain && (keywords[keyword] == 0 || keyword == "properties" || keyword == "allOf" || string(v.raw) == "false")
			}
		}
		for name, property := range part.get("properties").members() {
			if plain = plain && !seen[name]; !r.readOnly(property) {
				fields = append(fields, argument{name: name, schema: property})
			}
			seen[name] = true
		}
	}
	return fields, required, plain && !slices.ContainsFunc(required, func(name string) bool { return !seen[name] })
}

func (r *reader) readOnly(property value) bool {
	return r.keyword(property, "readOnly").text() == "true"
}

// uploads finds the schemas that stand for a file in that of a form's field: itself, its items, or an alternative.
func (r *reader) uploads(field value) (found []value) {
	all := []value{field}
	for i := 0; i < len(all) && i < 100; i++ {
		v := all[i]
		if r.typeOf(v) == "file" || r.keyword(v, "format").text() == "binary" ||
			r.keyword(v, "contentMediaType").exists() && !r.keyword(v, "contentEncoding").exists() {
			found = append(found, v)
		} else if v.exists() {
			all = slices.Concat(all, r.keyword(v, "anyOf").elements(), r.keyword(v, "oneOf").elements(), []value{r.keyword(v, "items")})
		}
	}
	return found
}

// needsFile reports whether a body cannot do without a file.
func (r *reader) needsFile(schema value) bool {
	fields, required, _ := r.fields(schema)
	return slices.ContainsFunc(fields, func(f argument) bool { return slices.Contains(required, f.name) && r.uploads(f.schema) != nil })
}
