package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/spelling"
)

// The YAML library's own decoder reads null as absent, and stops short of the
// place and remedy of each fault. This one walks its tree instead.

type (
	defaulter interface{ defaults() }
	checkable interface{ check(c *checker, at Key) }
)

// decodeFile reads c.file's tree into a pointer, and runs the checks.
func (c *checker) decodeFile(into any) {
	c.unread, c.faulty = map[string]bool{}, map[string]bool{}
	c.decode(c.file.root, reflect.ValueOf(into).Elem(), nil, "")
	for _, check := range c.checks {
		check()
	}
}

// reject reports a value that cannot be read.
func (c *checker) reject(n *yaml.Node, at Key, message, remedy string) {
	c.problems = append(c.problems, Problem{File: ConfigName, Line: n.Line, Column: n.Column, Message: message, Remedy: remedy})
	c.unread[dotted(at)], c.unread[dotted(at[:max(len(at)-1, 0)])] = true, true
	c.noteError(at)
}

func (c *checker) rejectEmpty(n *yaml.Node, at Key) {
	c.reject(n, at, dotted(at)+" is empty", "Give it a value, or remove the key.")
}

func (c *checker) decode(n *yaml.Node, v reflect.Value, at Key, tag reflect.StructTag) {
	n = follow(n)
	mayBeEmpty := tag.Get("empty") == "ok"
	switch {
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" || n.Tag == "!":
		c.reject(n, at, "YAML reads a value that starts with ! as a tag", "Put the whole value in quotes.")
		return
	case isNull(n) && !mayBeEmpty:
		c.rejectEmpty(n, at)
		return
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if v = v.Elem(); v.Kind() == reflect.Slice && n.Kind == yaml.SequenceNode {
			mayBeEmpty = true // the pointer tells an empty list from none
		}
	}

	target := v.Addr().Interface()
	if d, ok := target.(defaulter); ok {
		d.defaults()
	}
	_, ownYAML := target.(yaml.Unmarshaler)
	if _, ok := target.(interface{ UnmarshalYAML(func(any) error) error }); ok {
		ownYAML = v.Kind() != reflect.Slice || v.Type().Elem().Kind() != reflect.String // one or many: read here
	}
	_, ownText := target.(encoding.TextUnmarshaler)
	switch {
	case isNull(n):
	case n.Kind == yaml.SequenceNode && len(n.Content) == 0 && !mayBeEmpty:
		c.reject(n, at, dotted(at)+" is an empty list", "List at least one, or remove the key.")
	case ownYAML || ownText || v.Kind() == reflect.Interface:
		c.decodeForeign(n, target, at)
	case v.Kind() == reflect.Struct:
		c.decodeStruct(n, v, at)
	case v.Kind() == reflect.Map:
		c.decodeMap(n, v, at, tag)
	case v.Kind() == reflect.Slice:
		c.decodeList(n, v, at, tag)
	default:
		c.decodeScalar(n, v, at, tag)
	}
	if checked, ok := target.(checkable); ok {
		c.checks = append(c.checks, func() { checked.check(c, at) })
	}
}

// decodeForeign leaves a value to its own type.
func (c *checker) decodeForeign(n *yaml.Node, target any, at Key) {
	c.uniqueKeys(n, at, true)
	err := n.Load(target, yaml.WithKnownFields())
	if err == nil {
		return
	}
	if many, ok := errors.AsType[*yaml.LoadErrors](err); ok && len(many.Errors) > 0 {
		err = many.Errors[0]
	}
	message := err.Error()
	if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		message = one.Message
	}
	c.reject(n, at, dotted(at)+": "+message, "See docs/configuration.md for its form.")
}

