package operation

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/resource"
)

// Request is a call before credentials are added. Everything in it is escaped.
type Request struct {
	Method, Path   string
	Query, Cookies []string // each is name=value
	Header         []string // names and values in turn
	Body           []byte
}

// Check reports why valid input could not be sent as it is meant, so that it is refused before anyone decides on it.
// Errors are fit for the agent, and quote nothing of the input.
func (b *Binding) Check(input []byte) error {
	_, err := b.build(input, b.Body != nil && (b.Body.Style != AsJSON || b.Body.Needs != nil))
	return err
}

// Build makes the request. It fails only where Check does.
func (b *Binding) Build(input []byte) (*Request, error) { return b.build(input, b.Body != nil) }

func (b *Binding) build(input []byte, withBody bool) (*Request, error) {
	r := &Request{}
	r.Method, r.Path, _ = strings.Cut(b.Route, " ")
	for _, p := range b.Parameters {
		if err := b.place(r, p, payload.Get(input, p.argument())); err != nil {
			return nil, fmt.Errorf("%s %w", p.argument(), err)
		}
	}
	if err := b.checkPath(r.Path); err != nil {
		return nil, err
	}
	if b.Body != nil && b.Body.overridesMethod(input) {
		return nil, errors.New("the body has a field that could be read as _method, which would make this another operation")
	}
	if b.Accept != "" {
		r.Header = append(r.Header, "Accept", b.Accept)
	}
	if withBody {
		return r, b.addBody(r, input)
	}
	return r, nil
}

func (p Parameter) argument() string { return cmp.Or(p.Argument, p.Name) }

func absent(value []byte) bool { return value == nil || string(value) == "null" }

func (b *Binding) place(r *Request, p Parameter, value []byte) error {
	if absent(value) && p.In != "path" {
		return nil
	}
	if p.In == "query" || p.In == "cookie" {
		pairs, err := b.pairs(p, value, Escape)
		if p.In == "query" {
			r.Query = assignments(r.Query, pairs)
		} else {
			r.Cookies = assignments(r.Cookies, pairs)
		}
		return err
	}
	texts, object, err := p.texts(value)
	if err != nil {
		return err
	}
	if p.In == "header" {
		text := p.join(texts, object, verbatim)
		if strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text {
			return errors.New("goes into a header, so it cannot hold a line break or control character, or start or end with a space")
		}
		r.Header = append(r.Header, p.Name, text)
		return nil
	}
	if absent(value) || len(texts) == 0 || slices.ContainsFunc(texts, p.strays) {
		return errors.New(`goes into the path, so it cannot be empty, "." or "..", or hold a slash, a backslash, a control character or a %-escape`)
	}
	text := p.join(texts, object, Escape)
	switch {
	case p.Style == "label":
		text = "." + text
	case p.Style == "matrix" && p.Explode && object:
		text = ";" + text
	case p.Style == "matrix":
		text = ";" + Escape(p.Name) + "=" + text
	}
	r.Path = strings.ReplaceAll(r.Path, "{"+p.Name+"}", text)
	return nil
}

var escaped = regexp.MustCompile(`%[0-9A-Fa-f]{2}|%[uU][0-9A-Fa-f]{4}`)

// strays reports whether text could lead to another path than the one decided on. Escaping is not enough: many
// servers and proxies unescape a path, some twice, before they split and clean it.
func (p Parameter) strays(text string) bool {
	if !p.Slashes && strings.Contains(text, "/") || strings.Contains(text, `\`) ||
		strings.ContainsFunc(text, unicode.IsControl) || strings.Contains(text, "%") && escaped.MatchString(text) {
		return true
	}
	for segment := range strings.SplitSeq(text, "/") {
		segment, _, _ = strings.Cut(segment, ";") // servlet containers drop the rest
		if segment = strings.TrimSpace(segment); segment == "" || segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// checkPath refuses to reach another operation through this one, as /users/{name} would reach /users/export.
func (b *Binding) checkPath(path string) error {
	if len(b.Except) == 0 {
		return nil
	}
	path, _ = url.PathUnescape(path) // it was escaped here or on import
	path = strings.ToLower(strings.TrimSuffix(path, "/"))
	bare := strings.TrimSuffix(path, ".json") // Rails takes that for the format
	if slices.ContainsFunc(b.Except, func(other string) bool { return resource.Glob(other, path) || resource.Glob(other, bare) }) {
		return errors.New("the arguments spell the path of another operation; call that one")
	}
	return nil
}

// Escape makes text safe in any part of a URL, a cookie or a form.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
