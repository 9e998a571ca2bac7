package operation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// maxItems bounds one parameter, or one form. Each item repeats a name, so a request could be far larger than its input.
const maxItems = 10_000

var errTooMany = fmt.Errorf("has more than %d items", maxItems)

// scalar gives the text of a value. An integer has one spelling, the one in its resource, so 4.2e1 is sent as 42.
func scalar(value []byte) (string, error) {
	switch {
	case absent(value):
		return "", nil
	case value[0] == '"':
		text, _ := payload.String(value)
		return text, nil
	case value[0] == '{' || value[0] == '[':
		return "", errors.New("is nested more deeply than its style of parameter can express")
	case value[0] != 't' && value[0] != 'f':
		if digits := string(payload.Canonical(nil, json.Number(value))); !strings.ContainsAny(digits, ".e") {
			return digits, nil
		}
	}
	return string(value), nil
}

// texts gives a scalar, the elements of an array, or the names and values of an object in turn.
func (p Parameter) texts(value []byte) (texts []string, object bool, err error) {
	add := func(value []byte) {
		text, failure := scalar(value)
		texts, err = append(texts, text), cmp.Or(err, failure)
	}
	switch {
	case value == nil:
	case p.Style == AsJSON:
		texts = []string{string(value)}
	case value[0] == '{':
		object = true
		for name, member := range payload.Members(value) {
			if !absent(member) {
				texts = append(texts, string(name))
				add(member)
			}
		}
	case value[0] == '[':
		for element := range payload.Elements(value) {
			add(element)
		}
	default:
		add(value)
		return texts, false, err
	}
	if len(texts) > maxItems {
		return nil, object, errTooMany
	}
	// Servers unescape before they split, so one item with a separator in it would arrive as two.
	if separator := p.separator(); p.Style != AsJSON && separator != "" &&
		slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, separator) }) {
		err = fmt.Errorf("is sent as a list divided by %q, so no item can hold that", separator)
	}
	return texts, object, err
}

var separators = map[string]string{"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}

// separator is empty where each item gets a name=value of its own.
func (p Parameter) separator() string {
	switch {
	case p.Explode && p.Style == "label":
		return "."
	case p.Explode && p.Style == "matrix":
		return ";"
	case p.Explode && p.In != "path" && p.In != "header":
		return ""
	}
	return cmp.Or(separators[p.Style], ",")
}

// join writes texts as one value.
func (p Parameter) join(texts []string, object bool, escape func(string) string) string {
	separator := p.separator()
	if separators[p.Style] != "" {
		separator = escape(separator)
	} else if p.Style == "matrix" && p.Explode && !object {
		separator += escape(p.Name) + "="
	}
	var out strings.Builder
	for i, text := range texts {
		if object && p.Explode && i%2 == 1 {
			out.WriteByte('=')
		} else if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(escape(text))
	}
	return out.String()
}

func verbatim(text string) string { return text }

// pairs gives the names and values, in turn, that a value adds to a query, the cookies or a form.
func (b *Binding) pairs(p Parameter, value []byte, escape func(string) string) (pairs []string, err error) {
	if p.Style == "deepObject" {
		return deep(nil, p.Name, value, escape)
	}
	texts, object, err := p.texts(value)
	if err != nil || len(texts) == 0 {
		return nil, err
	}
	if !p.Explode {
		return []string{escape(p.Name), p.join(texts, object, escape)}, nil
	}
	for i, text := range texts {
		if !object {
			pairs = append(pairs, escape(p.Name))
		} else if i%2 == 0 && b.taken(p, text) {
			return nil, errors.New("has a member with the name of another parameter")
		}
		pairs = append(pairs, escape(text))
	}
	return pairs, nil
}

// taken reports whether a name that the agent chose would stand for a parameter other than p, or for a credential.
func (b *Binding) taken(p Parameter, name string) bool {
	name = stem(name)
	return Reserved("query", name) ||
		slices.ContainsFunc(b.Parameters, func(other Parameter) bool { return other != p && other.In != "header" && stem(other.Name) == name }) ||
		slices.ContainsFunc(slices.Concat(b.Security...), func(c Credential) bool { return c.In != "header" && stem(c.Name) == name })
}

// deep writes a[b][0]=c. OpenAPI defines one level; the rest is as the servers that use this style read it.
func deep(pairs []string, name string, value []byte, escape func(string) string) (_ []string, err error) {
	if len(name) > 1024 {
		return nil, errors.New("is nested too deeply, or has too long a name in it")
	} else if len(pairs) >= 2*maxItems {
		return nil, errTooMany
	}
	switch value[0] {
	case '{':
		for key, member := range payload.Members(value) {
			if len(key) == 0 || strings.ContainsAny(string(key), "[]") {
				return nil, errors.New("has a member whose name is empty or holds a square bracket")
			}
			if pairs, err = deep(pairs, name+"["+string(key)+"]", member, escape); err != nil {
				return nil, err
			}
		}
	case '[':
		for i, element := range slices.Collect(payload.Elements(value)) {
			if pairs, err = deep(pairs, name+"["+strconv.Itoa(i)+"]", element, escape); err != nil {
				return nil, err
			}
		}
	default:
		text, _ := scalar(value) // it is not nested
		pairs = append(pairs, escape(name), escape(text))
	}
	return pairs, nil
}

// assignments turns names and values into name=value.
func assignments(dst, pairs []string) []string {
	for pair := range slices.Chunk(pairs, 2) {
		dst = append(dst, pair[0]+"="+pair[1])
	}
	return dst
}
