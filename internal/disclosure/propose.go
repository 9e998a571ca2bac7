package disclosure

import (
	"regexp"
	"strconv"
	"strings"
)

// Guesses from a field's name, tried in order.
var guesses = []struct {
	name *regexp.Regexp
	mode string
}{
	{regexp.MustCompile(`(?i)passw|secret|(access|refresh|auth|api)_?(token|key)|^token$|private_?key|credential|cv[vc]`), "omit"},
	{regexp.MustCompile(`(?i)card(_?n(umber|o))?$|iban|(^|_)ssn|passport|tax_?id|account_?number|birth|^dob$`), "mask"},
	{regexp.MustCompile(`(?i)e_?mail(_?address)?(e?s)?$|phone(_?number)?s?$|^mobile$`), "alias"},
}

// Propose suggests an `output` setting, in YAML, for results of this schema. It
// returns "" unless some field's name looks sensitive. It is a guess for a person to review.
func Propose(schema []byte) string {
	p := proposer{reader: reader{schema, maxSchemaNodes}}
	if setting := p.setting("", [][]byte{schema}, 0, false); p.sensitive && strings.HasPrefix(setting, "{") {
		return setting
	}
	return ""
}

type proposer struct {
	reader
	sensitive bool
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func (p *proposer) setting(name string, schemas [][]byte, depth int, inList bool) string {
	s := p.shape(schemas)
	for _, guess := range guesses {
		if guess.name.MatchString(name) && (len(s.types) != 1 || s.types[0] != "boolean") {
			// An alias in a list needs a $record, which only the operator can name.
			if p.sensitive = true; guess.mode == "alias" && inList {
				return "mask"
			}
			return guess.mode
		}
	}
	switch {
	case depth > maxSchemaDepth/2:
		return "omit"
	case s.items != nil:
		return p.setting(name, s.items, depth+1, true)
	case s.names == nil && strings.Contains(strings.Join(s.types, " "), "object"):
		return "omit"
	case s.names == nil:
		return "show"
	}
	fields := make([]string, len(s.names))
	for i, name := range s.names {
		key := name
		if strings.HasPrefix(key, "$") {
			key = "$" + key
		}
		if !plainKey.MatchString(key) {
			key = strconv.QuoteToASCII(key)
		}
		fields[i] = key + ": " + p.setting(name, s.properties[name], depth+1, inList)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
