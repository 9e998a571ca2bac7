// Package resource names what a call acts on. Templates derive resources from
// input, and selectors match them. It does no I/O.
package resource

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Limits on the resources of one call, before symbolic links are resolved, and on
// the bytes of one ID.
const (
	MaxPerCall = 1000
	MaxLength  = 4096
)

// A Resource is one thing that a call acts on.
type Resource struct {
	ID      string // escaped segments, joined by "/"
	Subtree bool   // it stands for everything below it too
	File    string // the clean absolute path, if it came from {name:path}
}

// Ancestry returns every prefix of id, from its first segment to id itself.
func Ancestry(id string) []string {
	ancestry := make([]string, 0, strings.Count(id, "/")+1)
	for i := range len(id) {
		if id[i] == '/' {
			ancestry = append(ancestry, id[:i])
		}
	}
	return append(ancestry, id)
}

// Within reports whether r is a file in dir or dir itself, regardless of case and
// Unicode form. A write to a folder above dir counts too: it could move dir away.
func Within(r Resource, dir string, write bool) bool {
	if r.File == "" {
		return false
	}
	folder := func(path string) string {
		return strings.TrimSuffix(fold(strings.ReplaceAll(path, `\`, "/")), "/")
	}
	inside := func(inner, outer string) bool {
		rest, ok := strings.CutPrefix(inner, outer)
		return ok && (rest == "" || rest[0] == '/')
	}
	file, dir := folder(r.File), folder(dir)
	return inside(file, dir) || write && inside(dir, file)
}

// Under reports whether a name is root or below it, exactly as both are written.
func Under(name, root string) bool {
	rest, ok := strings.CutPrefix(name, root)
	return ok && (rest == "" || rest[0] == '/')
}

func reserved(r rune) bool {
	return r < ' ' || r == 0x7f || r == '%' || r == '/' || r == '*' || r == '{' || r == '}'
}

// Escape turns text into one segment of an ID. As a selector, that segment
// matches only itself.
func Escape(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	if !strings.ContainsFunc(text, reserved) {
		return text
	}
	var out []byte
	for _, c := range []byte(text) {
		if reserved(rune(c)) {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// unescaper undoes only what Escape does, so a selector can say "100%" or "a%20b"
// for a folder of that name.
var unescaper = func() *strings.Replacer {
	var pairs []string
	for c := range rune(utf8.RuneSelf) {
		if reserved(c) || c == '.' {
			pairs = append(pairs, fmt.Sprintf("%%%02X", c), string(c), fmt.Sprintf("%%%02x", c), string(c))
		}
	}
	return strings.NewReplacer(pairs...)
}()

func unescape(segment string) string {
	if !strings.Contains(segment, "%") {
		return segment
	}
	return unescaper.Replace(segment)
}

// fold gives one spelling to all names that some file system or service may take
// for the same: it drops case, Unicode form and characters of no width.
func fold(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	s = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFKD.String(s))
	return norm.NFKD.String(cases.Fold().String(s))
}

func isASCII(s string) bool {
	return !slices.ContainsFunc([]byte(s), func(c byte) bool { return c >= utf8.RuneSelf })
}
