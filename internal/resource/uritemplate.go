package resource

import (
	"errors"
	"regexp"
	"strings"
)

// A URITemplate matches the URIs that an RFC 6570 template expands to. Like the
// MCP SDKs, it also takes characters that an expansion would have encoded.
type URITemplate struct {
	Stem    string // the text before the first variable
	Literal int    // how much of it is fixed text: more is more specific

	text         string
	exact, loose *regexp.Regexp
	names        []string
}

var expression = regexp.MustCompile(`\{([+#./;?&]?)([^{}]*)\}`)

// ParseURITemplate reads a template.
func ParseURITemplate(text string) (*URITemplate, error) {
	t := &URITemplate{text: text}
	t.Stem, _, _ = strings.Cut(text, "{")
	var exact, loose string
	end := 0
	literal := func(part string) {
		t.Literal += len(part)
		exact, loose = exact+regexp.QuoteMeta(part), loose+regexp.QuoteMeta(fold(decodeAll(part)))
	}
	for _, at := range expression.FindAllStringSubmatchIndex(text, -1) {
		literal(text[end:at[0]])
		operator, names := text[at[2]:at[3]], text[at[4]:at[5]]
		value := `([^/?#]*)`
		if strings.Contains("+#?&", operator) && operator != "" || strings.ContainsAny(names, "*,") {
			value = `(.*)`
		}
		if operator != "" && operator != "+" {
			value = `(?:` + regexp.QuoteMeta(operator) + value + `)?`
		}
		if names = strings.TrimSuffix(names, "*"); strings.ContainsAny(operator, ";?&") {
			names = "" // its values come with names, in any order
		}
		exact, loose, end, t.names = exact+value, loose+value, at[1], append(t.names, names)
	}
	literal(text[end:])
	var err1, err2 error
	t.exact, err1 = regexp.Compile(`^` + exact + `$`)
	t.loose, err2 = regexp.Compile(`^` + strings.TrimRight(loose, "/") + `$`)
	return t, errors.Join(err1, err2)
}

// Match gives the decoded values of the variables in uri, or nil if it does not fit.
func (t *URITemplate) Match(uri string) map[string]any {
	found := t.exact.FindStringSubmatch(uri)
	if found == nil {
		return nil
	}
	values := map[string]any{}
	for i, name := range t.names {
		values[name] = decode(found[i+1])
	}
	return values
}

// Resembles reports whether a URI that FoldURI has folded fits the template.
func (t *URITemplate) Resembles(folded string) bool { return t.loose.MatchString(folded) }

// Fill puts values, as they are, in place of the variables.
func (t *URITemplate) Fill(values map[string]any) string {
	return expression.ReplaceAllStringFunc(t.text, func(variable string) string {
		value, _ := values[strings.Trim(variable, "{+#./;?&*}")].(string)
		if variable[1] == '/' {
			return "/" + value
		}
		return value
	})
}
