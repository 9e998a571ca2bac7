package resource

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
)

// CleanPath makes p clean and absolute, with "/" between its parts. A relative
// path starts at base. Windows rules apply if base has a drive letter or, with
// no base, if p has one. Errors continue a sentence that starts with the
// argument's name.
func CleanPath(p, base string) (string, error) {
	windows := hasDrive(base) || base == "" && hasDrive(p)
	switch {
	case len(p) > MaxLength:
		return "", fmt.Errorf("is longer than %d bytes", MaxLength)
	case strings.ContainsFunc(p, unicode.IsControl):
		return "", errors.New("must not hold control characters")
	case windows:
		p, base = strings.ReplaceAll(p, `\`, "/"), strings.ReplaceAll(base, `\`, "/")
	case strings.Contains(p, `\`): // a separator to some services, and a letter to others
		return "", errors.New(`must use "/" and no backslash`)
	}
	for name := range strings.SplitSeq(p, "/") {
		if name == ".." {
			return "", errors.New(`must not hold ".."; give the absolute path`)
		}
	}
	switch rooted := strings.HasPrefix(p, "/"); {
	case windows && rooted:
		return "", errors.New("must start with a drive letter, or be relative")
	case rooted || windows && hasDrive(p):
	case p == "~" || strings.HasPrefix(p, "~/"): // whose home is meant cannot be told, and a guess would reach another file
		return "", errors.New(`must not start at "~"; give the absolute path`)
	case !windows && !strings.HasPrefix(base, "/"):
		return "", errors.New("must be an absolute path, because the service has no base folder")
	default:
		p = base + "/" + p
	}
	if windows {
		return cleanWindows(p)
	}
	if p = path.Clean(p); strings.TrimRightFunc(p, unicode.IsSpace) != p { // a service that trims would open another file
		return "", errors.New("must not end in white space")
	}
	return p, nil
}

// cleanWindows refuses the spellings that Windows reads as another file's name.
func cleanWindows(p string) (string, error) {
	rest := path.Clean(p[2:])
	for name := range strings.SplitSeq(rest, "/") {
		if strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name {
			return "", errors.New("must not have a name that holds a colon, or ends in a dot or a space")
		}
	}
	return strings.ToUpper(p[:2]) + rest, nil
}

func hasDrive(p string) bool {
	return len(p) >= 3 && (p[0]|0x20)-'a' < 26 && p[1] == ':' && (p[2] == '/' || p[2] == '\\')
}

// spread turns a clean path into segments, each with a slash before it.
func spread(file string) string {
	var id strings.Builder
	id.Grow(len(file) + 1)
	for name := range strings.SplitSeq(file, "/") {
		if name != "" {
			id.WriteByte('/')
			id.WriteString(Escape(name))
		}
	}
	return id.String()
}

// FileID returns the ID that the template prefix+"/{name:path}" gives to an
// absolute path. With "/**" added, it selects that folder.
func FileID(prefix, file string) string {
	if clean, err := CleanPath(file, ""); err == nil {
		file = clean
	}
	return prefix + spread(file)
}
