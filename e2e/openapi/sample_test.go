package openapi

import (
	"cmp"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"
)

var formats = map[any]string{
	"date": "2026-01-02", "date-time": "2026-01-02T03:04:05Z", "byte": "YQ==", "uri": "https://shop.example/", "email": "me@shop.example",
	"uuid": "123e4567-e89b-42d3-a456-426614174000",
}

type object = map[string]any

// A sampler makes values as an agent would, from the listed schema alone.
type sampler struct{ root object }

func list(schema object, keyword string) []any { all, _ := schema[keyword].([]any); return all }

// merged writes a schema's $ref, its allOf and its first alternative into it.
func (s sampler) merged(given any) object {
	own, _ := given.(object)
	parts := slices.Clone(list(own, "allOf"))
	for _, alternatives := range [][]any{list(own, "anyOf"), list(own, "oneOf")} {
		parts = append(parts, alternatives[:min(1, len(alternatives))]...)
	}
	if ref, ok := own["$ref"].(string); ok {
		parts = append(parts, s.root["$defs"].(object)[strings.TrimPrefix(ref, "#/$defs/")])
	}
	schema, properties := object{}, object{}
	var required []any
	add := func(part object) {
		maps.Copy(schema, part)
		members, _ := part["properties"].(object)
		for name, member := range members {
			properties[name] = object{"allOf": []any{properties[name], member}}
		}
		required = append(required, list(part, "required")...)
	}
	add(own)
	for _, part := range parts {
		add(s.merged(part))
	}
	schema["properties"], schema["required"] = properties, required
	return schema
}

// value fills what is required and, down to a depth, what is optional too.
func (s sampler) value(given any, depth int) any {
	schema := s.merged(given)
	number := func(keyword string) int { n, _ := schema[keyword].(float64); return int(n) }
	properties, required, kind := schema["properties"].(object), list(schema, "required"), schema["type"]
	if kinds := list(schema, "type"); kinds != nil {
		kind = kinds[0]
	}
	switch {
	case depth < -12 || kind == "null":
		return nil
	case list(schema, "enum") != nil:
		return list(schema, "enum")[0]
	case schema["const"] != nil:
		return schema["const"]
	case kind == "integer" || kind == "number":
		return max(1, number("minimum"))
	case kind == "boolean":
		return true
	case kind == "array":
		return slices.Repeat([]any{s.value(schema["items"], depth-1)}, max(1, number("minItems")))
	case kind == "string" || kind == nil && len(properties)+len(required) == 0:
		pattern, _ := schema["pattern"].(string)
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil && pattern != "" {
			return matching(parsed)
		}
		text := []rune(cmp.Or(formats[schema["format"]], "a b&é"+strings.Repeat("a", number("minLength"))))
		return string(text[:min(len(text), cmp.Or(number("maxLength"), len(text)))])
	case properties["blob"] != nil && properties["text"] != nil:
		return object{"text": "a file"}
	}
	members := object{}
	for _, name := range required {
		members[name.(string)] = s.value(properties[name.(string)], depth-1)
	}
	for name, property := range properties {
		if depth > 0 {
			members[name] = s.value(property, depth-1)
		}
	}
	return members
}

// matching gives a short text that matches a pattern.
func matching(pattern *syntax.Regexp) (text string) {
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		return string(min(pattern.Rune[len(pattern.Rune)-1], 'z'))
	case syntax.OpAlternate:
		return matching(pattern.Sub[0])
	}
	for _, part := range pattern.Sub {
		text += matching(part)
	}
	return strings.Repeat(text, max(1, pattern.Min))
}
