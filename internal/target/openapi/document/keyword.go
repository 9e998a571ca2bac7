package document

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/payload"
)

var (
	types = []string{"string", "integer", "number", "boolean", "array", "object", "null"}
	// inPlace keywords are about the value itself, not about its members or elements.
	inPlace = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
	// exact keywords would refuse valid input if a schema near them had lost its details.
	exact = []string{"not", "if", "then", "else", "contains", "unevaluatedProperties", "unevaluatedItems"}
)

// addType also gives an array the items that model providers insist on.
func (c *converter) addType(out []byte, v value) []byte {
	named := slices.DeleteFunc(v.get("type").texts(), func(name string) bool { return !slices.Contains(types, name) })
	if slices.ContainsFunc(v.get("type").elements(), func(v value) bool { return !v.exists() }) && !slices.Contains(named, "null") {
		named = append(named, "null") // YAML reads it as a value unless it is quoted
	}
	switch {
	case len(named) == 0:
		return out
	case len(named) == 1:
		out = member(out, "type", encode(named[0]))
	default:
		out = member(out, "type", encode(named))
	}
	if slices.Contains(named, "array") && !v.get("items").exists() {
		out = member(out, "items", []byte("{}"))
	}
	return out
}

// addKeyword writes one keyword of the schema v as 2020-12 has it. One whose value makes no sense is left out.
func (c *converter) addKeyword(out []byte, v value, keyword string, given value, depth, nesting int) []byte {
	if nesting > 50 || c.size > 50*maxSchema {
		c.fail("its schema is nested too deeply, or has too many alternatives")
	}
	if c.err != nil || c.shallow() && slices.Contains(exact, keyword) {
		return out
	}
	below := depth + 1
	if slices.Contains(inPlace, keyword) {
		below = depth
	}
	raw := given.raw
	switch keywords[keyword] {
	case kept:
		return c.addType(out, v)
	case annotation, copied:
		raw = c.plain(v, keyword, given, depth)
		c.size += len(raw)
	case number:
		keyword, raw = bound(v, keyword, given)
	case names:
		required := slices.DeleteFunc(given.texts(), func(name string) bool {
			return slices.ContainsFunc(c.parts(v), func(part value) bool { return c.readOnly(part.get("properties", name)) })
		})
		if raw = encode(required); !given.isArray() || len(required) == 0 {
			return out
		}
	case oneSchema:
		raw = c.convert(given, below, nesting)
	case schemaList:
		var all [][]byte
		for _, element := range given.elements() {
			all = append(all, c.convert(element, below, nesting))
		}
		// Alternatives that differ by a discriminator, or by what is left out here, or that require nothing, would all match.
		overlap := v.get("discriminator").exists() || c.shallow() || slices.ContainsFunc(all, func(one []byte) bool { return payload.Get(one, "required") == nil })
		if keyword == "oneOf" && overlap && !v.get("anyOf").exists() {
			keyword = "anyOf"
		}
		if raw = list(all...); all == nil {
			return out
		}
	case schemaMap:
		raw = []byte("{")
		for name, property := range given.members() {
			if c.size += len(name) + 8; !c.readOnly(property) {
				raw = member(raw, name, c.convert(property, below, nesting))
			}
		}
		raw = append(raw, '}')
	}
	if c.size += len(keyword); raw == nil {
		return out
	}
	return member(out, keyword, raw)
}

func (c *converter) plain(v value, keyword string, given value, depth int) []byte {
	switch keyword {
	case "description", "format":
		if given.text() == "" || keyword == "description" && depth > c.prose {
			return nil
		}
		return encode(given.text())
	case "pattern":
		if pattern := encode(given.text()); c.usable(pattern) {
			return pattern
		}
		return nil
	case "uniqueItems":
		return encode(v.is(keyword))
	case "enum":
		var values [][]byte
		seen, textual := map[string]bool{}, v.get("type").text() == "string"
		for _, element := range given.elements() {
			if textual && element.text() != "" {
				element.raw = encode(element.text()) // as 1.0 or true, left unquoted in YAML
			}
			if !seen[string(element.raw)] {
				seen[string(element.raw)], values = true, append(values, element.raw)
			}
		}
		if values == nil {
			return nil
		}
		return list(values...)
	}
	return given.raw
}

// bound turns the minimum and boolean exclusiveMinimum of the older dialects into one keyword, and likewise the maximum.
func bound(v value, keyword string, given value) (string, []byte) {
	if keyword == "minimum" || keyword == "maximum" {
		if exclusive := "exclusiveM" + strings.TrimPrefix(keyword, "m"); v.is(exclusive) {
			keyword = exclusive
		}
	}
	if raw := jsontext.Value(given.text()); raw.Kind() == '0' && payload.Check(raw) == nil {
		return keyword, raw
	}
	return keyword, nil
}
