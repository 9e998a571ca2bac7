package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A Shape is all that a schema declares about one place in the input, through
// every $ref and in every branch. It is empty where the schema says nothing.
type Shape []*node

// A node is one schema, merged with those that apply to the same value.
type node struct {
	types    []string
	members  byName[Shape]
	required []string
	folded   map[string]string // a declared name, by its folded form
	twins    bool              // two declared names differ only by case
	others   Shape             // of members that are not declared
	open     bool
	elements Shape
}

func asSchema(v any) *jsonschema.Schema {
	s, _ := v.(*jsonschema.Schema)
	return s
}

func present(schemas []*jsonschema.Schema) []*jsonschema.Schema {
	return slices.DeleteFunc(schemas, func(s *jsonschema.Schema) bool { return s == nil })
}

// inPlace lists the schemas that s applies to its own value.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		all = append(all, asSchema(dependency))
	}
	return present(slices.AppendSeq(all, maps.Values(s.DependentSchemas)))
}

func ofElements(s *jsonschema.Schema) []*jsonschema.Schema {
	tuple, _ := s.Items.([]*jsonschema.Schema)
	return present(slices.Concat(tuple, s.PrefixItems, []*jsonschema.Schema{asSchema(s.Items), asSchema(s.AdditionalItems), s.Items2020, s.Contains, s.UnevaluatedItems}))
}

func ofOtherMembers(s *jsonschema.Schema) []*jsonschema.Schema {
	return present(slices.AppendSeq([]*jsonschema.Schema{asSchema(s.AdditionalProperties), s.UnevaluatedProperties}, maps.Values(s.PatternProperties)))
}

func shapeOf(root *jsonschema.Schema) Shape {
	made := map[*jsonschema.Schema]*node{}
	var build func(schemas ...*jsonschema.Schema) Shape
	build = func(schemas ...*jsonschema.Schema) (shape Shape) {
		for _, s := range schemas {
			if made[s] == nil {
				made[s] = &node{folded: map[string]string{}}
				made[s].merge(s, build)
			}
			shape = append(shape, made[s])
		}
		return shape
	}
	return build(root)
}

func (n *node) merge(first *jsonschema.Schema, build func(...*jsonschema.Schema) Shape) {
	declare := func(name string, shape Shape) {
		member := n.members.put(name)
		*member = member.with(shape)
		folded := string(appendFolded(nil, name))
		if other, ok := n.folded[folded]; ok && other != name {
			n.twins = true
		}
		n.folded[folded] = name
	}
	queue := []*jsonschema.Schema{first}
	certain := []*jsonschema.Schema{first} // these apply whichever branch is taken
	for i := 0; i < len(queue); i++ {
		s := queue[i]
		for _, next := range inPlace(s) {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
		negated := slices.ContainsFunc(queue, func(above *jsonschema.Schema) bool { return above.Not == s || above.If == s })
		if s.Types != nil && !negated {
			n.types = append(n.types, s.Types.ToStrings()...)
		}
		for name, property := range s.Properties {
			declare(name, build(property))
		}
		for _, name := range s.Required {
			declare(name, nil)
		}
		if slices.Contains(certain, s) {
			certain = append(append(certain, s.Ref), s.AllOf...)
			n.required = append(n.required, s.Required...)
		}
		n.others = n.others.with(build(ofOtherMembers(s)...))
		n.open = n.open || s.AdditionalProperties == true || asSchema(s.AdditionalProperties) != nil || len(s.PatternProperties) > 0
		n.elements = n.elements.with(build(ofElements(s)...))
	}
}

// with never changes s, which other goroutines may be reading.
func (s Shape) with(more Shape) Shape {
	if len(s) == 0 {
		return more
	}
	for _, n := range more {
		if !slices.Contains(s, n) {
			s = append(slices.Clip(s), n)
		}
	}
	return s
}

// Declares reports whether the schema names this member.
func (s Shape) Declares(name string) bool {
	_, declared := s.lookUp(name)
	return declared
}

func (s Shape) lookUp(name string) (shape Shape, declared bool) {
	for _, n := range s {
		if member := n.members.get(name); member != nil {
			shape, declared = shape.with(*member), true
		}
		if len(n.others) > 0 {
			shape = shape.with(n.others)
		}
	}
	return shape, declared
}

// Requires reports whether the schema requires this member outside any alternative.
func (s Shape) Requires(name string) bool {
	return slices.ContainsFunc(s, func(n *node) bool { return slices.Contains(n.required, name) })
}

// Members lists the declared members, sorted.
func (s Shape) Members() []string {
	var names []string
	for _, n := range s {
		names = append(names, n.members.names...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Open reports whether a member that is not declared is more likely meant than
// misspelt: the schema describes further members, or this may be an object and it
// declares none.
func (s Shape) Open() bool {
	types := s.Types()
	return s.takesOthers() || len(s.Members()) == 0 && (len(types) == 0 || slices.Contains(types, "object"))
}

func (s Shape) takesOthers() bool {
	return slices.ContainsFunc(s, func(n *node) bool { return n.open })
}

// Member gives the shape of a member, declared or not.
func (s Shape) Member(name string) Shape {
	shape, _ := s.lookUp(name)
	return shape
}

// Element gives the shape of an array's elements.
func (s Shape) Element() (shape Shape) {
	for _, n := range s {
		shape = shape.with(n.elements)
	}
	return shape
}

// Elements looks through arrays, as a template does: it is the shape of the
// elements if s describes any, and else s.
func (s Shape) Elements() Shape {
	for range 8 {
		if len(s.Element()) > 0 {
			s = s.Element()
		}
	}
	return s
}

// Types lists the JSON Schema types that are named, sorted. None means any.
func (s Shape) Types() []string {
	var types []string
	for _, n := range s {
		types = append(types, n.types...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}
