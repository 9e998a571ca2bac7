package schema

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern/postern/internal/payload"
)

// The library allocates for every value, and collects every error. A rule walks
// the common keywords without doing either, and hands the library each part that
// it is not sure of: so it may only ever be a quicker way to the same verdict.
type rule struct {
	schema   *jsonschema.Schema
	plain    bool // it uses no keyword that check does not know
	types    types
	min, max int64 // integers in this range are within the bounds
	members  byName[member]
	required int // how many of the members are
	others   *rule
	items    *rule
	all      []*rule
	either   []*rule // anyOf or oneOf
}

type member struct {
	rule     *rule // nil if it is only required
	required bool
}

type types uint8

const (
	null types = 1 << iota
	boolean
	integer
	fraction
	text
	array
	object
)

var typesByName = map[string]types{"null": null, "boolean": boolean, "integer": integer, "number": integer | fraction, "string": text, "array": array, "object": object}

// typeOf gives both kinds of number for one such as 1.0, which is an integer.
func typeOf(value payload.Node) types {
	raw := value.Raw()
	switch raw[0] {
	case '"':
		return text
	case '{':
		return object
	case '[':
		return array
	case 't', 'f':
		return boolean
	case 'n':
		return null
	}
	for i := range len(raw) {
		if raw[i] == '.' || raw[i] > '9' {
			return integer | fraction
		}
	}
	return integer
}

// rules builds the rule for root, and makes the library count its steps.
func (v *validator) rules(root *jsonschema.Schema) *rule {
	made := map[*jsonschema.Schema]*rule{}
	dynamic := false
	var build func(s *jsonschema.Schema) *rule
	build = func(s *jsonschema.Schema) *rule {
		if s == nil || made[s] != nil {
			return made[s]
		}
		r := &rule{schema: s, plain: isPlain(s), types: math.MaxUint8}
		made[s] = r
		dynamic = dynamic || s.DynamicRef != nil || s.RecursiveRef != nil
		if s.Types != nil && !s.Types.IsEmpty() {
			r.types = 0
			for _, name := range s.Types.ToStrings() {
				r.types |= typesByName[name]
			}
		}
		r.min, r.max = max(bound(s.Minimum, -1, 0), bound(s.ExclusiveMinimum, -1, 1)), min(bound(s.Maximum, 1, 0), bound(s.ExclusiveMaximum, 1, 1))
		for name, property := range s.Properties {
			sub := build(property)
			r.members.put(name).rule = sub
		}
		for _, name := range s.Required {
			if m := r.members.put(name); !m.required {
				m.required = true
				r.required++
			}
		}
		r.others, r.items = build(asSchema(s.AdditionalProperties)), build(cmp.Or(s.Items2020, asSchema(s.Items)))
		for _, part := range present(append([]*jsonschema.Schema{s.Ref}, s.AllOf...)) {
			r.all = append(r.all, build(part))
		}
		for _, branch := range slices.Concat(s.AnyOf, s.OneOf) {
			r.either = append(r.either, build(branch))
		}
		for _, other := range present(slices.Concat(inPlace(s), ofElements(s), ofOtherMembers(s), []*jsonschema.Schema{s.PropertyNames})) {
			build(other)
		}
		v.countSteps(s)
		return r
	}
	r := build(root)
	r.plain = r.plain && !dynamic // what these refer to depends on the way from the root
	return r
}

// countSteps uses "format", the one callback that the library makes for any value.
func (v *validator) countSteps(s *jsonschema.Schema) {
	format := s.Format
	s.Format = &jsonschema.Format{Validate: func(value any) error {
		if v.step(); format == nil {
			return nil
		}
		return format.Validate(value)
	}}
	if format != nil {
		s.Format.Name = format.Name
	}
}

func isPlain(s *jsonschema.Schema) bool {
	_, tuple := s.Items.([]*jsonschema.Schema)
	return s.Bool == nil && s.Const == nil && s.Not == nil && s.If == nil && s.Format == nil && s.MultipleOf == nil &&
		(s.AnyOf == nil || s.OneOf == nil) &&
		s.MinProperties == nil && s.MaxProperties == nil && s.PropertyNames == nil && s.PatternProperties == nil &&
		s.Dependencies == nil && s.DependentRequired == nil && s.DependentSchemas == nil && s.UnevaluatedProperties == nil &&
		!tuple && !s.UniqueItems && s.Contains == nil && s.AdditionalItems == nil && s.PrefixItems == nil && s.UnevaluatedItems == nil &&
		s.ContentEncoding == nil && s.ContentMediaType == nil
}

