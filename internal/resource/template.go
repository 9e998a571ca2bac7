package resource

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Form says how an argument becomes segments.
type Form string

// The forms of an argument: {name}, {name:host}, {name:path} and {name:segments}.
const (
	Plain    Form = ""
	Host     Form = "host"
	Path     Form = "path"
	Segments Form = "segments" // divided at its slashes, and otherwise as it is
)

// An Argument is a placeholder of a template.
type Argument struct {
	Name []string // members from the top of the input; an array stands for its elements
	Form Form
}

func (a Argument) String() string { return strings.Join(a.Name, ".") }

// A part is literal text, or the text between braces.
type part struct {
	text        string
	placeholder bool
	argument    Argument // templates only
}

// split cuts a template or selector into segments, and those into parts.
func split(text string) ([][]part, error) {
	var segments [][]part
	for segment := range strings.SplitSeq(text, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return nil, errors.New(`a segment is empty, "." or ".."; use single slashes, and none at either end`)
		}
		var parts []part
		for segment != "" {
			literal, rest, open := strings.Cut(segment, "{")
			name, rest, closed := strings.Cut(rest, "}")
			if open != closed || open && name == "" || strings.Contains(literal, "}") || strings.Contains(name, "{") {
				return nil, errors.New("braces must come in pairs around a name")
			}
			if literal != "" {
				parts = append(parts, part{text: literal})
			}
			if open {
				parts = append(parts, part{text: name, placeholder: true})
			}
			segment = rest
		}
		segments = append(segments, parts)
	}
	return segments, nil
}

// A Template derives resources from input, as "customers/{id}" does.
type Template struct {
	text      string
	segments  [][]part
	arguments []Argument
}

// ParseTemplate reads a template.
func ParseTemplate(text string) (*Template, error) {
	segments, err := split(text)
	if err != nil {
		return nil, fmt.Errorf("template %q: %w", text, err)
	}
	t := &Template{text: text, segments: segments}
	for i, segment := range segments {
		for n, p := range segment {
			if !p.placeholder {
				if strings.Contains(p.text, "*") {
					return nil, fmt.Errorf(`template %q: "*" belongs in selectors; name an argument, as in {id}`, text)
				}
				continue
			}
			name, form, _ := strings.Cut(p.text, ":")
			a := Argument{Name: strings.Split(name, "."), Form: Form(form)}
			switch {
			case slices.Contains(a.Name, "") || a.Form != Plain && a.Form != Host && a.Form != Path && a.Form != Segments:
				return nil, fmt.Errorf("template %q: {%s} is none of {name}, {a.b}, {name:host}, {name:path} and {name:segments}", text, p.text)
			case a.Form == Path && (i == 0 || i < len(segments)-1 || len(segment) > 1):
				return nil, fmt.Errorf(`template %q: {%s} must be the whole last segment, as in "files/{%[2]s}"`, text, p.text)
			}
			segment[n].argument = a
			t.arguments = append(t.arguments, a)
		}
	}
	return t, nil
}

func (t *Template) String() string { return t.text }

// Arguments lists the placeholders of t. The caller must not change them.
func (t *Template) Arguments() []Argument { return t.arguments }