func (c *checker) decodeStruct(n *yaml.Node, v reflect.Value, at Key) {
	fields := fieldsOf(v.Type())
	if n.Kind == yaml.ScalarNode {
		for _, f := range fields {
			if f.Tag.Get("short") != "" {
				c.decode(n, v.FieldByIndex(f.Index), at, f.Tag)
				return
			}
		}
	}
	c.eachKey(n, at, func(key, value *yaml.Node) {
		if f, ok := fields[key.Value]; ok {
			c.decode(value, v.FieldByIndex(f.Index), at.At(key.Value), f.Tag)
			return
		}
		remedy := spelling.Choose(key.Value, slices.Sorted(maps.Keys(fields)))
		if isNull(follow(value)) && n.Style&yaml.FlowStyle != 0 && !strings.HasPrefix(remedy, "Did") {
			remedy = "Inside { }, put a space after each colon, and quote text that has a comma."
		}
		c.reject(key, at.At(key.Value), fmt.Sprintf("unknown key %q in %s", key.Value, last(at)), remedy)
	})
}

func (c *checker) decodeMap(n *yaml.Node, v reflect.Value, at Key, tag reflect.StructTag) {
	v.Set(reflect.MakeMap(v.Type()))
	c.eachKey(n, at, func(key, value *yaml.Node) {
		item := reflect.New(v.Type().Elem()).Elem()
		if item.Kind() == reflect.String && isNull(follow(value)) {
			c.rejectEmpty(key, at.At(key.Value))
			return
		}
		c.decode(value, item, at.At(key.Value), tag)
		if item.Kind() != reflect.Pointer || !item.IsNil() {
			v.SetMapIndex(reflect.ValueOf(key.Value).Convert(v.Type().Key()), item)
		}
	})
}

// decodeList takes a single word for a list of one.
func (c *checker) decodeList(n *yaml.Node, v reflect.Value, at Key, tag reflect.StructTag) {
	items := n.Content
	if n.Kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.String && tag.Get("list") != "always" {
		items = []*yaml.Node{n}
	} else if n.Kind != yaml.SequenceNode {
		c.reject(n, at, dotted(at)+" must be a list", `Write it as [a, b], or start each item's line with "- ".`)
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if isNull(follow(item)) {
			c.reject(item, at.At(i), dotted(at.At(i))+" is empty", `Remove it, or put it in quotes if it is the text "~" or "null".`)
		} else {
			c.decode(item, v.Index(i), at.At(i), tag)
		}
	}
}

func (c *checker) eachKey(n *yaml.Node, at Key, visit func(key, value *yaml.Node)) {
	if n.Kind != yaml.MappingNode {
		c.reject(n, at, last(at)+" must have keys and values here", "Write key: value, with a space after the colon.")
		return
	}
	c.uniqueKeys(n, at, false)
	for key, value := range distinctMembers(n) {
		visit(key, value)
	}
}

// uniqueKeys checks the keys of a mapping and of those merged into it, and if deep of all inside it.
func (c *checker) uniqueKeys(n *yaml.Node, at Key, deep bool) {
	n = follow(n)
	lines := map[string]int{}
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		key := follow(n.Content[i])
		if key.Kind != yaml.ScalarNode {
			c.reject(key, at, "this is read as a key, and is not a plain name", "Put text that has { or [ in quotes.")
		} else if first, ok := lines[key.Value]; ok {
			c.reject(n.Content[i], at.At(key.Value), fmt.Sprintf("the key %q is already on line %d", key.Value, first), "Merge the two.")
		}
		lines[key.Value] = key.Line
		if !isMerge(key) {
			continue
		}
		for _, base := range merged(n.Content[i+1]) {
			if follow(base).Kind != yaml.MappingNode {
				c.reject(base, at, "<< can only merge keys and values", "Point it at an anchor on a mapping.")
			}
			c.uniqueKeys(base, at, false)
		}
	}
	for i := 0; deep && i < len(n.Content); i++ {
		c.uniqueKeys(n.Content[i], at, true)
	}
}

var fieldCache sync.Map // reflect.Type to its fieldsOf

// fieldsOf gives a struct's fields by their keys, those of embedded structs included.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if f.IsExported() && name != "" && name != "-" {
			fields[name] = f
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