// bound gives the last integer that is surely within limit, on its lower (-1) or
// upper (1) side. For an odd limit it gives a range that holds nothing.
func bound(limit *big.Rat, side, exclusive int64) int64 {
	switch {
	case limit == nil:
		return side * math.MaxInt64
	case limit.IsInt() && limit.Num().BitLen() < 63:
		return limit.Num().Int64() - side*exclusive
	}
	return -side * math.MaxInt64
}

// maxHops of $ref and allOf at one value end in the library, which finds cycles.
const maxHops = 16

func (v *validator) check(r *rule, value payload.Node, hops int) *problem {
	v.step()
	kind := typeOf(value)
	if !r.plain || hops > maxHops || r.types&kind != kind || !r.admits(value, kind) {
		return explain(r.schema.Validate(value.Tree()))
	}
	if r.either != nil {
		branch := r.branch(kind)
		if branch == nil {
			return explain(r.schema.Validate(value.Tree()))
		}
		if p := v.check(branch, value, hops+1); p != nil {
			return p
		}
	}
	for _, part := range r.all {
		if p := v.check(part, value, hops+1); p != nil {
			return p
		}
	}
	switch {
	case kind == object:
		return v.checkObject(r, value)
	case kind == array && r.items != nil:
		for i, element := range value.Entries() {
			if p := v.check(r.items, element, 0); p != nil {
				return p.in(strconv.Itoa(i))
			}
		}
	}
	return nil
}

// branch returns the only alternative that a value of this type could match, if so.
func (r *rule) branch(kind types) (only *rule) {
	for _, branch := range r.either {
		if branch.types&kind != 0 {
			if only != nil {
				return nil
			}
			only = branch
		}
	}
	return only
}

// admits reports whether value surely meets the keywords that look no deeper.
func (r *rule) admits(value payload.Node, kind types) bool {
	s := r.schema
	within := func(n int, least, most *int) bool {
		return (least == nil || n >= *least) && (most == nil || n <= *most)
	}
	switch kind {
	case text:
		if s.MinLength == nil && s.MaxLength == nil && s.Enum == nil && s.Pattern == nil {
			return true
		}
		typed := value.Text()
		return (s.MinLength == nil && s.MaxLength == nil || within(utf8.RuneCountInString(typed), s.MinLength, s.MaxLength)) &&
			(s.Enum == nil || slices.Contains(s.Enum.Values, any(typed))) && (s.Pattern == nil || s.Pattern.MatchString(typed))
	case integer, integer | fraction:
		if r.min == -math.MaxInt64 && r.max == math.MaxInt64 {
			return s.Enum == nil
		}
		// Judge a fraction by the integers on either side of it.
		whole, _, fractional := strings.Cut(value.Raw(), ".")
		n, err := strconv.ParseInt(whole, 10, 62)
		low, high := n, n
		if fractional && whole[0] == '-' {
			low--
		} else if fractional {
			high++
		}
		return s.Enum == nil && err == nil && exponentAt(value.Raw()) < 0 && low >= r.min && high <= r.max
	case array:
		return s.Enum == nil && (s.MinItems == nil && s.MaxItems == nil || within(value.Len(), s.MinItems, s.MaxItems))
	}
	return s.Enum == nil
}

func (v *validator) checkObject(r *rule, value payload.Node) (p *problem) {
	found := 0
	for _, entry := range value.Entries() {
		name, sub := entry.Name(), r.others
		if m := r.members.get(name); m != nil {
			if sub = cmp.Or(m.rule, sub); m.required {
				found++
			}
		}
		switch {
		case p != nil:
		case sub != nil:
			if p = v.check(sub, entry, 0); p != nil {
				p = p.in(name)
			}
		case r.schema.AdditionalProperties == false:
			p = &problem{text: "has a member that is none of " + list(slices.Sorted(maps.Keys(r.schema.Properties)))}
		}
	}
	if found == r.required {
		return p
	}
	missing := slices.Clone(r.schema.Required)
	for _, entry := range value.Entries() {
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == entry.Name() })
	}
	return lacks(missing)
}
