package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/postern/postern/internal/payload"
)

// A problem is worded from the schema alone. The input may hold values, and even
// member names, that the agent or a log must not see.
type problem struct {
	where []string
	text  string
}

func (p *problem) in(name string) *problem {
	p.where = slices.Insert(p.where, 0, name)
	return p
}

func (p *problem) error(shape Shape) error {
	where := "input"
	for _, name := range p.where {
		if i, err := strconv.Atoi(name); err == nil && len(shape.Element()) > 0 && !shape.takesOthers() {
			where, shape = fmt.Sprintf("%s[%d]", where, i), shape.Element()
			continue
		}
		if !shape.Declares(name) {
			where, shape = where+".*", shape.Member(name)
			continue
		}
		where, shape = where+"."+name, shape.Member(name)
	}
	return errors.New(payload.Visible(where + " " + p.text))
}

func list[T any](values []T) string {
	const most = 20
	var out []byte
	for _, v := range values[:min(len(values), most)] {
		out = append(payload.Canonical(out, v), ", "...)
	}
	if len(values) > most {
		return string(out) + "and more"
	}
	return cmp.Or(strings.TrimSuffix(string(out), ", "), "(none)")
}

func lacks(names []string) *problem { return &problem{text: "lacks " + list(names)} }

// explain words the first of the library's errors. It is nil for none.
func explain(err error) *problem {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return &problem{text: "does not match the schema"}
	}
	for len(e.Causes) > 0 && wraps(e.ErrorKind) {
		e = e.Causes[0]
	}
	return &problem{where: slices.Clone(e.InstanceLocation), text: describe(e.ErrorKind)}
}

func wraps(k jsonschema.ErrorKind) bool {
	switch k.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		return true
	}
	return false
}

func describe(k jsonschema.ErrorKind) string {
	number := func(r *big.Rat) string {
		digits, _ := r.FloatPrec()
		return r.FloatString(digits)
	}
	switch k := k.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Required:
		return lacks(k.Missing).text
	case *kind.Enum:
		return "must be one of " + list(k.Want)
	case *kind.Const:
		return "must be " + list([]any{k.Want})
	case *kind.Format:
		return "must have the format " + k.Want
	case *kind.Pattern:
		return "must match the pattern " + k.Want
	case *kind.Minimum:
		return "must be at least " + number(k.Want)
	case *kind.Maximum:
		return "must be at most " + number(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + number(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + number(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d elements", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d elements", k.Want)
	case *kind.AdditionalProperties:
		return "has a member that the schema does not declare"
	}
	if keyword := k.KeywordPath(); len(keyword) > 0 {
		return fmt.Sprintf("does not meet the schema's %q", keyword[0])
	}
	return "is not allowed by the schema"
}
