package resource

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	uriScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	dotted    = regexp.MustCompile(`(^|[/\\:=?#])\.\.?([/\\;&?#]|\s*$)`)
	escaped   = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	hostAlone = regexp.MustCompile(`^//(?:[^/]*@)?([^/]*?)\.*(?::[0-9]*)?(/|$)`)
)

// FromURI gives the resources that a URI stands for, below root. Services
// differ in whether they decode before they split, and how often, so there is
// one for each reading, and all must be allowed. A file: URI names what
// root/{name:path} would. Errors continue a sentence that starts with "the URI".
func FromURI(root, uri string, resolve func(path string) (string, error)) ([]Resource, error) {
	scheme := strings.ToLower(uriScheme.FindString(uri))
	if scheme == "" || len(uri) > MaxLength {
		return nil, fmt.Errorf("must start with a scheme, and be at most %d bytes long", MaxLength)
	}
	rest := uri[len(scheme):]
	plain := decodeAll(rest)
	switch {
	case escaped.MatchString(plain):
		return nil, errors.New("is percent-encoded too many times over")
	case !utf8.ValidString(plain) || strings.ContainsFunc(plain, unicode.IsControl) || strings.Contains(plain, `\`) || strings.TrimSpace(plain) != plain:
		return nil, errors.New("must be UTF-8 with no control character, backslash or outer space, encoded or not")
	case dotted.MatchString(plain):
		return nil, errors.New(`must not have "." or ".." as a segment, encoded or not`)
	case scheme == "file:" && (strings.ContainsAny(rest, "?#") || !strings.HasPrefix(rest, "/")):
		return nil, errors.New("must be file:///PATH, with no query or fragment")
	}
	path, plain := withoutQuery(rest), withoutQuery(plain)
	var found []Resource
	if scheme == "file:" {
		host, path := cutHost(path)
		_, plain := cutHost(plain)
		files := []any{decode(path), plain}
		for i, file := range files {
			if text := file.(string); hasDrive(text[1:]) {
				file = text[1:]
			}
			var err error
			if files[i], err = CleanPath(file.(string), ""); err != nil {
				return nil, err
			}
		}
		template, err := ParseTemplate(root + "/{path:path}")
		if err == nil {
			found, err = Extract([]*Template{template}, map[string]any{"path": files}, resolve)
		}
		// To some services a host is the start of a relative path, and others ignore it.
		if err != nil || host == "" || strings.EqualFold(host, "localhost") {
			return found, err
		}
	}
	id := root + "/" + scheme
	literal := id
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" {
			literal += "/" + Escape(decode(segment))
		}
	}
	return append(found, slices.Compact([]Resource{{ID: literal}, {ID: id + spread(plain)}, {ID: id + spread(hostAlone.ReplaceAllString(plain, "$1$2"))}})...), nil
}

// FoldURI gives one spelling to the URIs that some service may take for the same.
func FoldURI(uri string) string {
	return strings.TrimRight(fold(withoutQuery(decodeAll(uri))), "/")
}

func withoutQuery(uri string) string {
	if i := strings.IndexAny(uri, "?#"); i >= 0 {
		return uri[:i]
	}
	return uri
}

// cutHost splits what follows "file:". The path starts with a slash.
func cutHost(rest string) (host, path string) {
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		host, path, _ = strings.Cut(after, "/")
		return host, "/" + path
	}
	return "", rest
}

// decode leaves a stray percent sign as it is, as lenient services do.
func decode(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(escape string) string {
		c, _ := url.PathUnescape(escape) // it is well formed
		return c
	})
}

func decodeAll(text string) string { return decode(decode(decode(text))) }
