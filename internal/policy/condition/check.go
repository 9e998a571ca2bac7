package condition

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/spelling"
)

// Schemas are the input schemas of the checkpoints that a rule concerns.
type Schemas struct {
	ids     []string
	shapes  []func() (schema.Shape, error)
	checked map[string]Fault // by kind of use, since many conditions differ only in their numbers
}

// Add includes a checkpoint. Its schema is compiled only if a condition needs it.
func (s *Schemas) Add(id string, shape func() (schema.Shape, error)) {
	s.ids, s.shapes = append(s.ids, id), append(s.shapes, shape)
}

// Check compares a condition's use of input with the schemas. What fits none of them is an error.
func (s *Schemas) Check(c *Condition) []Fault {
	if s.checked == nil {
		s.checked = map[string]Fault{}
	}
	var faults []Fault
	for _, u := range c.uses {
		if u.path[0] != "input" {
			continue
		}
		guarded := u.against != nil || slices.ContainsFunc(c.uses, func(o use) bool { return o.tested && slices.Equal(o.path, u.path) })
		key := fmt.Sprintf("%q %q %t", u.path, u.against, guarded)
		f, ok := s.checked[key]
		if !ok {
			f = s.checkUse(u, guarded)
			s.checked[key] = f
		}
		if f.Message != "" && !slices.Contains(faults, f) {
			faults = append(faults, f)
		}
	}
	if slices.ContainsFunc(faults, func(f Fault) bool { return !f.Warning }) {
		return slices.DeleteFunc(faults, func(f Fault) bool { return f.Warning })
	}
	return faults
}

func (s *Schemas) checkUse(u use, guarded bool) Fault {
	var wrong, risky Fault
	fits := false
	for i, id := range s.ids {
		shape, _ := s.shapes[i]() // one that cannot be used says nothing here, and refuses every call
		f := find(shape, u.path)
		if risky.Message == "" && !guarded && (f.missing > 0 || f.optional) {
			risky = Fault{
				Message: fmt.Sprintf("a call of %s that has no %s will be refused, since the condition cannot be evaluated", id, u),
				Remedy:  fmt.Sprintf("If that is not what you want, write has(%s) && before it is used.", u), Warning: true,
			}
		}
		if fault := u.misfit(id, f); fault.Message == "" {
			fits = true
		} else if wrong.Message == "" {
			wrong = fault
		}
		if fits && (guarded || risky.Message != "") {
			break
		}
	}
	if !fits {
		return wrong
	}
	return risky
}

// finding is what a schema says of a path.
type finding struct {
	shape    schema.Shape
	missing  int      // index in the path of a name that is not declared; 0 if none
	declared []string // the names that are declared in its place
	optional bool     // the last name is not required
}

// find follows a path that begins with "input". Where the schema says nothing, it objects to nothing.
func find(shape schema.Shape, path []string) finding {
	optional := false
	for i := 1; i < len(path); i++ {
		switch name := path[i]; {
		case name == element:
			shape, optional = shape.Element(), false
		case !shape.Declares(name) && !shape.Open():
			return finding{missing: i, declared: shape.Members()}
		default:
			shape, optional = shape.Member(name), shape.Declares(name) && !shape.Requires(name)
		}
	}
	return finding{shape: shape, optional: optional}
}

func (u use) misfit(id string, f finding) Fault {
	if f.missing > 0 {
		remedy := "It declares nothing there."
		if f.declared != nil {
			remedy = spelling.Choose(u.path[f.missing], f.declared)
		}
		return Fault{Message: fmt.Sprintf("the condition reads %s, which is not an argument of %s", use{path: u.path[:f.missing+1]}, id), Remedy: remedy}
	}
	kinds := f.shape.Types()
	for _, kind := range u.against {
		if kinds != nil && !slices.Contains(kinds, kind) && (kind != "number" || !slices.Contains(kinds, "integer")) {
			return Fault{
				Message: fmt.Sprintf("the condition compares %s with a %s, but in %s its type is %s", u, kind, id, spelling.Or(kinds)),
				Remedy:  "Compare like with like. double() reads a number from a string.",
			}
		}
	}
	return Fault{}
}
