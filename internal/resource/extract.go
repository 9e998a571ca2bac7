package resource

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payload"
)

var errTooMany = fmt.Errorf("the input names more than %d resources; split the call", MaxPerCall)

// Extract derives the distinct resources of input, a tree from payload.Parse whose
// paths have been through CleanPath. If resolve is not nil, each path that it
// changes gives a further resource. Errors quote no value of input.
func Extract(templates []*Template, input any, resolve func(path string) (string, error)) ([]Resource, error) {
	var all []Resource
	named := false
	for _, t := range templates {
		x := extraction{input: input, found: all}
		if err := x.expand(t.segments, "", 0, ""); err != nil {
			return nil, err
		}
		named = named || len(x.found)-len(all) > x.empty
		all = x.found
	}
	if !named {
		return nil, errors.New("the input names no resource: a list that must name one is empty")
	}
	for _, r := range all {
		if r.File == "" || resolve == nil {
			continue
		}
		real, err := resolve(r.File)
		if err != nil {
			return nil, errors.New("the symbolic links in a path cannot be resolved")
		}
		if real != r.File {
			all = append(all, Resource{ID: strings.TrimSuffix(r.ID, spread(r.File)) + spread(real), File: real})
		}
	}
	if len(all) > 1 {
		seen := map[Resource]bool{}
		all = slices.DeleteFunc(all, func(r Resource) bool {
			again := seen[r]
			seen[r] = true
			return again
		})
	}
	return all, nil
}

type extraction struct {
	input any
	found []Resource
	empty int // how many of found stand for an empty array
}

// expand continues with part n of the first segment. above is the ID of the
// segments that are done, and text is this segment so far.
func (x *extraction) expand(segments [][]part, above string, n int, text string) error {
	if len(segments) == 0 {
		return x.add(Resource{ID: above})
	}
	if n == len(segments[0]) {
		if above != "" {
			text = above + "/" + text
		}
		return x.expand(segments[1:], text, 0, "")
	}
	p := &segments[0][n]
	if !p.placeholder {
		return x.expand(segments, above, n+1, text+p.text)
	}
	return x.each(x.input, p.argument, 0, func(v any) error {
		if v == nil || v == "" { // services read both as "not given"
			if above == "" {
				return fmt.Errorf("%s is needed to name the resource", p.argument)
			}
			return x.add(Resource{ID: above, Subtree: true})
		}
		values, err := p.argument.read(v)
		if err != nil {
			return fmt.Errorf("%s %w", p.argument, err)
		}
		if p.argument.Form == Path {
			return x.add(Resource{ID: above + spread(values[0]), File: values[0]})
		}
		for _, value := range values {
			if err := x.expand(segments, above, n+1, text+p.argument.escape(value)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (x *extraction) add(r Resource) error {
	if len(x.found) == MaxPerCall {
		return errTooMany
	}
	if len(r.ID) > MaxLength {
		return fmt.Errorf("the input names a resource longer than %d bytes", MaxLength)
	}
	x.found = append(x.found, r)
	return nil
}

// each visits every value of a below v, and nil for one that is absent.
func (x *extraction) each(v any, a Argument, depth int, visit func(any) error) error {
	if list, ok := v.([]any); ok {
		if len(list) == 0 { // to many services an empty filter means everything
			x.empty++
			return visit(nil)
		}
		for _, element := range list {
			if err := x.each(element, a, depth, visit); err != nil {
				return err
			}
		}
		return nil
	}
	if v == nil || depth == len(a.Name) {
		return visit(v)
	}
	object, ok := v.(map[string]any)
	if !ok {
		return fmt.Errorf("%s must be an object", strings.Join(a.Name[:depth], "."))
	}
	return x.each(object[a.Name[depth]], a, depth+1, visit)
}

func (a Argument) escape(value string) string {
	if a.Form == Segments {
		return strings.ReplaceAll(Escape(value), "%2F", "/")
	}
	return Escape(value)
}

func (a Argument) read(v any) ([]string, error) {
	if n, ok := v.(json.Number); ok && (a.Form == Plain || a.Form == Segments) {
		if digits := string(payload.Canonical(nil, n)); !strings.ContainsAny(digits, ".e") {
			return []string{digits}, nil
		}
	}
	text, ok := v.(string)
	switch {
	case !ok && a.Form == Plain:
		return nil, errors.New("must be a string or an integer")
	case !ok:
		return nil, errors.New("must be a string")
	case a.Form == Segments && slices.ContainsFunc(strings.Split(text, "/"), func(s string) bool { return s == "" || s == "." || s == ".." }):
		return nil, errors.New(`cannot have a segment that is empty, "." or ".."`)
	case a.Form == Host:
		return hosts(text, NamesURL(a.Name[len(a.Name)-1]))
	}
	return []string{text}, nil
}
