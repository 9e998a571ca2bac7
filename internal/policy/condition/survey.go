package condition

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/postern/postern/internal/spelling"
)

// survey is what a condition's text shows of the values it reads.
type survey struct {
	roots  []string
	uses   []use
	loops  bool
	faults []Fault
}

// element stands in a path for any element of a list.
const element = "[]"

// use is one reading of a value inside a variable, such as input.items[].price.
type use struct {
	path    []string
	tested  bool     // by has(), ?. or `in`, so the value may be absent
	against []string // the JSON types of the literals that it is compared with
}

func (u use) String() string {
	return strings.ReplaceAll(strings.Join(u.path, "."), "."+element, element)
}

// bindings gives the path that each loop variable stands for, nil if unknown.
type bindings map[string][]string

func surveyOf(e ast.Expr) survey {
	var s survey
	s.walk(e, nil)
	fields := []string{"agent", "declared", "device"}
	for _, u := range s.uses {
		if u.path[0] == "originator" && !slices.Contains(fields, u.path[1]) {
			s.faults = append(s.faults, Fault{Message: fmt.Sprintf("there is no %s", u), Remedy: spelling.Choose(u.path[1], fields)})
		}
	}
	return s
}

// Attributes names the attributes of the account that the condition reads.
func (s *survey) Attributes() []string {
	var names []string
	for _, u := range s.uses {
		if name := u.path[1]; u.path[0] == "account" && !slices.Contains(append(names, "id", "groups", "roles"), name) {
			names = append(names, name)
		}
	}
	return names
}

// walk records the uses in e, and gives the path that e itself reads, if it is one.
func (s *survey) walk(e ast.Expr, bound bindings) []string {
	switch e.Kind() {
	case ast.IdentKind:
		name, global := strings.CutPrefix(e.AsIdent(), ".")
		if path, ok := bound[name]; ok && !global {
			return path
		}
		s.roots = append(s.roots, name)
		return []string{name}
	case ast.SelectKind:
		path := s.step(s.walk(e.AsSelect().Operand(), bound), e.AsSelect().FieldName(), e.AsSelect().IsTestOnly())
		if !e.AsSelect().IsTestOnly() {
			return path
		}
	case ast.CallKind:
		return s.call(e.AsCall(), bound)
	case ast.ComprehensionKind:
		s.loops = true
		loop, inner := e.AsComprehension(), bindings{}
		maps.Copy(inner, bound)
		inner[loop.IterVar()] = s.step(s.walk(loop.IterRange(), bound), element, true)
		inner[loop.AccuVar()] = nil
		s.walk(loop.AccuInit(), bound)
		s.walk(loop.LoopCondition(), inner)
		s.walk(loop.LoopStep(), inner)
		s.walk(loop.Result(), inner)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			s.walk(item, bound)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			key := entry.AsMapEntry().Key()
			if _, ok := key.AsLiteral().(types.Double); ok {
				s.faults = append(s.faults, Fault{Message: "a map's key has a decimal point", Remedy: "Use a list, or whole numbers."})
			}
			s.walk(key, bound)
			s.walk(entry.AsMapEntry().Value(), bound)
		}
	case ast.StructKind:
		s.faults = append(s.faults, Fault{Message: "a condition cannot build a message", Remedy: "Use a map or a plain value."})
	}
	return nil
}

func (s *survey) step(path []string, name string, tested bool) []string {
	if path == nil {
		return nil
	}
	path = append(slices.Clip(path), name)
	s.uses = append(s.uses, use{path: path, tested: tested})
	return path
}

func (s *survey) call(call ast.CallExpr, bound bindings) []string {
	args := call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	paths := make([][]string, len(args))
	for i, arg := range args {
		paths[i] = s.walk(arg, bound)
	}
	if len(args) != 2 {
		return nil
	}
	switch name := call.FunctionName(); name {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		switch key := args[1].AsLiteral().(type) {
		case types.String:
			return s.step(paths[0], string(key), name != operators.Index)
		case types.Int:
			return s.step(paths[0], element, true)
		}
	case "orValue":
		return paths[0]
	case operators.In:
		if key, ok := args[0].AsLiteral().(types.String); ok && len(paths[1]) == 1 && (paths[1][0] == "input" || paths[1][0] == "account") {
			s.step(paths[1], string(key), true)
		} else if args[1].Kind() == ast.ListKind {
			s.compare(paths[0], args[1].AsList().Elements()...)
		}
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		s.compare(paths[0], args[1])
		s.compare(paths[1], args[0])
	case overloads.Matches:
		if args[1].Kind() != ast.LiteralKind {
			s.faults = append(s.faults, Fault{Message: "the pattern of matches() is computed, so its cost has no bound", Remedy: "Write the pattern in quotes."})
		}
		fallthrough
	case overloads.StartsWith, overloads.EndsWith, overloads.Contains:
		s.compare(paths[0], args[1])
	}
	return nil
}

func (s *survey) compare(path []string, with ...ast.Expr) {
	u := use{path: path}
	for _, e := range with {
		if kind := kindOf(e.AsLiteral()); kind != "" && !slices.Contains(u.against, kind) {
			u.against = append(u.against, kind)
		}
	}
	if len(path) > 1 && u.against != nil {
		s.uses = append(s.uses, u)
	}
}

func kindOf(literal ref.Val) string {
	switch literal.(type) {
	case types.String:
		return "string"
	case types.Int, types.Uint, types.Double:
		return "number"
	case types.Bool:
		return "boolean"
	}
	return ""
}
