package condition

import (
	"math"
	"math/big"
	"regexp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL compares and computes in float64, where 1000.0000000000000001 is not over
// 1000. So each literal is read again from the text, and each operator that
// might meet a number is bound to an exact one.

const exactPrefix = "exact"

var exactBinary = map[string]func(a, b ref.Val) ref.Val{
	operators.Less:          comparison(func(order int) bool { return order < 0 }),
	operators.LessEquals:    comparison(func(order int) bool { return order <= 0 }),
	operators.Greater:       comparison(func(order int) bool { return order > 0 }),
	operators.GreaterEquals: comparison(func(order int) bool { return order >= 0 }),
	operators.Add:           arithmetic((*big.Rat).Add, traits.Adder.Add),
	operators.Subtract:      arithmetic((*big.Rat).Sub, traits.Subtractor.Subtract),
	operators.Multiply:      arithmetic((*big.Rat).Mul, traits.Multiplier.Multiply),
	operators.Divide: func(a, b ref.Val) ref.Val {
		x, y := rational(a), rational(b)
		if x == nil || y == nil || y.Sign() == 0 {
			return types.NewErr("cannot divide")
		}
		return number(new(big.Rat).Quo(x, y))
	},
}

var exactUnary = map[string]func(ref.Val) ref.Val{
	operators.Negate: func(v ref.Val) ref.Val {
		if x := rational(v); x != nil {
			return number(new(big.Rat).Neg(x))
		}
		return types.NoSuchOverloadErr()
	},
	overloads.TypeConvertDouble: toNumber,
	overloads.TypeConvertUint:   toNumber,
}

func comparison(holds func(order int) bool) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		_, left := a.(fraction)
		if _, right := b.(fraction); left || right {
			if x, y := rational(a), rational(b); x != nil && y != nil {
				return types.Bool(holds(x.Cmp(y)))
			}
		} else if c, ok := a.(traits.Comparer); ok {
			if order, ok := c.Compare(b).(types.Int); ok {
				return types.Bool(holds(int(order)))
			}
		}
		return types.NoSuchOverloadErr()
	}
}

// arithmetic leaves to CEL what is not a number: text, lists, times and durations.
func arithmetic[T any](exact func(z, x, y *big.Rat) *big.Rat, other func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if x, y := rational(a), rational(b); x != nil && y != nil {
			return number(exact(new(big.Rat), x, y))
		}
		if operand, ok := a.(T); ok {
			return other(operand, b)
		}
		return types.NoSuchOverloadErr()
	}
}

func toNumber(v ref.Val) ref.Val {
	if text, ok := v.(types.String); ok {
		if n, err := parseNumber(string(text)); err == nil {
			return n
		}
	}
	if rational(v) != nil {
		return v
	}
	return types.NoSuchOverloadErr()
}

// exactFunctions declares the operators under names that no condition can spell.
func exactFunctions() []cel.EnvOption {
	var options []cel.EnvOption
	for name, f := range exactBinary {
		options = append(options, cel.Function("@"+exactPrefix+name,
			cel.Overload(exactPrefix+name, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(f))))
	}
	for name, f := range exactUnary {
		options = append(options, cel.Function("@"+exactPrefix+name,
			cel.Overload(exactPrefix+name, []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(f))))
	}
	return options
}

// exactCost charges the exact operators for the text or digits they go through.
type exactCost struct{}

func (exactCost) CallCost(function, overload string, args []ref.Val, _ ref.Val) *uint64 {
	if overload != exactPrefix+function {
		return nil
	}
	cost := uint64(1)
	for _, arg := range args {
		switch v := arg.(type) {
		case types.String:
			cost += uint64(len(v) / 10)
		case fraction:
			cost += uint64(v.rat.Num().BitLen()+v.rat.Denom().BitLen()) / 16
		}
	}
	return &cost
}

var literalText = regexp.MustCompile(`\d*\.?\d+(?:[eE][-+]?\d+)?`)

// loosenLiterals wraps every double and uint literal in dyn(), so that the type
// checker lets it mix with ints, and gives the exact values by expression id.
func loosenLiterals(tree *ast.AST, text string) (map[int64]ref.Val, error) {
	factory, next, source := ast.NewExprFactory(), ast.MaxID(tree), []rune(text)
	exact := map[int64]ref.Val{}
	var failed error
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.LiteralKind {
			return
		}
		var value ref.Val
		switch v := e.AsLiteral().(type) {
		case types.Uint:
			value = number(new(big.Rat).SetUint64(uint64(v)))
		case types.Double:
			at, _ := tree.SourceInfo().GetOffsetRange(e.ID())
			digits := literalText.FindString(string(source[at.Start:]))
			if math.Signbit(float64(v)) {
				digits = "-" + digits
			}
			var err error
			if value, err = parseNumber(digits); err != nil {
				failed = err
			}
		default:
			return
		}
		next++
		exact[e.ID()] = value
		e.SetKindCase(factory.NewCall(e.ID(), overloads.TypeConvertDyn, factory.NewLiteral(next, e.AsLiteral())))
	}))
	return exact, failed
}

// makeExact puts the exact literals and operators into a checked tree.
func makeExact(tree *ast.AST, literals map[int64]ref.Val) {
	factory := ast.NewExprFactory()
	notNumber := []types.Kind{types.ListKind, types.BytesKind, types.TimestampKind, types.DurationKind}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if value, ok := literals[e.ID()]; ok {
			e.SetKindCase(factory.NewLiteral(e.ID(), value))
		}
		if e.Kind() != ast.CallKind {
			return
		}
		name, args := e.AsCall().FunctionName(), e.AsCall().Args()
		if (exactBinary[name] != nil || exactUnary[name] != nil) && !slices.Contains(notNumber, tree.GetType(args[0].ID()).Kind()) {
			tree.SetReference(e.ID(), ast.NewFunctionReference(exactPrefix+name))
		}
	}))
}
