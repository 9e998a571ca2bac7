package disclosure

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fields is an `output` setting as it is written: each field's name gives a
// mode, or the Fields of the object or list of objects that it holds.
type Fields map[string]any

// mode is what becomes of one field.
type mode uint8

const (
	unlisted mode = iota // omitted because nothing names it
	omit
	approver // omitted, and kept for the person who reviews a call on its record
	blank    // a mask that shows nothing
	mask
	alias
	show   // a single value, or a list of them
	all    // anything, with whatever is added to it later
	nested // an object, or a list of them, with rules of its own
)

var modes = map[string]mode{"omit": omit, "approver": approver, "mask": mask, "alias": alias, "show": show, "all": all}

// stricter returns the mode that reveals only what both reveal. A mask gives
// away characters and an alias gives away equality, so together they give nothing.
func stricter(a, b mode) mode {
	if min(a, b) == mask && max(a, b) == alias {
		return blank
	}
	return min(a, b)
}

// node is the rule for one field.
type node struct {
	name   string // as the setting spells it
	mode   mode
	fields map[string]*node
	rest   *node    // for members that fields does not name
	narrow []string // the fields that show less than rest, and so match in any case
	record *record  // which record an object is; nil if it is part of the one around it
}

var (
	nothing    = &node{mode: unlisted}
	everything = &node{name: "*", mode: all}
)

func (n *node) child(name []byte) *node {
	if n.mode == all {
		return everything
	}
	if child := n.fields[string(name)]; child != nil {
		return child
	}
	for _, listed := range n.narrow {
		if strings.EqualFold(listed, string(name)) {
			return n.fields[listed]
		}
	}
	return n.rest
}

// channels are the parts of a result that have no fields, and can only be shown or withheld whole.
type channels struct{ text, media, errors bool }

// Exposure is a compiled `output` setting of a checkpoint.
type Exposure struct {
	root *node
	channels
	protected *Tightening // its withheld fields by name, for errors, which have a shape of their own
	withholds bool        // it masks, aliases or omits something, and does not merely leave it unlisted
}

// FieldError is a mistake in Fields.
type FieldError struct {
	Path    []string
	Problem string
}

func (e *FieldError) Error() string {
	return strings.Join(append([]string{"output"}, e.Path...), ".") + ": " + e.Problem
}

func mistake(path []string, format string, args ...any) error {
	return &FieldError{slices.Clone(path), fmt.Sprintf(format, args...)}
}

// Compile checks an `output` setting. Nil gives nil, which exposes everything.
func Compile(fields Fields) (*Exposure, error) {
	if fields == nil {
		return nil, nil
	}
	e := &Exposure{protected: &Tightening{}}
	fields, err := e.take(fields)
	if err == nil {
		e.root, err = e.object(fields, nil)
	}
	return e, err
}

// take reads the keys that name channels, and returns the others.
func (c *channels) take(fields Fields) (Fields, error) {
	fields = maps.Clone(fields)
	for key, shown := range map[string]*bool{"$text": &c.text, "$media": &c.media, "$errors": &c.errors} {
		value, ok := fields[key]
		if *shown = value == "show"; ok && !*shown {
			return nil, mistake([]string{key}, "it can only be show; leave it out to withhold")
		}
		delete(fields, key)
	}
	c.errors = c.errors || c.text
	return fields, nil
}

func (e *Exposure) object(fields Fields, path []string) (n *node, err error) {
	n = &node{mode: nested, fields: map[string]*node{}, rest: nothing}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := append(slices.Clip(path), key)
		if key == "$record" {
			template, _ := fields[key].(string)
			if n.record, err = parseRecord(template); err != nil {
				return nil, mistake(at, `%v; write it as "customers/{id}"`, err)
			}
			continue
		}
		name, m, below, err := entry(fields, at)
		if err != nil {
			return nil, err
		}
		child := &node{mode: m}
		if m == nested {
			if child, err = e.object(below, at); err != nil {
				return nil, err
			}
		}
		e.withholds = e.withholds || m < show
		if child.name = key; key == "*" {
			n.rest = child
		} else if n.fields[name] = child; m < show {
			e.protected.add([]string{name}, min(m, blank))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.fields)) {
		if m := n.fields[name].mode; m < min(show, n.rest.mode) || m == nested && n.rest.mode == all {
			n.narrow = append(n.narrow, name)
		}
	}
	return n, nil
}

// entry reads the key at the end of path.
func entry(fields Fields, path []string) (name string, m mode, below Fields, err error) {
	key := path[len(path)-1]
	name = strings.TrimPrefix(key, "$")
	if name != key && !strings.HasPrefix(name, "$") {
		return "", 0, nil, mistake(path, "this key means nothing here; for a field of that name, write $%s", key)
	}
	switch value := fields[key].(type) {
	case Fields:
		return name, nested, value, nil
	case map[string]any:
		return name, nested, value, nil
	case string:
		if m, ok := modes[value]; ok {
			return name, m, nil, nil
		}
	}
	return "", 0, nil, mistake(path, "write show, all, mask, alias, approver or omit, or list the fields inside it (the same way for a list of objects)")
}

// Withheld returns, in lower case, the names of the fields that are masked, aliased or omitted by name.
func (e *Exposure) Withheld() []string {
	if e == nil {
		return nil
	}
	return e.protected.Names()
}
